import type { Command } from "commander";
import {
  addEnvoyLimitFlags,
  addTranslationFlags,
  examples,
  logLevelOption,
  PATH_HELP,
  repeatable,
  schedulerOption,
} from "../flags.js";
import { parseCount } from "../pool-flags.js";
import { addProcessorFlags } from "../processor-flags.js";
import { addBudgetFlags } from "./budget-flags.js";
import { addKubeFlags } from "./kube-flags.js";

export function addServeCommand(program: Command): void {
  const command = program
    .command("serve")
    .description("serve Envoy its config and its ext_proc service, and follow changes")
    .argument("[path...]", PATH_HELP)
    .option("--envoy", "run Envoy too: ENVOY_BIN, or else the envoy on the PATH")
    .option("--drain-seconds <seconds>", "with --envoy, how long open requests may run after a signal", parseCount, 30)
    .option("--port <from=to>", "bind a Gateway's port at another, as in 80=8080 (repeatable)", repeatable)
    .option("--secret <name:key=env_var>", "take a Secret's key from the environment (repeatable)", repeatable)
    .option("--without-stream-usage <cluster>", "never add stream_options to its requests (repeatable)", repeatable)
    .option("--google-token-url <url>", "where Google service accounts get their tokens (default: Google's)")
    .option("--entra-authority <url>", "where Entra applications get their tokens (default: Microsoft's)")
    .addOption(schedulerOption())
    .option("--socket-dir <path>", "where the sockets and Envoy's bootstrap go (default: a temporary folder)")
    .option("--admin-address <host:port>", "serve /healthz, /readyz and /metrics here")
    .addOption(logLevelOption());
  addBudgetFlags(command);
  const fromFiles = "serve manifests/ --envoy --port 80=8080 --secret ml/openai:Authorization=OPENAI_API_KEY";
  addKubeFlags(addTranslationFlags(addProcessorFlags(addEnvoyLimitFlags(command))))
    .addHelpText("after", examples(fromFiles, "serve --kube --envoy --namespaces ml --port 80=8080"))
    .action(async (paths, flags) => (await import("./run.js")).runServe(paths, flags));
}
