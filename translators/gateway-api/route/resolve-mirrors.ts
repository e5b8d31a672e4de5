import type { Problem } from "../../../schemas/diagnostic.js";
import type { BackendId, Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { kindName } from "../../sdk/objects.js";
import { createProblemLog, type Reporter } from "../../sdk/reporter.js";
import type { FilterSpec, Mirror } from "./model.js";
import { type RouteScope, resolveBackendRef } from "./resolve-backend-ref.js";

type MirrorSpec = NonNullable<FilterSpec["requestMirror"]>;

const MILLION = 1_000_000;

/** A rule's header filter is for its mirrors too, but a header of such a name is for the backend that the key opens. */
const CREDENTIAL_NAME = /(?:authorization|api-?key)$/i;

/** One RequestMirror filter. A mirror that is at fault is dropped, and its rule is served without it. */
interface ResolvedMirror {
  mirror?: Mirror;
  /** What makes `ResolvedRefs` false. */
  reason?: string;
  problems: Problem[];
}

export function resolveMirrors(
  filters: readonly FilterSpec[],
  rule: { routeNamespace: string; field: string },
  routeScope: RouteScope,
): ResolvedMirror[] {
  return filters.flatMap(({ requestMirror: spec }, index): ResolvedMirror | [] => {
    if (!spec) return [];
    const field = `${rule.field}.filters[${index}].requestMirror.backendRef`;
    const log = createProblemLog();
    const { problems } = log;
    const { backend, reason } = resolveBackendRef({ ...rule, ref: spec.backendRef, field }, routeScope, log);
    if (!backend) return { reason, problems };
    if (!canMirror(backend, field, routeScope.scope, log)) return { reason: "InvalidKind", problems };
    return { mirror: { backend, perMillion: shareOf(spec), withheld: withheldFrom(index, filters) }, reason, problems };
  });
}

function canMirror(backend: BackendId, field: string, scope: Scope, reporter: Reporter): boolean {
  const { kind, namespace, name } = backend;
  const resolver = scope.resolvers.get(kindName(backend));
  const model = scope.resolutions.modelOf(backend);
  const fault = resolver?.mirrorFault
    ? model !== undefined && resolver.mirrorFault(model, scope.options)
    : `no ${kind} can; name a Service or a Static Backend`;
  if (fault) reporter.error(Code.Unsupported, field, `${kind} ${namespace}/${name} cannot be a mirror, as ${fault}`);
  return !fault;
}

function shareOf({ percent = 100, fraction }: MirrorSpec): number {
  const { numerator, denominator } = fraction ?? { numerator: percent, denominator: 100 };
  return Math.ceil((numerator * MILLION) / denominator);
}

/** Filters apply in their order, so a mirror gets no header that a later filter writes. */
function withheldFrom(position: number, filters: readonly FilterSpec[]): string[] {
  return filters.flatMap(({ requestHeaderModifier: { set = [], add = [] } = {} }, index) =>
    [...set, ...add].flatMap(({ name }) => (index > position || CREDENTIAL_NAME.test(name) ? name : [])),
  );
}
