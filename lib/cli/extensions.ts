// Reads what `--plugin` and `--crd` name. It loads no Envoy type, so `validate` stays quick.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { pathToFileURL } from "node:url";
import type { Registry } from "@bufbuild/protobuf";
import { isCrd, readCrd } from "../../schemas/admission/crd.js";
import { isError } from "../../schemas/diagnostic.js";
import { originOf } from "../../schemas/origin.js";
import { checkHooks } from "../../translators/resolve/check-hooks.js";
import type { AnyPlugin } from "../../translators/sdk/policy-plugin.js";
import { readManifests } from "../manifests/read-manifests.js";
import { messageOf, UserError } from "../runtime/errors.js";
import type { ExtensionFlags } from "./flags.js";
import { placeOf, printable, sentenceOf } from "./print-diagnostics.js";

/** The further kinds of one run of a command. */
export interface Extensions {
  plugins: AnyPlugin[];
  crds: object[];
  /** The modules' `registry` exports. */
  registries: Registry[];
}

/** Throws a UserError for a module or a CRD that cannot be used. */
export async function loadExtensions({ plugin: modules = [], crd: paths = [] }: ExtensionFlags): Promise<Extensions> {
  const extensions: Extensions = { plugins: [], crds: [], registries: [] };
  for (const path of paths) extensions.crds.push(...(await readCrds(path)));
  for (const name of modules) {
    try {
      const exports = await import(urlOf(name));
      extensions.plugins.push(...pluginsIn(exports.default));
      checkHooks(extensions.plugins);
      extensions.registries.push(...registriesIn(exports.registry));
    } catch (error) {
      throw pluginError(name, error);
    }
  }
  return extensions;
}

/** One line that blames a plugin, whatever it threw. */
export function pluginError(name: string, error: unknown): UserError {
  const cause = error instanceof UserError ? error.message : `it failed with: ${messageOf(error).split("\n")[0]}`;
  return new UserError(printable(`--plugin ${name}: ${cause}`));
}

function urlOf(name: string): string {
  if (statSync(name, { throwIfNoEntry: false })?.isFile()) return pathToFileURL(name).href;
  if (name.startsWith(".") || isAbsolute(name)) throw new UserError("there is no such file; give a JavaScript module");
  // Node resolves an import only from the file that has it, and `require.resolve` misses a package that is only for
  // `import`. Code that is given with `--eval` counts as a file of the working folder.
  const code = "process.stdout.write(import.meta.resolve(process.argv[1]))";
  const found = spawnSync(process.execPath, ["--input-type=module", "--eval", code, "--", name], { encoding: "utf8" });
  if (found.status === 0) return found.stdout;
  throw new UserError(
    "the working folder has no such file, and no package that exports it; check the name, or install it",
  );
}

function pluginsIn(exported: unknown): AnyPlugin[] {
  const plugins = [exported ?? []].flat();
  if (plugins.length === 0)
    throw new UserError("it exports no plugin; make one, or a list of them, its default export");
  for (const [index, plugin] of plugins.entries()) {
    const flaw = flawOf(plugin);
    const subject = Array.isArray(exported) ? `item ${index} of its default export` : "its default export";
    if (flaw) throw new UserError(`${subject} is not a plugin; ${flaw}`);
  }
  return plugins as AnyPlugin[];
}

function flawOf(given: unknown): string | undefined {
  if (!isGroupKind(given)) return "give an object with a group and a kind";
  const plugin = given as Partial<AnyPlugin>;
  if (typeof plugin.resolve !== "function") return "give it the function resolve";
  const isKindList = (list: unknown = []) => Array.isArray(list) && list.every(isGroupKind);
  const field = (["reads", "attachesTo"] as const).find((name) => !isKindList(plugin[name]));
  return field && `make ${field} a list of objects with a group and a kind`;
}

function isGroupKind(value: unknown): boolean {
  const { group, kind } = Object(value);
  return typeof group === "string" && typeof kind === "string" && kind !== "";
}

function registriesIn(exported: unknown): Registry[] {
  if (exported === undefined) return [];
  if (Object(exported).kind === "registry") return [exported as Registry];
  throw new UserError("its export registry is not one; make it with createRegistry of @bufbuild/protobuf");
}

/** Other objects are passed over, since release bundles mix CRDs with them. */
async function readCrds(path: string): Promise<object[]> {
  const { files } = await readManifests([path]);
  const crds = files.flatMap(({ objects }) => objects).filter(isCrd);
  const flaws = crds.flatMap((crd) => {
    const origin = originOf(crd);
    return readCrd(crd).problems.map((problem) => ({
      ...problem,
      file: origin?.file,
      ...origin?.locate(problem.field),
    }));
  });
  const flaw = [...files.flatMap(({ diagnostics }) => diagnostics), ...flaws].find(isError);
  if (flaw) throw new UserError(printable(`--crd: ${placeOf(flaw)}: ${sentenceOf(flaw)}`));
  if (crds.length === 0)
    throw new UserError(`--crd: ${path} holds no CustomResourceDefinition; give a file or folder that does`);
  return crds;
}
