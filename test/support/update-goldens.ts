// Rewrites the expected files of every golden case, and removes a case whose input is gone. Run it with `npm run goldens`.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { expectedFiles, goldenCases } from "./goldens.js";

for (const goldenCase of goldenCases()) {
  if (!existsSync(goldenCase.path("input.yaml"))) {
    rmSync(goldenCase.path("."), { recursive: true });
    continue;
  }
  for (const [file, text] of Object.entries(expectedFiles(goldenCase))) {
    if (text === "") rmSync(goldenCase.path(file), { force: true });
    else writeFileSync(goldenCase.path(file), text);
  }
}
