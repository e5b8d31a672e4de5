import type { Diagnostic } from "../../../../schemas/diagnostic.js";
import type { Skipped } from "../../../manifests/find-files.js";
import { diagnosticsOf, type ValidationReport } from "../../../validate/report.js";
import type { Output } from "../../print-diagnostics.js";

/** One run of the `validate` command. */
export interface Run extends ValidationReport {
  skippedFiles: Skipped[];
  /** What is wrong with the run as a whole. */
  diagnostics: Diagnostic[];
}

export type Format = (run: Run, stream: Output) => void;

export function allDiagnostics({ resources, diagnostics }: Run): Diagnostic[] {
  return [...resources.filter((resource) => resource.diagnostics.length > 0).flatMap(diagnosticsOf), ...diagnostics];
}
