import { computed, type ReadonlySignal } from "@preact/signals-core";
import { SecretValue } from "../sdk/secret-value.js";

/** A computed value that keeps its last result while the new one is equal, so that nothing after it runs again. */
export function stable<T>(compute: () => T): ReadonlySignal<T> {
  let last: T | undefined;
  return computed(() => {
    const next = compute();
    if (last !== undefined && isSameData(last, next)) return last;
    last = next;
    return next;
  });
}

/** Deep equality of plain data, bytes and secrets. An instance of any other class equals only itself. */
export function isSameData(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, index) => isSameData(item, b[index]));
  }
  if (a instanceof SecretValue) return b instanceof SecretValue && a.reveal() === b.reveal();
  if (a instanceof Uint8Array) return b instanceof Uint8Array && Buffer.compare(a, b) === 0;
  if (!isPlain(a) || !isPlain(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => key in b && isSameData(a[key], b[key]));
}

function isPlain(value: object): value is Record<string, unknown> {
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/** Makes the node of a slot when it is first asked for. It lives as long as the slot does. */
export function perSlot<Slot extends object, Node>(createNode: (slot: Slot) => Node): (slot: Slot) => Node {
  const nodes = new WeakMap<Slot, Node>();
  return (slot) => {
    const existing = nodes.get(slot);
    if (existing) return existing;
    const node = createNode(slot);
    nodes.set(slot, node);
    return node;
  };
}

/**
 * For a computed value that makes many parts. Each run calls the result once, and makes its parts through what that
 * returns. A part whose sources are the same objects as in the run before is not made again.
 */
export function reusing<T>(): () => (key: string, sources: readonly unknown[], make: () => T) => T {
  let parts = new Map<string, { sources: readonly unknown[]; value: T }>();
  return () => {
    const before = parts;
    parts = new Map();
    return (key, sources, make) => {
      const old = before.get(key);
      const isSame = old?.sources.length === sources.length && sources.every((one, at) => one === old.sources[at]);
      const part = isSame ? old : { sources, value: make() };
      parts.set(key, part);
      return part.value;
    };
  };
}
