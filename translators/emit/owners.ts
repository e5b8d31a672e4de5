import { qualifiedName } from "../../schemas/resource.js";

type Owner = { kind: string; namespace: string; name: string };

const owners = new WeakMap<object, readonly Owner[]>();

/** Remembers, beside a proto, the objects that it came from, so that a rejection by Envoy can be traced to them. */
export function setOwners(resource: object, objects: readonly Owner[]): void {
  owners.set(resource, objects);
}

/** Gives a proto the owners of the one that it was made from. */
export function keepOwners<T extends object>(original: object, copy: T): T {
  setOwners(copy, owners.get(original) ?? []);
  return copy;
}

/** Each once, as `Kind namespace/name`. */
export function ownersOf(resource: object): string[] {
  return [...new Set(owners.get(resource)?.map((owner) => `${owner.kind} ${qualifiedName(owner)}`))];
}
