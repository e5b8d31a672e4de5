#!/usr/bin/env node
// Each command declares its flags here and loads its code only when it runs, which keeps the start short.
import { createRequire } from "node:module";
import { Command, CommanderError, Option } from "commander";
import { codeOf, UserError } from "../errors.js";
import { ExitCode } from "./exit-code.js";
import { addTranslationFlags, examples, repeatable, schedulerOption } from "./flags.js";
import { addKubeFlags } from "./kube-flags.js";
import { addPickerCommand } from "./picker-command.js";

// Both this file and its bundle are two folders below package.json.
const { version, description } = createRequire(import.meta.url)("../../package.json");

const program = new Command("envoy-backends")
  .description(description)
  .version(version)
  .exitOverride()
  .configureOutput({ outputError: (text, write) => write(`${text.trim().replaceAll("\n", " ")}\n`) });

program
  .command("validate")
  .description("check manifests as the API server would, and for all that translation would refuse")
  .argument("<path...>", 'a file, a folder or "-" for stdin')
  .option("--crd <path>", "add or replace the kinds that these CRDs define (repeatable)", repeatable)
  .option("--admission-only", "report only what the API server would")
  .option("--strict", "fail on warnings too")
  .option("--ignore <code>", "silence one kind of warning (repeatable)", repeatable)
  .option("--exclude <glob>", "leave out these files and folders (repeatable)", repeatable)
  .option("-n, --namespace <name>", 'the namespace of objects that name none (default: "default")')
  .addOption(
    new Option("-o, --output <format>", "the format of the report")
      .choices(["text", "json", "junit", "sarif", "github"])
      .default("text"),
  )
  .addHelpText("after", examples("validate manifests/ --strict --ignore SecretNotFound"))
  .action(async (paths, flags) => (await import("./validate-command.js")).runValidate(paths, flags));

addTranslationFlags(program.command("translate"))
  .description("print the Envoy config, processor settings and statuses that manifests give")
  .argument("<path...>", 'a file, a folder or "-" for stdin')
  .addOption(new Option("-o, --output <format>", "the format of the output").choices(["yaml", "json"]).default("yaml"))
  .option("--stub-secrets", "treat each absent Secret as present")
  .option("--show-secrets", "print secrets instead of [redacted]")
  .option("--bootstrap", "print a static Envoy config, which needs no xDS server")
  .addHelpText("after", examples("translate manifests/ --stub-secrets > golden.yaml"))
  .action(async (paths, flags) => (await import("./translate-command.js")).runTranslate(paths, flags));

addKubeFlags(addTranslationFlags(program.command("serve")))
  .description("serve Envoy its config and its ext_proc service, and follow changes")
  .argument("[path...]", 'a file, a folder or "-" for stdin')
  .option("--envoy", "run Envoy too: ENVOY_BIN, or else the envoy on the PATH")
  .option("--port <from=to>", "bind a Gateway's port at another, as in 80=8080 (repeatable)", repeatable)
  .option(
    "--secret <[namespace/]name:key=env_var>",
    "take a Secret's key from the environment (repeatable)",
    repeatable,
  )
  .addOption(schedulerOption())
  .option("--socket-dir <path>", "where the sockets and Envoy's bootstrap go (default: a temporary folder)")
  .option("--admin-address <host:port>", "serve /healthz, /readyz and /metrics here")
  .addOption(
    new Option("--log-level <level>", "how much to log").choices(["debug", "info", "warn", "error"]).default("info"),
  )
  .addHelpText(
    "after",
    examples("serve manifests/ --envoy --port 80=8080 --secret openai:Authorization=OPENAI_API_KEY"),
  )
  .action(async (paths, flags) => (await import("./serve-command.js")).runServe(paths, flags));

addPickerCommand(program);

// A reader such as `head` may close the pipe before we have written everything.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => process.exit(codeOf(error) === "EPIPE" ? process.exitCode : ExitCode.OurFailure));
}

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
}

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? ExitCode.Fine : ExitCode.BadUsage;
  if (error instanceof UserError) {
    process.stderr.write(`error: ${error.message}\n`);
    return ExitCode.BadUsage;
  }
  process.stderr.write(`envoy-backends failed. This is a bug; please report it.\n`);
  console.error(error);
  return ExitCode.OurFailure;
}
