import { type Command, Option } from "commander";
import { addTranslationFlags, addVariableFlag, choice, examples, PATH_HELP, repeatable } from "../flags.js";

export function addExplainCommand(program: Command): void {
  const graph = new Option("--graph", "print the Gateways, routes, policies and backends as Mermaid");
  const command = program
    .command("explain")
    .description("say where a request would go, or draw all routes")
    .argument("<path...>", PATH_HELP)
    .option("--url <url>", "the request's URL")
    .option("-X, --request <method>", "its method (default: GET, or POST with -d)")
    .option("-H, --header <header>", 'one of its headers, as "Name: value" (repeatable)', repeatable)
    .option("-d, --data <body>", "its body, or @FILE, or @- for stdin", repeatable)
    .addOption(choice("-o, --output <format>", "the format of the output", ["text", "json"]))
    .addOption(graph.conflicts(["url", "request", "header", "data", "output"]))
    .option("--stub-secrets", "treat each absent Secret as present (the default)")
    .option("--no-stub-secrets", "treat an absent Secret as an error")
    .option("--stub-services", "treat each absent Service as present (the default)")
    .option("--no-stub-services", "treat an absent Service as an error");
  addTranslationFlags(addVariableFlag(command))
    .addHelpText(
      "after",
      examples(
        "explain manifests/ --url https://shop.example.com/cart -H 'x-team: red'",
        `explain manifests/ --url http://localhost:8080/v1/chat/completions -d '{"model": "qwen3"}' -o json`,
        "explain manifests/ --graph",
      ),
    )
    .action(async (paths, flags) => (await import("./run.js")).runExplain(paths, flags));
}
