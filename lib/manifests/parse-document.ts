import { YAMLException } from "js-yaml";
import { ManifestCode } from "./codes.js";
import { type AliasBudget, expand } from "./expand.js";
import { DocumentError, type Flaw, IF_TEMPLATE } from "./flaw.js";
import { findDifferences, MAY_DIFFER } from "./kubectl-differences.js";
import { TOO_DEEP } from "./limits.js";
import { type Loaded, loadYaml } from "./load-yaml.js";
import { outlineOf } from "./outline.js";
import { findPitfalls } from "./pitfalls.js";

/** Matches wherever there might be an alias, or a key that is not a scalar or is null. A false alarm only costs time. */
const NEEDS_OUTLINE = /[\s[{,:]\*[^\s.]|[\]}~][ \t]*:|\{\s*[{[]|(?:ull|ULL)[ \t]*:/;

/** kubectl reads a stream that starts with "{" as JSON, for as long as it is. */
function parsesAsJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Reads one document as kubectl does. If it cannot, the value is `undefined` and the one flaw is an error. */
export function parseDocument(text: string, budget: AliasBudget): { value: unknown; flaws: Flaw[] } {
  try {
    const loaded = loadUnlessDuplicates(text);
    const isJson = /^\s*\{/.test(text) && parsesAsJson(text);
    const isSuspect = !isJson && (NEEDS_OUTLINE.test(text) || MAY_DIFFER.test(text));
    if (loaded && !loaded.hasMerge && !loaded.hasSurprise && !isSuspect) {
      return { value: loaded.values[0], flaws: [] };
    }
    const outline = outlineOf(text);
    const value = expand(outline, text.length, budget);
    return { value, flaws: [...findPitfalls(text, outline), ...(isJson ? [] : findDifferences(text, outline))] };
  } catch (error) {
    const { code, message, offset } = explain(error, text);
    return { value: undefined, flaws: [{ severity: "error", code, field: "", message, offset }] };
  }
}

function loadUnlessDuplicates(text: string): Loaded | undefined {
  let loaded: Loaded;
  let hasDuplicates = false;
  try {
    loaded = loadYaml(text);
  } catch (error) {
    if (!(error instanceof YAMLException) || error.reason !== "duplicated mapping key") throw error;
    loaded = loadYaml(text, { json: true });
    hasDuplicates = true;
  }
  if (loaded.values.slice(1).some((value) => value !== null)) {
    const message = 'kubectl ignores what follows "..."; start the next document with "---"';
    throw new DocumentError(ManifestCode.InvalidSyntax, message, text.indexOf("\n...") + 1);
  }
  return hasDuplicates ? undefined : loaded;
}

function explain(error: unknown, text: string): DocumentError {
  if (error instanceof DocumentError) return error;
  if (!(error instanceof YAMLException)) throw error;
  const offset = Math.min(error.mark.position, text.trimEnd().length);
  if (error.reason.startsWith("nesting exceeded"))
    return new DocumentError(ManifestCode.LimitExceeded, TOO_DEEP, offset);
  // js-yaml quotes aliases and tags, and an unquoted password that starts with "*" or "!" is one.
  const reason = error.reason.replace(/ ".*"| !<.*>|: .*/s, "");
  return new DocumentError(ManifestCode.InvalidSyntax, `${reason}; ${cureFor(reason, text)}`, offset);
}

function cureFor(reason: string, text: string): string {
  if (text.includes("{{")) return IF_TEMPLATE;
  if (reason.includes("tab char")) return "indent with spaces";
  if (reason.includes("alias"))
    return 'define its anchor earlier in this document, or quote a value that starts with "*"';
  if (reason.includes("null byte")) return "save the file as UTF-8";
  if (/flow collection|quoted scalar/.test(reason))
    return "look for a missing comma, bracket or quote at or above this line";
  return 'check the indentation at or above this line, and quote any value that holds ": "';
}
