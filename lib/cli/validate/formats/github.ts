import { relative } from "node:path";
import type { Diagnostic } from "../../../../schemas/diagnostic.js";
import { STDIN } from "../../../manifests/read-text.js";
import { printable, sentenceOf } from "../../print-diagnostics.js";
import { allDiagnostics, type Format, failingWarningsOf } from "./format.js";
import { summaryOf } from "./text.js";

/** Workflow commands, which GitHub Actions shows as annotations on the lines of a pull request. */
export const github: Format = (run, stream) => {
  const failures = failingWarningsOf(run).map((line) => `::error::${line}`);
  stream.write([...allDiagnostics(run).map(commandOf), ...failures, summaryOf(run), ""].join("\n"));
};

function commandOf(diagnostic: Diagnostic): string {
  const { severity, code, file, line, column } = diagnostic;
  // GitHub looks for the file from the repository's root, wherever the step runs.
  const place = file &&
    file !== STDIN && { file: relative(process.env.GITHUB_WORKSPACE ?? ".", file), line, col: column };
  const properties = Object.entries({ ...place, title: code })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${String(value).replace(/[%\r\n:,]/g, encodeURIComponent)}`);
  return `::${severity} ${properties.join()}::${printable(sentenceOf(diagnostic)).replaceAll("%", "%25")}`;
}
