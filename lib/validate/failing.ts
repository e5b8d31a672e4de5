// Which warnings make an object invalid.
import { AdmissionCode } from "../../schemas/admission/codes.js";
import { nearest } from "../../schemas/admission/suggest.js";
import { isError, type Problem } from "../../schemas/diagnostic.js";
import { AdviceCode, Code } from "../../translators/sdk/codes.js";
import { ManifestCode } from "../manifests/codes.js";

/** In `failOn`, it stands for every code. */
export const EVERY_WARNING = "all";

/** Marks a warning that the options do not let pass. */
export function markFailing<T extends Problem>(
  problem: T,
  { strict = false, failOn = [] }: { strict?: boolean; failOn?: readonly string[] },
): T & { fails?: true } {
  const { code } = problem;
  const fails = failOn.includes(code) || failOn.includes(EVERY_WARNING) || (strict && !Object.hasOwn(AdviceCode, code));
  return fails && !isError(problem) ? { ...problem, fails } : problem;
}

/** The complaint about the first of some words that is no code of ours, and none of `alsoKnown`. */
export function unknownCodeIn(words: readonly string[], alsoKnown: readonly string[] = []): string | undefined {
  const known = [...[AdmissionCode, ManifestCode, Code].flatMap((table) => Object.values(table)), ...alsoKnown];
  const unknown = words.find((word) => !known.includes(word));
  if (unknown === undefined) return undefined;
  const close = nearest(unknown, known);
  const cure = close ? `did you mean ${close}?` : "give the word in brackets after a warning";
  return `there is no code "${unknown}"; ${cure}`;
}
