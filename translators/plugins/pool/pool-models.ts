import { Kinds } from "../../../schemas/kinds.js";
import {
  Code,
  compareAge,
  type GroupKind,
  indexBy,
  kindName,
  kindOf,
  type PoolSettings,
  type ResolveContext,
  sortedUnique,
  whyAbsent,
} from "../../sdk/index.js";
import { type AnyModel, type Claim, declarationOf, describeClaim, type PoolRef } from "./declaration.js";
import { poolKey } from "./pool-kinds.js";

/** The kinds that claim model names. Between objects of one age and name, the earlier kind wins. */
const CLAIMING_KINDS: readonly GroupKind<AnyModel>[] = [
  Kinds.LlmdInferenceModelRewrite,
  Kinds.InferenceModelRewrite,
  Kinds.InferenceModel,
  Kinds.LLMService,
];

const OBJECTIVE_KINDS: readonly GroupKind<AnyModel>[] = [Kinds.LlmdInferenceObjective, Kinds.InferenceObjective];

const keysOfPools = (object: AnyModel) => declarationOf(object).pools.map(({ kind, name }) => poolKey(kind, name));
const claimKey = (pool: string, { name }: Claim) => JSON.stringify([pool, name]);

const inPool = indexBy<AnyModel>(keysOfPools);
const withClaim = indexBy<AnyModel>((object) =>
  keysOfPools(object).flatMap((pool) => declarationOf(object).claims.map((claim) => claimKey(pool, claim))),
);

/** What the objects that refer to a pool declare. `pool` is its `poolKey`. */
export function poolModels(
  pool: string,
  { critical, passUndeclared }: { critical: boolean; passUndeclared: boolean },
  context: ResolveContext,
): Pick<PoolSettings, "models" | "otherModels" | "objectives"> {
  const claims = oldestFirst(CLAIMING_KINDS, inPool, pool, context).flatMap((object) => declarationOf(object).claims);
  const named = claims.flatMap(({ name, targets, ...claim }) =>
    name === undefined ? [] : [{ name, critical: claim.critical ?? critical, targets }],
  );
  const catchAll = claims.find(({ name }) => name === undefined);
  const objectives = oldestFirst(OBJECTIVE_KINDS, inPool, pool, context).flatMap(({ kind, metadata, spec }) =>
    kind === "InferenceObjective" ? [objective(metadata.name, spec?.priority)] : [],
  );
  return {
    models: sortedUnique(named, ({ name }) => name),
    ...((catchAll || passUndeclared) && { otherModels: { critical, targets: catchAll?.targets ?? [] } }),
    objectives: sortedUnique(objectives, ({ name }) => name),
  };
}

function objective(name: string, priority = 0): PoolSettings["objectives"][number] {
  return { name, critical: priority >= 0, ...(priority !== 0 && { priority }) };
}

/** Reports what keeps any part of an object from taking effect. Its pools read it by themselves, so it has no model. */
export function checkModel(object: AnyModel, context: ResolveContext): object {
  const { pools, claims, problems } = declarationOf(object);
  for (const { severity, code, field, message } of problems) {
    if (severity === "error") context.error(code, field, message);
    else context.warn(code, field, message);
  }
  for (const pool of pools) {
    if (!context.get(pool.kind, pool.name)) {
      const message = `${pool.kind.kind} "${pool.name}" of the group ${pool.kind.group} ${whyAbsent(pool.kind, pool.name, context)}`;
      context.error(Code.ReferenceNotFound, pool.field, message);
    }
    for (const claim of claims) checkClaim(object, claim, pool, context);
    if (object.kind === "InferenceObjective") checkObjective(object, pool, context);
  }
  return {};
}

function checkClaim(object: AnyModel, claim: Claim, pool: PoolRef, context: ResolveContext): void {
  const [owner = object] = oldestFirst(
    CLAIMING_KINDS,
    withClaim,
    claimKey(poolKey(pool.kind, pool.name), claim),
    context,
  );
  const isNamesake = owner.kind === object.kind && owner.metadata.name === object.metadata.name;
  if (isNamesake && owner.apiVersion === object.apiVersion) return;
  const holder = `${isNamesake ? kindName(kindOf(owner)) : owner.kind} "${owner.metadata.name}"`;
  const message = `in the pool "${pool.name}", ${describeClaim(claim)} belongs to ${holder}, which came first; remove it from one of them`;
  context.error(Code.ModelNameInUse, claim.field, message);
}

/** A request names its objective without a group, so of two that share a name only one can count. */
function checkObjective(object: AnyModel, pool: PoolRef, context: ResolveContext): void {
  const [first = object] = OBJECTIVE_KINDS.flatMap((kind) => context.get(kind, object.metadata.name) ?? [])
    .filter((objective) => keysOfPools(objective).includes(poolKey(pool.kind, pool.name)))
    .sort(compareAge);
  if (first.apiVersion === object.apiVersion) return;
  const message = `the pool "${pool.name}" uses the ${kindName(kindOf(first))} of this name, which came first; delete one of them`;
  context.warn(Code.IgnoredField, "metadata.name", message);
}

function oldestFirst(
  kinds: readonly GroupKind<AnyModel>[],
  find: typeof inPool,
  key: string,
  context: ResolveContext,
): AnyModel[] {
  return kinds.flatMap((kind) => find(context.list(kind), key)).sort(compareAge);
}
