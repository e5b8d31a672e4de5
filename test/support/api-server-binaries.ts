import { existsSync } from "node:fs";
import { join } from "node:path";
import { fromCondaForge } from "./conda.js";

const VERSION = "1.34.3";
const PACKAGES = [`kubernetes-server=${VERSION}`, `kubernetes-client=${VERSION}`, "etcd"];
const PROGRAMS = ["kube-apiserver", "etcd", "kubectl"];

export const HOW_TO_GET_THEM =
  `These tests need ${PROGRAMS.join(", ")}. ` +
  "Set KUBEBUILDER_ASSETS to a folder that holds them, or install micromamba, mamba or conda.";

/** The folder of kube-apiserver, etcd and kubectl, or `undefined` if there is no way to get them. */
export function apiServerBinaries() {
  const given = process.env.KUBEBUILDER_ASSETS;
  if (!given) return fromCondaForge(`kubernetes-${VERSION}`, PACKAGES, HOW_TO_GET_THEM);
  const missing = PROGRAMS.filter((program) => !existsSync(join(given, program)));
  if (missing.length > 0) throw new Error(`KUBEBUILDER_ASSETS is ${given}, which lacks ${missing.join(" and ")}.`);
  return given;
}
