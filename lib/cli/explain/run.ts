import { isError } from "../../../schemas/diagnostic.js";
import { explain, mermaidGraph } from "../../explain/explain.js";
import { fromFlags, UserError } from "../../runtime/errors.js";
import { ExitCode } from "../exit-code.js";
import { loadExtensions } from "../extensions.js";
import type { TranslationFlags, VariableFlags } from "../flags.js";
import { colorsFor, printable, printDiagnostics } from "../print-diagnostics.js";
import { readTree } from "../read-tree.js";
import { translationOptions } from "../translation-options.js";
import { type CurlFlags, requestOf } from "./curl-flags.js";
import { explanationText } from "./text.js";
import { unrenderedWarnings } from "./unrendered.js";

export interface ExplainFlags extends TranslationFlags, VariableFlags, CurlFlags {
  output: "text" | "json";
  graph?: boolean;
  stubSecrets?: boolean;
  stubServices?: boolean;
}

export async function runExplain(paths: string[], flags: ExplainFlags): Promise<void> {
  if (paths.includes("-") && flags.data?.includes("@-"))
    throw new UserError("stdin cannot hold both the manifests and the body; put one of them in a file");
  const request = flags.graph ? undefined : await requestOf(flags);
  const { stubSecrets = true, stubServices = true } = flags;
  const defaults = { stubSecrets, stubServices, hostPickers: "unserved" } as const;
  const options = translationOptions(flags, await loadExtensions(flags), defaults);
  const { objects, diagnostics, entries } = await readTree(paths, flags, options);
  // A document that cannot be read may hold the route that would win.
  const unread = diagnostics.filter(isError);
  printDiagnostics(unread, process.stderr);
  if (unread.length > 0) process.exitCode = ExitCode.BadInput;
  for (const warning of unrenderedWarnings(entries, options.plugins))
    process.stderr.write(`warning: ${printable(warning)}\n`);

  if (!request) {
    const graph = fromFlags(() => mermaidGraph(objects, options));
    if (graph.trim().includes("\n")) return void process.stdout.write(graph);
    process.stderr.write("error: found nothing to draw; give Gateways and their HTTPRoutes\n");
    process.exitCode = ExitCode.BadInput;
    return;
  }
  const explanation = await explain(objects, request, options).catch((error) => {
    throw error instanceof RangeError ? new UserError(printable(error.message)) : error;
  });
  const isJson = flags.output === "json";
  process.stdout.write(
    isJson ? `${JSON.stringify(explanation, null, 2)}\n` : explanationText(explanation, colorsFor(process.stdout)),
  );
  if (explanation.status === undefined && explanation.backends.length === 0) process.exitCode = ExitCode.BadInput;
}
