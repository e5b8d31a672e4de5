import type { Command } from "commander";
import {
  addExtensionFlags,
  addInputFlags,
  addVariableFlag,
  choice,
  examples,
  PATH_HELP,
  repeatable,
} from "../flags.js";

export function addValidateCommand(program: Command): void {
  const command = program
    .command("validate")
    .description("check manifests as the API server would, and for all that translation would refuse")
    .argument("<path...>", PATH_HELP)
    .option("--admission-only", "report only what the API server would")
    .option("--strict", "fail on warnings too, except those that are advice")
    .option("--fail-on <code>", 'fail on one kind of warning, or on "all" (repeatable)', repeatable)
    .option("--ignore <code>", "silence one kind of warning (repeatable)", repeatable)
    .option("--gateway <namespace/name>", "check this Gateway as ours, whatever its class (repeatable)", repeatable)
    .addOption(
      choice("-o, --output <format>", "the format of the report", ["text", "json", "junit", "sarif", "github"]),
    );
  addExtensionFlags(addVariableFlag(addInputFlags(command)))
    .addHelpText("after", examples("validate .", "validate kubernetes/ --var DOMAIN=example.com"))
    .action(async (paths, flags) => (await import("./run.js")).runValidate(paths, flags));
}
