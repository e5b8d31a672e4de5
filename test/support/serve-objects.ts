import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startServe } from "./command.js";

/** Runs `serve --envoy` on a file that holds the objects, and removes the file when the command ends. */
export async function serveObjects(objects, args = [], options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "manifests-"));
  const remove = () => rmSync(folder, { recursive: true, force: true });
  writeFileSync(join(folder, "objects.yaml"), objects.map((object) => `---\n${JSON.stringify(object)}\n`).join(""));
  const command = await startServe([folder, ...args], options).catch((error) => {
    remove();
    throw error;
  });
  void command.exited.then(remove);
  return command;
}
