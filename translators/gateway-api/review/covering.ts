// Whether one match takes every request that another does. The answer is yes only where that is certain.
import engines from "../../../schemas/admission/engines.cjs";
import type { Match } from "../route/model.js";
import { withoutTrailingSlash } from "../route/precedence.js";

/** A match in a form in which two that mean the same read the same. */
export interface Demands {
  path: Match["path"];
  /** By what they test: the method, a header or a query parameter. */
  conditions: ReadonlyMap<string, Condition>;
  /** Equal for equal matches. */
  key: string;
}

interface Condition {
  type: "Exact" | "RegularExpression";
  value: string;
}

export function demandsOf({ path: { type, value }, method, headers = [], queryParams = [] }: Match): Demands {
  const path = { type, value: type === "PathPrefix" ? withoutTrailingSlash(value) : value };
  const conditions = new Map<string, Condition>();
  if (method) conditions.set("method", { type: "Exact", value: method });
  for (const { name, type, value } of headers) conditions.set(`header ${name.toLowerCase()}`, { type, value });
  for (const { name, type, value } of queryParams) conditions.set(`query ${name}`, { type, value });
  const sorted = [...conditions.keys()].sort().map((name) => [name, conditions.get(name)]);
  return { path, conditions, key: JSON.stringify([path, sorted]) };
}

/** An expression that is a plain path and then anything, such as `/api/.*`. The groups are that path and the rest. */
const OPEN_ENDED = /^\^?((?:\/[\w~-]+)*)(\/?\.\*|\(\/\.\*\)\?)\$?$/;

/** The path that a match is filed under. If it covers another match, the path is among that one's `pathsAbove`. */
export function anchorOf({ path: { type, value } }: Demands): string {
  return type === "RegularExpression" ? (OPEN_ENDED.exec(value)?.[1] ?? value) : value;
}

export function pathsAbove(demands: Demands): string[] {
  const path = anchorOf(demands);
  return [path, ...Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index))];
}

export function covers(wide: Demands, narrow: Demands): boolean {
  if (!coversPath(wide.path, narrow.path)) return false;
  for (const [name, condition] of wide.conditions) {
    const other = narrow.conditions.get(name);
    if (!other || !implies(other, condition)) return false;
  }
  return true;
}

function coversPath(wide: Match["path"], narrow: Match["path"]): boolean {
  if (wide.type === narrow.type && wide.value === narrow.value) return true;
  if (wide.type === "Exact") return false;
  const [, stem, rest] = wide.type === "PathPrefix" ? ["", wide.value] : (OPEN_ENDED.exec(wide.value) ?? []);
  if (stem === undefined) return false;
  if (stem === "") return true;
  if (narrow.type === "RegularExpression") return false;
  return narrow.value.startsWith(`${stem}/`) || (narrow.value === stem && rest !== "/.*");
}

const expressions = new WeakMap<Condition, { testExact(text: string): boolean }>();

function implies(given: Condition, wanted: Condition): boolean {
  if (given.type === wanted.type) return given.value === wanted.value;
  // Envoy matches bytes, and so agrees with our RE2 only on ASCII.
  const isPlain = ({ value }: Condition) => /^[ -~]*$/.test(value);
  if (wanted.type === "Exact" || !isPlain(given) || !isPlain(wanted)) return false;
  const expression = expressions.get(wanted) ?? engines.re2().RE2JS.compile(wanted.value);
  expressions.set(wanted, expression);
  return expression.testExact(given.value);
}
