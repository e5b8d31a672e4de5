import type { SkipReason } from "../../../manifests/find-files.js";
import { RENDER_FIRST } from "../../../manifests/flaw.js";
import { colorsFor, printDiagnostics } from "../../print-diagnostics.js";
import { allDiagnostics, type Format, failingWarningsOf, type Run } from "./format.js";

const SKIPPED: Readonly<Record<SkipReason, [one: string, many: string]>> = {
  unrelated: ["unrelated file", "unrelated files"],
  patch: ["Kustomize patch", "Kustomize patches"],
  template: ["folder of Helm templates", "folders of Helm templates"],
  hidden: ["hidden path", "hidden paths"],
  dependencies: ["node_modules folder", "node_modules folders"],
  excluded: ["excluded path", "excluded paths"],
};

export const text: Format = (run, stream) => {
  printDiagnostics(allDiagnostics(run), stream);
  for (const line of failingWarningsOf(run)) stream.write(`${line}\n`);
  const { green, red } = colorsFor(stream);
  stream.write(`${(run.ok ? green : red)(summaryOf(run))}\n`);
  if (run.skippedFiles.some(({ reason }) => reason === "template")) stream.write(`To check a chart, ${RENDER_FIRST}\n`);
};

/** Such as "3 valid, 1 invalid, 2 skipped, 1 warning; passed over 4 unrelated files". */
export function summaryOf({ summary, resources, skippedFiles, diagnostics }: Run): string {
  const { valid, invalid, skipped, unrendered = 0 } = summary;
  const count = (number: number, [one, many]: [string, string]) =>
    number === 0 ? [] : `${number} ${number === 1 ? one : many}`;
  const warnings = [...resources.flatMap((one) => one.diagnostics), ...diagnostics].filter(
    ({ severity }) => severity === "warning",
  );
  const objects = [
    `${valid} valid, ${invalid} invalid, ${skipped} skipped`,
    count(warnings.length, ["warning", "warnings"]),
    count(unrendered, ["value known only after rendering", "values known only after rendering"]),
  ];
  const files = Object.entries(SKIPPED).flatMap(([reason, words]) =>
    count(skippedFiles.filter((file) => file.reason === reason).length, words),
  );
  return objects.flat().join(", ") + (files.length > 0 ? `; passed over ${files.join(", ")}` : "");
}
