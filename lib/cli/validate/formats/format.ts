import type { Diagnostic } from "../../../../schemas/diagnostic.js";
import type { Skipped } from "../../../manifests/find-files.js";
import { diagnosticsOf, type Reported, type ValidationReport } from "../../../validate/report.js";
import { type Output, printable } from "../../print-diagnostics.js";

/** One run of the `validate` command. */
export interface Run extends ValidationReport {
  skippedFiles: Skipped[];
  /** What is wrong with the run as a whole. */
  diagnostics: Diagnostic[];
}

export type Format = (run: Run, stream: Output) => void;

export function allDiagnostics({ resources, diagnostics }: Run): Reported[] {
  return [...resources.filter((resource) => resource.diagnostics.length > 0).flatMap(diagnosticsOf), ...diagnostics];
}

/** A line that names the warnings which fail the run, if any do. Those that pass look just the same. */
export function failingWarningsOf({ resources }: Run): string[] {
  const codes = resources.flatMap(({ diagnostics }) => diagnostics.flatMap(({ code, fails }) => (fails ? code : [])));
  return codes.length === 0 ? [] : [printable(`These warnings fail the run: ${[...new Set(codes)].sort().join(", ")}`)];
}
