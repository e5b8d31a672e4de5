import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { COMMAND } from "../support/command.js";
import { temporaryFolder } from "../support/temporary-folder.js";
import { parseOnly, timeProcesses, timeRow } from "./time-process.js";
import { fileOf, mixedBackends, overlay, toYaml } from "./workload.js";

const validate = (path) => [COMMAND, "validate", "--strict", path];

function repositoryOf(count) {
  const folder = temporaryFolder();
  for (let index = 0; index < count; index++) {
    mkdirSync(join(folder, `${index}`));
    writeFileSync(join(folder, `${index}`, "all.yaml"), toYaml(overlay(index)));
  }
  return folder;
}

export async function run() {
  const many = fileOf(mixedBackends(10_000));
  const { large, parsing } = timeProcesses({ large: validate(many), parsing: parseOnly(many) }, 7);
  const { small, nothing } = timeProcesses({ small: validate(fileOf(mixedBackends(5))), nothing: ["-e", "0"] }, 31);
  const { more, fewer } = timeProcesses({ more: validate(repositoryOf(1600)), fewer: validate(repositoryOf(400)) }, 5);
  return [
    timeRow("validate, 10,000 mixed Backends", large.ms, "js-yaml alone", parsing.ms),
    timeRow("validate, one file of 5 Backends", small.ms, "node -e 0", nothing.ms),
    timeRow("validate, 1,600 overlays", more.ms, "400 overlays", fewer.ms),
  ];
}
