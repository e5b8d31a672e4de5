import { isError } from "../../../schemas/diagnostic.js";
import { Code } from "../../sdk/codes.js";
import { checkHeaderValue, whyNeverMatched } from "../../sdk/hosts/header.js";
import { checkRegex } from "../../sdk/regex.js";
import type { ProblemLog, Reporter } from "../../sdk/reporter.js";
import type { Match, RuleSpec } from "./model.js";

const EVERY_REQUEST: Match = { path: { type: "PathPrefix", value: "/" } };

export function matchesOf({ matches }: RuleSpec): Match[] {
  return matches.length > 0 ? matches : [EVERY_REQUEST];
}

/** The match without repeated header names, or `undefined` if Envoy could not evaluate it. */
export function resolveMatch(match: Match, field: string, log: ProblemLog): Match | undefined {
  const before = log.problems.length;
  const { path, headers, queryParams = [], method } = match;
  if (path.type === "RegularExpression") checkRegex(path.value, `${field}.path.value`, log);
  if (method === "CONNECT") log.warn(Code.Unsupported, `${field}.method`, "CONNECT requests are not served");
  const neverMatches = (at: string, why: string) => log.warn(Code.UnreachableRule, at, `this can never match: ${why}`);
  for (const [index, { type, name, value }] of (headers ?? []).entries()) {
    const at = `${field}.headers[${index}]`;
    (type === "Exact" ? checkHeaderValue : checkRegex)(value, `${at}.value`, log);
    const reason = whyNeverMatched({ name, value });
    if (reason) neverMatches(`${at}.name`, `${reason}; match on another header`);
    if (type === "Exact" && /^[ \t]|[ \t]$/.test(value))
      neverMatches(`${at}.value`, "HTTP trims a value; remove the spaces");
  }
  for (const [index, { type, value }] of queryParams.entries()) {
    const at = `${field}.queryParams[${index}].value`;
    if (type === "RegularExpression") checkRegex(value, at, log);
    else if (/[\s&#]/.test(value))
      neverMatches(at, "a query is compared as it is sent; percent-encode spaces, & and #");
  }
  const resolved = {
    ...match,
    ...(path.type !== "RegularExpression" && { path: { type: path.type, value: decodeUnreserved(path.value) } }),
    ...(headers && { headers: firstOfEachName(headers, `${field}.headers`, log) }),
  };
  return log.problems.slice(before).some(isError) ? undefined : resolved;
}

/** Envoy decodes these characters in a request's path before it matches, so a match must have them decoded too. */
export function decodeUnreserved(path: string): string {
  return path.replace(/%[\da-f]{2}/gi, (code) => {
    const character = String.fromCharCode(Number.parseInt(code.slice(1), 16));
    return /[\w.~-]/.test(character) ? character : code;
  });
}

/** Header names ignore case, and Gateway API counts only the first entry for each. */
export function firstOfEachName<T extends { name: string }>(entries: T[], field: string, reporter: Reporter): T[] {
  return entries.filter(({ name }, index) => {
    const first = entries.findIndex((other) => other.name.toLowerCase() === name.toLowerCase());
    if (first < index)
      reporter.warn(Code.IgnoredField, `${field}[${index}]`, "an earlier entry has this name; keep one");
    return first === index;
  });
}
