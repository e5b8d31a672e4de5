import { Kinds } from "../../schemas/kinds.js";
import { POOL_KINDS } from "../plugins/pool/pool-kinds.js";
import type { PoolModel } from "../plugins/pool/resolve-pool.js";
import type { BackendId } from "../resolve/scope.js";
import { isKind } from "../sdk/objects.js";
import type { Delivery, Share } from "./explanation.js";
import { errorAt, faultOf, type Inspection, type RuleMatch } from "./inspection.js";
import { describePolicy, policiesOnBackend } from "./policies.js";
import type { Processor } from "./processor.js";
import type { Request } from "./request.js";

type RuleOfRoute = Omit<RuleMatch, "match">;

/** One backendRef of a rule, whatever the request. */
export interface Reference {
  id: BackendId;
  weight: number;
  /** Why its share gets 500. */
  fault?: string;
}

export function referencesOf(inspection: Inspection, { route, rule, ruleIndex }: RuleOfRoute): Reference[] {
  const refs = route.entry.object?.spec.rules[ruleIndex]?.backendRefs ?? [];
  return refs.map(({ group, kind, namespace = route.entry.id.namespace, name, port, weight }, index) => {
    const backend = rule.backends[index]?.backend;
    if (backend) return { id: backend, weight, fault: faultOf(inspection, backend) };
    const fault = errorAt(route, `spec.rules[${ruleIndex}].backendRefs[${index}]`)?.message;
    return { id: { group, kind, namespace, name, port }, weight, fault: fault ?? "it cannot be reached" };
  });
}

/** What becomes of a request, as its route forwards it, at one backendRef. */
export async function shareOf(
  inspection: Inspection,
  { id, weight, fault }: Reference,
  request: Request,
  processor: Processor,
): Promise<Share> {
  const { kind, namespace, name, port } = id;
  const policies = policiesOnBackend(inspection, id).map((policy) => describePolicy(inspection, policy));
  const delivery = fault ? { status: 500, reason: fault } : await deliver(inspection, id, request, processor);
  return { kind, namespace, name, port, weight, policies, ...delivery };
}

/** The AI Backend that takes what a pool cannot. */
export function fallbackOf(inspection: Inspection, id: BackendId): BackendId | undefined {
  const [namespace, name] = poolPolicyOf(inspection, id)?.fallback?.name.split("/") ?? [];
  return namespace && name ? { ...Kinds.Backend, namespace, name } : undefined;
}

function poolPolicyOf({ graphs }: Inspection, id: BackendId): PoolModel["policy"] {
  if (!POOL_KINDS.some((kind) => isKind(id, kind))) return undefined;
  return (graphs.backends.find(id)?.model.value as PoolModel | undefined)?.policy;
}

async function deliver(
  inspection: Inspection,
  id: BackendId,
  request: Request,
  processor: Processor,
): Promise<Delivery> {
  const { providers = [], pools: [pool] = [] } =
    inspection.graphs.backends.find(id)?.output.value.emitted?.processor ?? {};
  if (providers.length > 0) return processor.attempts(providers, request);
  const picked = pool ? processor.pick(pool, poolPolicyOf(inspection, id)?.formats, request) : {};
  const fallback = fallbackOf(inspection, id);
  if (!fallback || picked.status) return picked;
  const { attempts } = await deliver(inspection, fallback, request, processor);
  return { ...picked, fallback: { namespace: fallback.namespace, name: fallback.name, attempts } };
}
