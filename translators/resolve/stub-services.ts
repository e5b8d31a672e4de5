import { Kinds } from "../../schemas/kinds.js";
import type { GroupKind, Resource } from "../../schemas/resource.js";
import { isKind } from "../sdk/objects.js";
import { stubService } from "../sdk/stub-service.js";
import type { ObjectReader } from "./scope.js";

/**
 * A reader's lookups by name. Under `stubServices` they find a stub for each absent Service. A Service that admission has
 * refused is not absent, so its errors stay in sight.
 */
export function lookupsWithStubs(objects: ObjectReader): Pick<ObjectReader, "get" | "has"> {
  const [get, has] = [objects.get.bind(objects), objects.has.bind(objects)];
  if (!objects.options.stubServices) return { get, has };
  const stubFor = (kind: GroupKind, namespace: string, name: string): Resource | undefined =>
    isKind(kind, Kinds.Service) && !has(kind, namespace, name) ? stubService(namespace, name) : undefined;
  return {
    get: <T extends Resource>(kind: GroupKind<T>, namespace: string, name: string) =>
      get(kind, namespace, name) ?? (stubFor(kind, namespace, name) as T | undefined),
    has: (kind, namespace, name) => has(kind, namespace, name) || stubFor(kind, namespace, name) !== undefined,
  };
}
