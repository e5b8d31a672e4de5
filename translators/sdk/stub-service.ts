import { DNS_LABEL } from "../../schemas/admission/names.js";
import type { Service } from "../../schemas/kinds.js";
import type { Resource } from "../../schemas/resource.js";

/** Only stubs have this very object, so no manifest can pass for one. */
const STUB_SPEC = { type: "ClusterIP" } as const;

/** What `stubServices` puts in the place of an absent Service, unless no Service could have the name. */
export function stubService(namespace: string, name: string): Service | undefined {
  if (!DNS_LABEL.test(name)) return undefined;
  return { apiVersion: "v1", kind: "Service", metadata: { namespace, name }, spec: STUB_SPEC };
}

/** Whether `stubServices` has made up the object. It lists no port, and `resolveServicePort` finds any in it. */
export function isStubService(object: Resource | undefined): boolean {
  return object !== undefined && "spec" in object && object.spec === STUB_SPEC;
}
