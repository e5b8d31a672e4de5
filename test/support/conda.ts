import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

const CACHE = fileURLToPath(new URL("../../.cache", import.meta.url));

/**
 * The `bin` folder of these packages of conda-forge, which the first call installs as `.cache/NAME`. It is `undefined`
 * if there is no installer. `cure` says how else to get the programs.
 */
export function fromCondaForge(name, packages, cure) {
  const bin = join(CACHE, name, "bin");
  if (existsSync(bin)) return bin;
  const installer = ["micromamba", "mamba", "conda"].find((each) => spawnSync(each, ["--version"]).status === 0);
  if (!installer) return undefined;
  console.error(`Installing ${packages.join(", ")} into .cache, from conda-forge with ${installer}`);
  mkdirSync(CACHE, { recursive: true });
  // Two workers may install at once, and a program may hold its own path. So a finished install is linked, not moved.
  const folder = mkdtempSync(join(realpathSync(CACHE), `${name}-`));
  try {
    const args = ["create", "--yes", "--prefix", join(folder, "env"), "--override-channels", "-c", "conda-forge"];
    execFileSync(installer, [...args, ...packages], { stdio: "pipe" });
    symlinkSync(join(basename(folder), "env"), join(CACHE, name));
  } catch (cause) {
    rmSync(folder, { recursive: true, force: true });
    if (!existsSync(bin)) throw new Error(`${installer} could not install ${packages.join(", ")}. ${cure}`, { cause });
  }
  return bin;
}

/** Call this first in `before`, with mocha's `this`. If `find` finds nothing it skips the suite, or fails under CI=true. */
export function needPrograms(context, find, cure) {
  context.timeout(10 * 60_000);
  if (find()) return;
  if (process.env.CI === "true") throw new Error(cure);
  console.error(`Skipped. ${cure}`);
  context.skip();
}
