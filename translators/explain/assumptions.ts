import { Kinds } from "../../schemas/kinds.js";
import { type GroupKind, qualifiedName } from "../../schemas/resource.js";
import type { GatewayListener } from "../gateway-api/gateway/resolve-listener.js";
import { hasOtherClass } from "../gateway-api/review/owners.js";
import type { BackendId } from "../resolve/scope.js";
import { isKind } from "../sdk/objects.js";
import type { PolicyInForce } from "./explanation.js";
import { faultOf, type Inspection } from "./inspection.js";
import type { Request } from "./request.js";
import type { Passage } from "./run-filters.js";

const USUAL_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"];

/** The fields of a TrafficPolicy that are evaluated here, or that refuse no request. A new field is neither. */
const JUDGED_FIELDS = [
  ...["apiKeyAuth", "basicAuth", "jwtAuth", "buffer", "cors", "urlRewrite"],
  ...["autoHostRewrite", "compression", "headerModifiers", "retry", "statPrefix", "timeouts"],
];

interface Journey {
  request: Request;
  listener?: GatewayListener;
  passage: Passage;
  policies: readonly PolicyInForce[];
  /** The policies and backends that the request meets. */
  used: readonly BackendId[];
}

/** What an explanation takes for granted, since the manifests cannot show it. */
export function assumptionsOf(inspection: Inspection, journey: Journey): string[] {
  const { request, listener, passage, policies, used } = journey;
  const assumptions = stubsOf(inspection, listener, used);
  if (listener && hasOtherClass(listener.gateway, inspection.graphs.backends.scope)) {
    const gateway = qualifiedName(listener.gateway);
    assumptions.push(`envoy-backends serves the Gateway ${gateway}, though its class is another implementation's`);
  }
  if (listener?.clientValidation?.mode === "AllowValidOnly") assumptions.push("the client has a valid certificate");
  assumptions.push(...passage.trusted.map((credential) => `the request's ${credential} is valid`));
  assumptions.push(...policies.flatMap(unjudged));
  if (!USUAL_METHODS.includes(request.method))
    assumptions.push(`Envoy knows the method ${request.method}; over HTTP/1.1 it answers 400 to others`);
  return assumptions;
}

/** A plugin's policy, and a guard that depends on the client's address, a counter or a service, may refuse any request. */
function unjudged(policy: PolicyInForce): string[] {
  const { kind, fields, error } = policy;
  if (error || kind === Kinds.DirectResponse.kind) return [];
  const subject = `${kind} ${qualifiedName(policy)} lets the request pass`;
  if (kind !== Kinds.TrafficPolicy.kind) return [subject];
  const open = fields.filter((field) => !field.endsWith(".disable") && !JUDGED_FIELDS.includes(field));
  return open.length > 0 ? [`${subject}: ${open.join(", ")}`] : [];
}

function stubsOf(inspection: Inspection, listener: GatewayListener | undefined, used: readonly BackendId[]): string[] {
  const { backends } = inspection.graphs;
  const sound = used.filter((id) => !faultOf(inspection, id));
  const isAbsent = (kind: GroupKind, qualified: string) => {
    const [namespace = "", name = ""] = qualified.split("/");
    // A name that begins with a question mark stands for a selector.
    return !name.startsWith("?") && !backends.store.has(kind, namespace, name);
  };
  const secrets = [
    ...(listener?.certificates ?? []),
    ...sound.flatMap((id) => backends.find(id)?.usedSecrets.value ?? []),
  ];
  const services = sound.filter((id) => isKind(id, Kinds.Service)).map(qualifiedName);
  const stubs = (kind: GroupKind, names: string[]) => [...new Set(names)].filter((name) => isAbsent(kind, name));
  const exists = "exists, though it is not in the input";
  // A backendRef without a group and a kind means a Service, which is easily forgotten.
  const advice = (name: string) =>
    isAbsent(Kinds.Backend, name) ? "" : "; for the Backend of that name, give the backendRef its group and kind";
  return [
    ...stubs(Kinds.Service, services).map((name) => `Service ${name} ${exists}${advice(name)}`),
    ...stubs(Kinds.Secret, secrets).map((name) => `Secret ${name} ${exists}`),
  ];
}
