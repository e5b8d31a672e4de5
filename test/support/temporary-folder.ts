import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

let root;

/** A new folder with these files, by their relative paths. It goes when the process ends. */
export function temporaryFolder(files = {}) {
  if (!root) {
    root = mkdtempSync(join(tmpdir(), "eb-"));
    process.once("exit", () => rmSync(root, { recursive: true, force: true }));
  }
  const folder = mkdtempSync(`${root}/`);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}
