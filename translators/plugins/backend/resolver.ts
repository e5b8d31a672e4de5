import { type AnyBackend, Kinds } from "../../../schemas/kinds.js";
import {
  addressGuardOf,
  backendTls,
  Code,
  canonicalIp,
  clusterName,
  type ResolveContext,
  type ResolvedOptions,
  type Resolver,
} from "../../sdk/index.js";
import { type AiModel, aiOwnHeaders, resolveAi } from "./ai/resolve-ai.js";
import { backendType } from "./backend-type.js";
import { GCP_TOKEN_HEADERS, type GcpModel, resolveGcp } from "./gcp/resolve-gcp.js";
import { type LambdaModel, resolveLambda } from "./lambda/resolve-lambda.js";
import { resolveTlsPorts } from "./listed-hosts.js";
import { type PriorityGroupsModel, resolvePriorityGroups } from "./priority-groups/resolve-priority-groups.js";
import { resolveStatic, type StaticModel } from "./static/resolve-static.js";

/** `name` is that of the cluster. */
export type BackendModel = { name: string } & (
  | { type: "AI"; ai: AiModel }
  | { type: "AWS"; lambda: LambdaModel }
  | { type: "Static"; static: StaticModel }
  | { type: "DynamicForwardProxy"; tls: boolean }
  | { type: "GCP"; gcp: GcpModel }
  | { type: "PriorityGroups"; priorityGroups: PriorityGroupsModel }
);

export const backendResolver: Resolver<AnyBackend, BackendModel> = {
  ...Kinds.AnyBackend,
  reads: [Kinds.Secret, Kinds.BackendTLSPolicy, Kinds.BackendConfigPolicy, Kinds.LLMPolicy],
  resolve: resolveBackend,
  ownHeaders,
  mirrorFault,
};

/** The rules of every release's CRD see to it that the block which `type` names is there. */
function resolveBackend(backend: AnyBackend, context: ResolveContext): BackendModel | undefined {
  const { spec = {}, metadata } = backend;
  const type = backendType(backend);
  const name = clusterName("backend", backend);
  // These take their TLS in the cluster, but must hear of settings that do not fit them.
  if (type === "AWS" || type === "DynamicForwardProxy") backendTls(backend, context);
  switch (type) {
    case "AI": {
      const ai = resolveAi(backend, tlsOf(backend, context), context);
      return ai && { name, type, ai };
    }
    case "AWS": {
      const lambda = spec.aws && resolveLambda(spec.aws, metadata, context);
      return lambda && { name, type, lambda };
    }
    case "Static":
      return spec.static && { name, type, static: resolveStatic(spec.static, tlsOf(backend, context), context) };
    case "DynamicForwardProxy":
      return { name, type, tls: spec.dynamicForwardProxy?.enableTls ?? false };
    case "GCP": {
      const gcp = spec.gcp && resolveGcp(spec.gcp, metadata.namespace, tlsOf(backend, context).policy, context);
      return gcp && { name, type, gcp };
    }
    case "PriorityGroups": {
      const priorityGroups = resolvePriorityGroups(spec.priorityGroups ?? [], tlsOf(backend, context).policy, context);
      return priorityGroups && { name, type, priorityGroups };
    }
    case "MCP": {
      const message =
        "MCP Backends are not supported, as only agentgateway serves them; use a Static Backend for one server";
      return context.error(Code.Unsupported, "spec.mcp", message);
    }
    case undefined: {
      const message = "the Backend is empty; add a spec whose type is AI, AWS, Static or DynamicForwardProxy";
      return context.error(Code.MissingField, "spec", message);
    }
  }
}

function ownHeaders(backend: AnyBackend): string[] {
  const type = backendType(backend);
  if (type === "AWS") return ["host"];
  if (type === "GCP") return ["host", ...GCP_TOKEN_HEADERS];
  return type === "AI" ? aiOwnHeaders(backend.spec?.ai ?? {}) : [];
}

/** The other types need a listener filter's work, and a copy of a request meets none of its own. */
function mirrorFault(model: BackendModel, options: ResolvedOptions): string | undefined {
  if (model.type !== "Static" && model.type !== "PriorityGroups") {
    return `its type is ${model.type}; name a Service or a Static Backend`;
  }
  const hosts = model.type === "Static" ? model.static.hosts : model.priorityGroups.groups.flat();
  const refuses = addressGuardOf(options);
  const refused = hosts.find(({ host }) => canonicalIp(host) && refuses?.(host));
  return refused && `the address guard lets no copy go to ${refused.host}; list only addresses that are not local`;
}

function tlsOf(backend: AnyBackend, context: ResolveContext) {
  return {
    ports: resolveTlsPorts(backend, context),
    policy: backendTls(backend, context),
  };
}
