import { type Command, Option } from "commander";
import { SECTIONS } from "../../../translators/output/sections.js";
import {
  addEnvoyLimitFlags,
  addTranslationFlags,
  addVariableFlag,
  choice,
  examples,
  PATH_HELP,
  repeatable,
} from "../flags.js";

export function addTranslateCommand(program: Command): void {
  const only = new Option("--only <sections>", `print only some of ${SECTIONS.join(", ")}`);
  const command = program
    .command("translate")
    .description("print the Envoy config, processor settings and statuses that manifests give")
    .argument("<path...>", PATH_HELP)
    .addOption(choice("-o, --output <format>", "the format of the output", ["yaml", "json"]))
    .addOption(only.argParser(repeatable).conflicts("bootstrap"))
    .option("--stub-secrets", "treat each absent Secret as present")
    .option("--stub-services", "treat each absent Service as present, with no endpoints")
    .option("--show-secrets", "print secrets instead of [redacted]")
    .option("--bootstrap", "print a static Envoy config, which needs no xDS server");
  addTranslationFlags(addEnvoyLimitFlags(addVariableFlag(command)))
    .addHelpText(
      "after",
      examples(
        "translate manifests/ --stub-secrets --stub-services > golden.yaml",
        "translate manifests/ --only clusters,routes",
      ),
    )
    .action(async (paths, flags) => (await import("./run.js")).runTranslate(paths, flags));
}
