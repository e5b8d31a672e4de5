// CEL's operations for the precompiled rules. Each agrees with the engine, or throws to hand the rule over to it.
import { parseDuration } from "../formats.js";
import { bundledPattern, type Pattern } from "../pattern.js";

const UNSURE = new Error("this needs the CEL engine");
const patterns = new Map<string, Pattern>();

export function present<T>(value: T | undefined | null): T {
  if (value === undefined || value === null) throw UNSURE;
  return value;
}

export function equals(a: unknown, b: unknown): boolean {
  if (typeof a === "object" || typeof a !== typeof b) throw UNSURE;
  return a === b;
}

export function isIn(value: unknown, list: readonly unknown[]): boolean {
  return list.some((item) => equals(value, item));
}

export function add(a: unknown, b: unknown): unknown {
  if (Array.isArray(a) && Array.isArray(b)) return [...a, ...b];
  if (typeof a === "number" && typeof b === "number" && Number.isSafeInteger(a + b)) return a + b;
  throw UNSURE;
}

export function sum(list: readonly unknown[]): unknown {
  return list.reduce(add, 0);
}

export function index(list: readonly unknown[], at: number): unknown {
  return present(list[at]);
}

export function range(collection: object): readonly unknown[] {
  return Array.isArray(collection) ? collection : Object.keys(collection);
}

export function size(value: string | object): number {
  return typeof value === "string" ? [...value].length : range(value).length;
}

export function split(text: string, separator: string): string[] {
  return text.split(separator);
}

export function matches(text: string, source: string): boolean {
  const pattern = patterns.get(source) ?? bundledPattern(source);
  patterns.set(source, pattern);
  return pattern.test(text);
}

/** In whole milliseconds, which compare exactly. */
export function duration(text: string): number {
  if (!/^(?:\d{1,5}(?:h|ms|m|s)){1,4}$/.test(text)) throw UNSURE;
  return Math.round(present(parseDuration(text)) * 1000);
}
