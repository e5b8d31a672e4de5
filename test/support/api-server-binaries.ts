import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const VERSION = "1.34.3";
const CACHE = fileURLToPath(new URL("../../.cache", import.meta.url));
const PROGRAMS = ["kube-apiserver", "etcd", "kubectl"];

export const HOW_TO_GET_THEM =
  `These tests need ${PROGRAMS.join(", ")}. ` +
  "Set KUBEBUILDER_ASSETS to a folder that holds them, or install micromamba, mamba or conda.";

/** The folder of kube-apiserver, etcd and kubectl, or `undefined` if there is no way to get them. */
export function apiServerBinaries() {
  const given = process.env.KUBEBUILDER_ASSETS;
  if (!given) return install();
  const missing = PROGRAMS.filter((program) => !existsSync(join(given, program)));
  if (missing.length > 0) throw new Error(`KUBEBUILDER_ASSETS is ${given}, which lacks ${missing.join(" and ")}.`);
  return given;
}

/** The name of a program that can install from conda-forge, if there is one. */
export function condaInstaller() {
  return ["micromamba", "mamba", "conda"].find((name) => spawnSync(name, ["--version"]).status === 0);
}

function install() {
  const installed = join(CACHE, `kubernetes-${VERSION}`);
  if (existsSync(installed)) return join(installed, "bin");
  const installer = condaInstaller();
  if (!installer) return undefined;
  console.error(`Installing Kubernetes ${VERSION} and etcd into .cache, from conda-forge with ${installer}`);
  mkdirSync(CACHE, { recursive: true });
  // The programs hold no path of their own, so a finished install can be moved into place.
  const folder = mkdtempSync(join(CACHE, "conda-"));
  const packages = [`kubernetes-server=${VERSION}`, `kubernetes-client=${VERSION}`, "etcd"];
  try {
    const args = ["create", "--yes", "--prefix", join(folder, "env"), "--override-channels", "-c", "conda-forge"];
    execFileSync(installer, [...args, ...packages], { stdio: "pipe" });
    if (!existsSync(installed)) renameSync(join(folder, "env"), installed);
    return join(installed, "bin");
  } catch (cause) {
    throw new Error(`${installer} could not install ${packages.join(", ")}. ${HOW_TO_GET_THEM}`, { cause });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
