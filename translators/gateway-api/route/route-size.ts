import { estimateProgramSize } from "../../sdk/regex.js";
import type { Parent } from "./attach.js";
import type { FilterSpec, Match, RuleSpec } from "./model.js";

/** The most of Envoy's memory that one HTTPRoute may take. A route with 128 plain matches takes about 0.3 MiB. */
const MAX_ROUTE_BYTES = 64 * 1024 * 1024;

/** What each part costs Envoy 1.40, in bytes, rounded up from its `/memory`. */
const COST = {
  route: 2000,
  /** A header or parameter to match, a header to change, or a backend. */
  entry: 500,
  /** With room for the hundred or so headers of a backend and its policies that it may have to remove. */
  mirror: 20_000,
  character: 4,
  expression: 1500,
  /** It takes 25. The rest stands for the time to compile it, here and in Envoy. */
  instruction: 100,
};

/** The bytes for one match of a rule, since each match becomes an Envoy route that repeats all the rest of the rule. */
export function matchSize({ path, headers = [], queryParams = [] }: Match, rule: RuleSpec): number {
  const conditions = [path, ...headers, ...queryParams].map(
    (condition) =>
      entrySize(condition) +
      (condition.type === "RegularExpression" ? expressionSize(estimateProgramSize(condition.value)) : 0),
  );
  const backends = (rule.backendRefs ?? []).map(({ filters }) => COST.entry + filtersSize(filters));
  const mirrors = (rule.filters ?? []).filter(({ requestMirror }) => requestMirror).length;
  // Each mirror repeats the names of the headers that it must not get.
  const changes = (1 + mirrors) * (filtersSize(rule.filters) + sum(backends));
  return COST.route + sum(conditions) + changes + mirrors * COST.mirror;
}

/** Why the route is too large, if it is. Envoy holds its matches once for each hostname on each listener. */
export function sizeFault(sizes: readonly number[], parents: readonly Parent[], hostnames: number): string | undefined {
  const listeners = new Map(parents.flatMap(({ attachments }) => attachments.map((one) => [one.id, one] as const)));
  const copies = sum([...listeners.values()].map((listener) => listener.hostnames.length)) || hostnames || 1;
  const bytes = sum(sizes) * copies;
  if (bytes <= MAX_ROUTE_BYTES) return undefined;
  const repeats = copies > 1 ? `, which are repeated ${copies} times for its hostnames and listeners,` : "";
  return `its ${sizes.length} matches${repeats} would take about ${mebibytes(bytes)} in Envoy, and the limit is ${mebibytes(MAX_ROUTE_BYTES)}; use fewer matches or hostnames, shorter header values or smaller repeat counts`;
}

/** The same once the route is emitted, since each match also holds the config of its policies and backends. */
export function policySizeFault(
  matches: readonly { size: number; hostnames: readonly string[] }[],
): string | undefined {
  const bytes = sum(matches.map(({ size, hostnames }) => size * hostnames.length));
  if (bytes <= MAX_ROUTE_BYTES) return undefined;
  return `with the settings of its policies, which each match holds for each hostname and listener, the route would take about ${mebibytes(bytes)} in Envoy, and the limit is ${mebibytes(MAX_ROUTE_BYTES)}, so its requests get 500; use fewer matches, or smaller policies`;
}

function mebibytes(bytes: number): string {
  return `${Math.ceil(bytes / 2 ** 20)} MiB`;
}

function filtersSize(filters: readonly FilterSpec[] = []): number {
  const entries = filters.flatMap(({ requestHeaderModifier, responseHeaderModifier, urlRewrite, requestRedirect }) => {
    const { set = [], add = [], remove = [] } = requestHeaderModifier ?? responseHeaderModifier ?? {};
    const { path } = urlRewrite ?? requestRedirect ?? {};
    const paths = path ? [{ value: path.replaceFullPath ?? path.replacePrefixMatch ?? "" }] : [];
    return [...set, ...add, ...remove.map((value) => ({ value })), ...paths];
  });
  const origins = filters.flatMap(({ cors }) => cors?.allowOrigins ?? []);
  const wildcards = origins.filter((origin) => origin.includes("*")).map(({ length }) => expressionSize(length));
  return sum([...entries, ...origins.map((value) => ({ value }))].map(entrySize)) + sum(wildcards);
}

function expressionSize(instructions: number): number {
  return COST.expression + COST.instruction * instructions;
}

function entrySize({ name = "", value }: { name?: string; value: string }): number {
  return COST.entry + COST.character * (name.length + Buffer.byteLength(value));
}

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
