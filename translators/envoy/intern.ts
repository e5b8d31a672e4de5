/** When it is full, it starts again. That costs only time, and what is really shared is soon back. */
const MAX_ENTRIES = 2000;

const values = new Map<string, object>();
const ids = new WeakMap<object, string>();
let count = 0;

/**
 * The value made for an equal key before, or else a new one. Thousands of clusters have the same few filters and TLS
 * contexts, and building and encoding each anew would be most of a translation's time and memory.
 *
 * The key must hold all that the value depends on, and the value must never be modified.
 */
export function intern<T extends object>(key: readonly unknown[], make: () => T): T {
  const text = keyText(key);
  if (text === undefined) return make();
  const known = values.get(text);
  if (known) return known as T;
  if (values.size >= MAX_ENTRIES) values.clear();
  const value = make();
  values.set(text, value);
  ids.set(value, `#${count++}`);
  return value;
}

/**
 * Different data never gives the same text. A part that is itself interned stands as its number. A key that holds any
 * other message has no text: what is made from it is one object's own, and may hold its secrets.
 */
function keyText(value: unknown): string | undefined {
  if (typeof value === "string") return `${value.length}"${value}`;
  if (typeof value !== "object" || value === null) return String(value);
  if (ids.has(value) || "$typeName" in value) return ids.get(value);
  let text = Array.isArray(value) ? "[" : "{";
  for (const [key, inner] of Object.entries(value)) {
    const part = keyText(inner);
    if (part === undefined) return undefined;
    text += `${key}:${part},`;
  }
  return `${text})`;
}
