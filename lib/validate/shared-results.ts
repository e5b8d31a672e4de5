import type { ObjectReader } from "../../translators/resolve/scope.js";

/**
 * Lets overlays share what they work out. A result that read no repeated name is the same in all of them, so a base
 * object that every overlay refers to is resolved once. `repeated` holds the objects whose names are repeated.
 */
export function sharingResults(repeated: ObjectReader): (overlay: ObjectReader) => ObjectReader {
  const shared = new Map<string, unknown>();
  return (overlay) => {
    const own = new Map<string, unknown>();
    /** Counts the reads whose answer may be another in another overlay. */
    let ownReads = 0;
    return {
      ...overlay,
      get(kind, namespace, name) {
        if (repeated.get(kind, namespace, name)) ownReads++;
        return overlay.get(kind, namespace, name);
      },
      list(kind, namespace) {
        if (repeated.list(kind, namespace).length > 0) ownReads++;
        return overlay.list(kind, namespace);
      },
      remember<T>(key: string, compute: () => T) {
        if (shared.has(key)) return shared.get(key) as T;
        if (own.has(key)) {
          ownReads++;
          return own.get(key) as T;
        }
        const before = ownReads;
        const result = compute();
        (ownReads === before ? shared : own).set(key, result);
        return result;
      },
    };
  };
}
