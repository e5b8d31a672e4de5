/** When it is full, it starts again. That costs only time, and what is really shared is soon back. */
const MAX_ENTRIES = 2000;

const values = new Map<string, object>();
const ids = new WeakMap<object, string>();
let count = 0;

/**
 * The value made for an equal key before, or else a new one. Thousands of clusters have the same few filters and TLS
 * contexts, and building and encoding each anew would be most of a translation's time and memory.
 */
export function intern<T extends object>(key: readonly unknown[], make: () => T): T {
  const text = textOf(key);
  const known = values.get(text);
  if (known) return known as T;
  if (values.size >= MAX_ENTRIES) values.clear();
  const value = make();
  values.set(text, value);
  ids.set(value, `#${count++}`);
  return value;
}

/** Different data never gives the same text. A part that is itself interned stands as its number. */
function textOf(value: unknown): string {
  if (typeof value === "string") return `${value.length}"${value}`;
  if (typeof value !== "object" || value === null) return String(value);
  const id = ids.get(value);
  if (id) return id;
  if (value instanceof Uint8Array) return `<${value.join()}>`;
  let text = Array.isArray(value) ? "[" : "{";
  for (const key in value) text += `${key.length}"${key}:${textOf(value[key as keyof object])},`;
  return `${text})`;
}
