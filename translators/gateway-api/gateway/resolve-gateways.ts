import type { Problem } from "../../../schemas/diagnostic.js";
import { type Gateway, Kinds } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import type { Scope } from "../../resolve/scope.js";
import { unappliedPolicies } from "../../resolve/unapplied-policies.js";
import { Code } from "../../sdk/codes.js";
import { compareAge, sortedUnique } from "../../sdk/collections.js";
import { type Objection, objectionOf } from "../../sdk/conditions.js";
import type { ResolvedOptions } from "../../sdk/options.js";
import { createProblemLog } from "../../sdk/reporter.js";
import { type BackendTls, resolveBackendCertificate } from "./backend-certificate.js";
import { markConflicts, markOverlaps } from "./conflicts.js";
import type { Certificate } from "./resolve-certificate.js";
import { type GatewayListener, isServing, resolveListener } from "./resolve-listener.js";

export interface GatewayModel {
  namespace: string;
  name: string;
  listeners: GatewayListener[];
  /** Set if the Gateway names a certificate to present to backends. */
  backendTls?: BackendTls;
  /** About the Gateway as a whole. */
  problems: Problem[];
  /** What keeps the whole Gateway from being accepted. If it was to have a Service of its own, it is not served either. */
  refusal?: Objection;
}

export interface ResolvedGateways {
  /** The oldest first. */
  gateways: GatewayModel[];
  /** Those of the listeners that serve, in order of name. */
  certificates: Certificate[];
  /** Those that Gateways present to backends, by the Gateway's `namespace/name`. */
  clientCertificates: Map<string, Certificate | undefined>;
  usedSecrets: string[];
}

/** Whether the options select a Gateway. Its class is "" if even that could not be read. */
export function isOurs(gateway: { namespace: string; name: string }, className: string, scope: Scope): boolean {
  const { gateways, matchGatewayClass, controllerName } = scope.options;
  if (gateways.length > 0 && !gateways.includes(qualifiedName(gateway))) return false;
  if (!matchGatewayClass) return true;
  return scope.get(Kinds.GatewayClass, "", className)?.spec.controllerName === controllerName;
}

/** Resolves Gateways that share one Envoy. Unless each has its own Service, they compete for its ports and hostnames. */
export function resolveGateways(objects: readonly Gateway[], scope: Scope): ResolvedGateways {
  const resolved = objects.toSorted(compareAge).map((gateway) => ({
    gateway,
    backend: resolveBackendCertificate(gateway, scope),
    parts: gateway.spec.listeners.map((spec, index) => resolveListener(gateway, spec, index, scope)),
  }));
  const gateways = resolved.map(({ gateway, backend, parts }) => ({
    backendTls: backend.backendTls,
    namespace: gateway.metadata.namespace,
    name: gateway.metadata.name,
    listeners: parts.map(({ listener }) => listener),
    ...checkGateway(gateway, scope),
  }));
  // On the shared Service a Gateway works without its parameters, and running ones must not go dark at an upgrade.
  for (const { listeners, refusal } of scope.options.servicePerGateway ? gateways : []) {
    for (const listener of listeners) listener.refusal ??= refusal;
  }
  markConflicts(gateways, scope.options);
  markOverlaps(gateways);
  const parts = resolved.flatMap(({ parts }) => parts);
  const inUse = parts.flatMap(({ listener, certificates }) => (isServing(listener) ? certificates : []));
  return {
    gateways,
    certificates: sortedUnique(inUse, ({ name }) => name),
    clientCertificates: new Map(
      resolved.map(({ gateway, backend }) => [qualifiedName(gateway.metadata), backend.certificate]),
    ),
    usedSecrets: [...parts, ...resolved.map(({ backend }) => backend)].flatMap(({ usedSecrets }) => usedSecrets),
  };
}

export function problemsOf({ problems, backendTls, listeners }: GatewayModel): Problem[] {
  const all = [...problems, ...(backendTls?.problems ?? []), ...listeners.flatMap(({ problems }) => problems)];
  // Each listener of a port reports that port's CAs.
  return [...new Map(all.map((problem) => [`${problem.field} ${problem.message}`, problem])).values()];
}

function checkGateway(gateway: Gateway, scope: Scope): Pick<GatewayModel, "problems" | "refusal"> {
  const { options } = scope;
  const { infrastructure, addresses = [], listeners } = gateway.spec;
  const [parameters, types] = [createProblemLog(), createProblemLog()];
  // Where the class does not matter, the parameters are those of the controller that the manifest was written for.
  if (infrastructure?.parametersRef && (options.matchGatewayClass || options.servicePerGateway)) {
    const [field, cause] = ["spec.infrastructure.parametersRef", "this controller takes no parameters"];
    if (options.servicePerGateway) parameters.error(Code.Unsupported, field, `${cause}; remove it to be served`);
    else parameters.warn(Code.IgnoredField, field, `${cause}, and serves the Gateway without them; remove it`);
  }
  for (const [index, { type }] of options.servicePerGateway ? addresses.entries() : []) {
    if (type === "IPAddress") continue;
    types.error(Code.Unsupported, `spec.addresses[${index}].type`, `${type} is not supported; use IPAddress`);
  }
  const refusal =
    objectionOf("InvalidParameters", parameters.problems) ?? objectionOf("UnsupportedAddress", types.problems);
  const sections = listeners.map(({ name }) => name);
  const unapplied = unappliedPolicies({ ...Kinds.Gateway, metadata: gateway.metadata }, sections, scope);
  return {
    problems: [...parameters.problems, ...types.problems, ...warningsOf(gateway, options), ...unapplied],
    refusal,
  };
}

function warningsOf({ spec }: Gateway, { servicePerGateway }: ResolvedOptions): Problem[] {
  const log = createProblemLog();
  const ignored = {
    infrastructure: spec.infrastructure && !servicePerGateway,
    allowedListeners: spec.allowedListeners,
    backendTLS: spec.backendTLS,
    defaultScope: spec.defaultScope === "All",
  };
  for (const [field, isSet] of Object.entries(ignored)) {
    if (isSet) log.warn(Code.IgnoredField, `spec.${field}`, "this is not supported, and has no effect");
  }
  return log.problems;
}
