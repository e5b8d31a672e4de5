import { isError } from "../../schemas/diagnostic.js";
import { Code } from "../codes.js";
import type { ProblemLog, Reporter } from "../reporter.js";
import { checkHeaderValue } from "../upstream/header.js";
import type { Match } from "./model.js";
import { checkRegex } from "./regex.js";

/** The match without repeated header names, or `undefined` if Envoy could not evaluate it. */
export function resolveMatch(match: Match, field: string, log: ProblemLog): Match | undefined {
  const before = log.problems.length;
  const { path, headers, queryParams = [], method } = match;
  if (path.type === "RegularExpression") checkRegex(path.value, `${field}.path.value`, log);
  if (method === "CONNECT") log.warn(Code.Unsupported, `${field}.method`, "CONNECT requests are not served");
  for (const [index, { type, value }] of (headers ?? []).entries()) {
    (type === "Exact" ? checkHeaderValue : checkRegex)(value, `${field}.headers[${index}].value`, log);
  }
  for (const [index, { type, value }] of queryParams.entries()) {
    if (type === "RegularExpression") checkRegex(value, `${field}.queryParams[${index}].value`, log);
  }
  const resolved = headers ? { ...match, headers: firstOfEachName(headers, `${field}.headers`, log) } : match;
  return log.problems.slice(before).some(isError) ? undefined : resolved;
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
