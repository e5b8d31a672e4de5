// The command's help loads this file at every start, so it imports nothing heavy.
import { alternatives, nearest } from "../../schemas/admission/suggest.js";

/** The sections of a printed `Translation`, in their order. */
export const SECTIONS = [
  "clusters",
  "endpoints",
  "listeners",
  "routes",
  "secrets",
  "processor",
  "kubernetes",
  "statuses",
] as const;

/** The same for a `BackendTranslation`. */
export const BACKEND_SECTIONS = [
  "clusters",
  "endpoints",
  "filters",
  "target",
  "processor",
  "kubernetes",
  "status",
] as const;

/** A key of what `serialize` prints. `filters`, `target` and `status` belong to the result of `translateBackend`. */
export type OutputSection = (typeof SECTIONS)[number] | (typeof BACKEND_SECTIONS)[number];

/**
 * The wanted sections, in the order of `all`. Throws a RangeError for an unknown one or for none, since a golden file
 * that held nothing would pass every comparison.
 */
export function chooseSections<Name extends OutputSection>(
  all: readonly Name[],
  wanted: readonly string[] = all,
): Name[] {
  const choices = `choose from ${alternatives(all)}`;
  if (wanted.length === 0) throw new RangeError(`no section is named; ${choices}`);
  const unknown = wanted.find((name) => !all.some((section) => section === name));
  if (unknown === undefined) return all.filter((section) => wanted.includes(section));
  const close = nearest(unknown, all);
  throw new RangeError(`there is no section ${JSON.stringify(unknown)}; ${close ? `did you mean ${close}?` : choices}`);
}
