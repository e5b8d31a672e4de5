import { Kinds } from "../../../schemas/kinds.js";
import type { Resolver } from "../../sdk/index.js";
import type { AnyModel } from "./declaration.js";
import { type AnyPool, MODEL_KINDS, POOL_KINDS } from "./pool-kinds.js";
import { checkModel } from "./pool-models.js";
import { alphaPoolStatus, modelStatus, v1PoolStatus } from "./pool-status.js";
import { type PoolModel, resolvePool } from "./resolve-pool.js";

const family = [...POOL_KINDS, ...MODEL_KINDS];
const pool = {
  reads: [
    ...family,
    Kinds.Pod,
    Kinds.Service,
    Kinds.EndpointSlice,
    Kinds.BackendTLSPolicy,
    Kinds.BackendConfigPolicy,
    Kinds.LLMPolicy,
    Kinds.Backend,
  ],
  resolve: resolvePool,
};

/** The kinds that a route can name. */
export const poolKindResolvers: Resolver<AnyPool, PoolModel>[] = [
  { ...Kinds.LLMServerPool, ...pool },
  { ...Kinds.AlphaInferencePool, ...pool, status: alphaPoolStatus },
  { ...Kinds.InferencePool, ...pool, status: v1PoolStatus },
];

/** The kinds that add to a pool. */
export const modelKindResolvers = MODEL_KINDS.map(
  ({ group, kind }): Resolver<AnyModel> => ({
    group,
    kind,
    backendRef: "nothing",
    reads: family,
    resolve: checkModel,
    status: modelStatus,
  }),
);

export const poolResolvers: Resolver[] = [...poolKindResolvers, ...modelKindResolvers];
