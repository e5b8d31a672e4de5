import { isError, type Problem } from "../../../schemas/diagnostic.js";
import { type Gateway, Kinds } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import { checkedPolicies } from "../../resolve/policies-in-force.js";
import { checkGrant } from "../../resolve/reference-grant.js";
import type { PolicyId, Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { type Objection, objectionOf } from "../../sdk/conditions.js";
import { OPERATORS } from "../../sdk/label-selector.js";
import { isKind } from "../../sdk/objects.js";
import { createProblemLog, type Reporter } from "../../sdk/reporter.js";
import { type ClientValidation, resolveClientValidation } from "./client-validation.js";
import { ANY_HOST } from "./hostname.js";
import { type Certificate, resolveCertificate } from "./resolve-certificate.js";

type ListenerSpec = Gateway["spec"]["listeners"][number];

const MAX_CERTIFICATE_REFS = 256;

/** One entry of a Gateway's `listeners`. It holds no key, so that a new certificate leaves the routes alone. */
export interface GatewayListener {
  /** `namespace/gateway/listener`. */
  id: string;
  gateway: { namespace: string; name: string };
  name: string;
  field: string;
  protocol: string;
  port: number;
  /** The port that Envoy binds, which the option `ports` or `servicePerGateway` may have changed. */
  boundPort: number;
  hostname: string;
  namespaces: ListenerSpec["allowedRoutes"]["namespaces"];
  takesHttpRoutes: boolean;
  /** The names of its certificates. */
  certificates: string[];
  clientValidation?: ClientValidation;
  /** Its own and its Gateway's, in order of precedence. Absent if one cannot be applied: every request then gets 500. */
  policies?: PolicyId[];
  problems: Problem[];
  /** What makes the condition `Accepted` false. */
  refusal?: Objection;
  /** What makes `ResolvedRefs` false. */
  unresolved?: Objection;
  /** What makes `Conflicted` true. */
  conflict?: Objection;
  /** What makes `OverlappingTLSConfig` true. */
  overlap?: Objection;
}

export interface ResolvedListener {
  listener: GatewayListener;
  certificates: Certificate[];
  usedSecrets: string[];
}

export function isServing({ protocol, certificates, refusal, conflict }: GatewayListener): boolean {
  return !refusal && !conflict && (protocol === "HTTP" || certificates.length > 0);
}

export function resolveListener(gateway: Gateway, spec: ListenerSpec, index: number, scope: Scope): ResolvedListener {
  const { name, protocol, port, allowedRoutes } = spec;
  const field = `spec.listeners[${index}]`;
  const isHttp = protocol === "HTTP" || protocol === "HTTPS";
  const [own, kinds, references] = [createProblemLog(), createProblemLog(), createProblemLog()];
  if (isHttp) checkSettings(spec, field, own);
  else own.error(Code.Unsupported, `${field}.protocol`, `${protocol} is not supported; use HTTP or HTTPS`);
  const takesHttpRoutes = isHttp && checkRouteKinds(spec, field, kinds);

  const gatewayNamespace = gateway.metadata.namespace;
  const refs = certificateRefsOf(gateway, index, own).map((ref) => ({
    ...ref,
    namespace: ref.namespace ?? gatewayNamespace,
  }));
  const certificates = refs.flatMap((to, at) => {
    const reference = { to, gatewayNamespace, field: `${field}.tls.certificateRefs[${at}]` };
    return resolveCertificate(reference, scope, references) ?? [];
  });

  const clients = protocol === "HTTPS" ? resolveClientValidation(gateway, port, scope) : { problems: [] };

  const target = { ...Kinds.Gateway, metadata: gateway.metadata };
  const { policies, problems: policyFaults } = checkedPolicies(target, { sectionName: name, field }, scope);

  const forbidden = references.problems.filter(({ code }) => code === Code.ReferenceNotPermitted);
  const listener: GatewayListener = {
    id: `${qualifiedName(gateway.metadata)}/${name}`,
    gateway: { namespace: gatewayNamespace, name: gateway.metadata.name },
    name,
    field,
    protocol,
    port,
    boundPort: scope.options.ports[port] ?? port,
    hostname: spec.hostname ?? ANY_HOST,
    namespaces: allowedRoutes.namespaces,
    takesHttpRoutes,
    certificates: [...new Set(certificates.map((certificate) => certificate.name))],
    clientValidation: clients.clientValidation,
    policies: policyFaults.length === 0 ? policies : undefined,
    problems: [...own.problems, ...kinds.problems, ...references.problems, ...clients.problems, ...policyFaults],
    refusal:
      objectionOf(isHttp ? "UnsupportedValue" : "UnsupportedProtocol", own.problems.filter(isError)) ?? clients.refusal,
    unresolved:
      objectionOf("InvalidPolicy", policyFaults) ??
      objectionOf("RefNotPermitted", forbidden) ??
      objectionOf("InvalidCertificateRef", references.problems) ??
      clients.unresolved ??
      objectionOf("InvalidRouteKinds", kinds.problems),
  };
  // A watcher fetches these, so one that the Gateway may not use is left out.
  const from = { ...Kinds.Gateway, namespace: gatewayNamespace };
  const granted = refs.filter(
    (to) => isKind(to, Kinds.Secret) && checkGrant({ from, to, field }, scope, createProblemLog()),
  );
  return { listener, certificates, usedSecrets: granted.map(qualifiedName) };
}

/** Envoy loads a certificate anew for each listener that names it. The listeners that come first keep theirs. */
function certificateRefsOf({ spec: { listeners } }: Gateway, index: number, reporter: Reporter) {
  const lists = listeners
    .slice(0, index + 1)
    .map(({ protocol, tls }) => (protocol === "HTTPS" && tls?.certificateRefs) || []);
  const own = lists[index] ?? [];
  if (own.length === 0 || lists.flat().length <= MAX_CERTIFICATE_REFS) return own;
  const message = `a Gateway's listeners may name ${MAX_CERTIFICATE_REFS} certificates in all; give each only those of its own hostname`;
  return reporter.error(Code.TooLarge, `spec.listeners[${index}].tls.certificateRefs`, message) ?? [];
}

function checkSettings(spec: ListenerSpec, field: string, reporter: Reporter): void {
  const { protocol, tls, allowedRoutes, filters } = spec;
  if (filters) reporter.error(Code.Unsupported, `${field}.filters`, "listener filters are not supported; remove them");
  for (const [index, { operator }] of (allowedRoutes.namespaces.selector?.matchExpressions ?? []).entries()) {
    if (OPERATORS.has(operator)) continue;
    const at = `${field}.allowedRoutes.namespaces.selector.matchExpressions[${index}].operator`;
    reporter.error(Code.InvalidValue, at, `use one of ${[...OPERATORS.keys()].join(", ")}`);
  }
  if (protocol !== "HTTPS") return;
  if (!tls?.certificateRefs?.length) {
    const message = "an HTTPS listener needs a certificate; name a Secret of type TLS";
    reporter.error(Code.MissingField, `${field}.tls.certificateRefs`, message);
  }
  // To serve without the check would let in the very clients that it is meant to keep out.
  if (tls?.frontendValidation) {
    const message = "frontendValidation is not read, so this listener is not served; move it to spec.tls.frontend";
    reporter.error(Code.Unsupported, `${field}.tls`, message);
  }
  if (Object.keys(tls?.options ?? {}).length > 0) {
    reporter.warn(Code.IgnoredField, `${field}.tls.options`, "no option is supported");
  }
}

function checkRouteKinds({ allowedRoutes: { kinds = [] } }: ListenerSpec, field: string, reporter: Reporter): boolean {
  for (const [index, kind] of kinds.entries()) {
    if (isKind(kind, Kinds.HTTPRoute)) continue;
    const message = `${kind.kind} is not supported; only HTTPRoutes are served`;
    reporter.warn(Code.Unsupported, `${field}.allowedRoutes.kinds[${index}]`, message);
  }
  return kinds.length === 0 || kinds.some((kind) => isKind(kind, Kinds.HTTPRoute));
}
