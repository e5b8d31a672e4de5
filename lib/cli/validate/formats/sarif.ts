import { relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import type { Diagnostic } from "../../../../schemas/diagnostic.js";
import { ExitCode } from "../../exit-code.js";
import { sentenceOf } from "../../print-diagnostics.js";
import { allDiagnostics, type Format } from "./format.js";

/** SARIF 2.1.0, for code scanning. */
export const sarif: Format = (run, stream) => {
  const diagnostics = allDiagnostics(run);
  // GitHub refuses a result with no location, so what concerns the whole run is a notification.
  const results = diagnostics.filter(({ file }) => file !== undefined);
  const notifications = diagnostics.filter(({ file }) => file === undefined);
  const codes = [...new Set(results.map(({ code }) => code))].sort();
  const sarifRun = {
    tool: { driver: { name: "envoy-backends", rules: codes.map((id) => ({ id })) } },
    invocations: [
      {
        executionSuccessful: !notifications.some(({ severity }) => severity === "error"),
        exitCode: run.ok ? ExitCode.Fine : ExitCode.BadInput,
        toolExecutionNotifications: notifications.map(noteOf),
      },
    ],
    columnKind: "utf16CodeUnits",
    results: results.map((result) => ({
      ruleId: result.code,
      ruleIndex: codes.indexOf(result.code),
      ...noteOf(result),
      locations: [locationOf(result)],
      ...(result.fails && { properties: { fails: true } }),
    })),
  };
  const log = { $schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [sarifRun] };
  stream.write(`${JSON.stringify(log, null, 2)}\n`);
};

/** To SARIF, `{1}` is a placeholder and `[text](1)` is a link, and a pattern in a message can look like either. */
function noteOf(diagnostic: Diagnostic): object {
  const text = sentenceOf(diagnostic)
    .replace(/[{}]/g, "$&$&")
    .replace(/\[([^[\]]*)\](?=\()/g, "\\[$1\\]");
  return { level: diagnostic.severity, message: { text } };
}

function locationOf({ file = "", line, column }: Diagnostic): object {
  const path = relative(".", file).split(sep);
  const uri = path[0] === ".." ? pathToFileURL(file).href : path.map(encodeURIComponent).join("/");
  return {
    physicalLocation: { artifactLocation: { uri }, region: { startLine: line ?? 1, startColumn: column ?? 1 } },
  };
}
