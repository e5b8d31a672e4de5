#!/usr/bin/env node
// Each command declares its flags in command.ts and loads run.ts only when it runs, which keeps the start short.
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { codeOf, UserError } from "../runtime/errors.js";
import { ExitCode } from "./exit-code.js";
import { addExplainCommand } from "./explain/command.js";
import { addPickerCommand } from "./picker/command.js";
import { addServeCommand } from "./serve/command.js";
import { addTranslateCommand } from "./translate/command.js";
import { addValidateCommand } from "./validate/command.js";

// Both this file and its bundle are two folders below package.json.
const { version, description } = createRequire(import.meta.url)("../../package.json");

const program = new Command("envoy-backends")
  .description(description)
  .version(version)
  .exitOverride()
  .configureOutput({ outputError: (text, write) => write(`${text.trim().replaceAll("\n", " ")}\n`) });

addValidateCommand(program);
addTranslateCommand(program);
addExplainCommand(program);
addServeCommand(program);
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
