// The parts of a plugin's context that may reach into another namespace.
import { Kinds } from "../../schemas/kinds.js";
import { Code } from "../sdk/codes.js";
import { addressGuardOf } from "../sdk/hosts/guarded-address.js";
import { kindName } from "../sdk/objects.js";
import type { ResolveContext } from "../sdk/plugin.js";
import type { Reporter } from "../sdk/reporter.js";
import { readSecret, readSelectedSecrets, readWholeSecret } from "./read-secret.js";
import { checkGrant, type Reference } from "./reference-grant.js";
import type { BackendId, Scope } from "./scope.js";

/** Ends the name of the cluster that takes filters' calls to a backend, where addresses are guarded. */
export const SIDE_CALLS = "calls";

/** What an object's references add to a translation. */
export interface Reached {
  /** The ports, of Services for example, that it refers to. */
  usedPorts: BackendId[];
  /** The backends that need a cluster for its side calls, each with the name of its own cluster. */
  calledBackends: { backend: BackendId; cluster: string }[];
}

/** Each Secret that they may read is added to `used`, found or not. One that is not permitted is never fetched. */
export function secretReaders(
  from: Reference["from"],
  used: string[],
  scope: Scope,
  log: Reporter,
): Pick<ResolveContext, "secret" | "secrets"> {
  function locate({ name, namespace = from.namespace, field }: { name: string; namespace?: string; field: string }) {
    if (!checkGrant({ from, to: { namespace, name, ...Kinds.Secret }, field }, scope, log)) return undefined;
    used.push(`${namespace}/${name}`);
    return { namespace, name, field };
  }
  return {
    secret(reference) {
      const place = locate(reference);
      return place && readSecret({ key: reference.key, optional: reference.optional, ...place }, scope, log);
    },
    secrets(reference) {
      if ("name" in reference) {
        const place = locate(reference);
        return place && readWholeSecret(place, scope, log);
      }
      const labels = Object.entries(reference.matchLabels).map((label) => label.join("="));
      used.push(`${from.namespace}/?${labels.sort().join()}`);
      return readSelectedSecrets({ ...reference, namespace: from.namespace }, scope, log);
    },
  };
}

/** `ResolveContext.reference`. It adds to `reached`. */
export function followReference<Model>(
  { group, kind, name, namespace: given, port, field, modelOnly, onFault }: Parameters<ResolveContext["reference"]>[0],
  from: Reference["from"],
  reached: Reached,
  scope: Scope,
  reporter: Reporter,
): { model: Model; cluster: string } | undefined {
  const log: Reporter = onFault ? { ...reporter, error: (code, _, message) => void onFault(code, message) } : reporter;
  const namespace = given ?? from.namespace;
  const resolver = scope.resolvers.get(kindName({ group, kind }));
  if (!resolver) {
    return log.error(
      Code.InvalidReference,
      field,
      `${kindName({ group, kind })} is not a kind that we know; check group and kind`,
    );
  }
  const to = { group, kind, namespace, name, port: resolver.backendRef === "port" ? port : undefined };
  if (!checkGrant({ from, to, field }, scope, log)) return undefined;
  const label = `${kind} ${namespace}/${name}`;
  if (!scope.has(to, namespace, name))
    return log.error(Code.ReferenceNotFound, field, `${label} does not exist; create it`);
  if (!scope.get(to, namespace, name)) {
    return log.error(Code.InvalidReference, field, `${label} has errors of its own; mend those first`);
  }
  const { faultOf, modelOf, clusterOf } = scope.resolutions;
  const fault = faultOf(to);
  if (fault) return log.error(fault.code, field, `${label} cannot be used: ${fault.message}`);
  if (to.port !== undefined) reached.usedPorts.push(to);
  const model = modelOf(to) as Model;
  const cluster = modelOnly ? undefined : clusterOf(to);
  if (!cluster || !addressGuardOf(scope.options)) return { model, cluster: cluster ?? "" };
  // The guard on the backend's own cluster would let a filter's call through.
  reached.calledBackends.push({ backend: to, cluster });
  return { model, cluster: `${cluster}~${SIDE_CALLS}` };
}
