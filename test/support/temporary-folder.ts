import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

let root;

/** A new folder, which goes when the process ends. */
export function temporaryFolder() {
  if (!root) {
    root = mkdtempSync(join(tmpdir(), "eb-"));
    process.once("exit", () => rmSync(root, { recursive: true, force: true }));
  }
  return mkdtempSync(`${root}/`);
}
