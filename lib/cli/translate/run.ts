import { once } from "node:events";
import { createRegistry, type Registry } from "@bufbuild/protobuf";
import { type Diagnostic, isError } from "../../../schemas/diagnostic.js";
import { BootstrapSchema } from "../../../schemas/generated/proto/envoy/config/bootstrap/v3/bootstrap_pb.js";
import { Kinds } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import { registry } from "../../../translators/envoy/registry.js";
import { staticBootstrap } from "../../../translators/output/bootstrap.js";
import type { EnvoyLimits } from "../../../translators/output/overload.js";
import { ProtoJson } from "../../../translators/output/proto-json.js";
import { chooseSections, type OutputSection, SECTIONS } from "../../../translators/output/sections.js";
import { documentOf, type Format, print } from "../../../translators/output/serialize.js";
import { translate } from "../../../translators/translate.js";
import type { Translation } from "../../../translators/translation.js";
import { ManifestCode } from "../../manifests/codes.js";
import type { Manifests } from "../../manifests/parse-manifests.js";
import { fromFlags, UserError } from "../../runtime/errors.js";
import { ExitCode } from "../exit-code.js";
import { type Extensions, loadExtensions } from "../extensions.js";
import type { TranslationFlags, VariableFlags } from "../flags.js";
import { printable, printDiagnostics, sentenceOf } from "../print-diagnostics.js";
import { withProgress } from "../progress.js";
import { readTree } from "../read-tree.js";
import { type CommandOptions, translationOptions } from "../translation-options.js";

export interface TranslateFlags extends TranslationFlags, VariableFlags, EnvoyLimits {
  output: Format;
  /** Each is a list with commas. */
  only?: string[];
  stubSecrets?: boolean;
  stubServices?: boolean;
  showSecrets?: boolean;
  bootstrap?: boolean;
}

export async function runTranslate(paths: string[], flags: TranslateFlags): Promise<void> {
  const only = flags.only && sectionsIn(flags.only);
  const extensions = await loadExtensions(flags);
  const output = { ...flags, only, registry: outputRegistry(extensions) };
  const { stubSecrets, stubServices } = flags;
  const options = translationOptions(flags, extensions, { stubSecrets, stubServices });
  const { translation, diagnostics } = await translateTree(paths, flags, options);
  printDiagnostics(diagnostics, process.stderr);
  checkGatewaysExist(options.gateways, translation);
  const isEmpty = translation.statuses.length === 0 && diagnostics.length === 0;
  if (isEmpty)
    process.stderr.write("error: found nothing to translate; give Backends, pools, Gateways or HTTPRoutes\n");
  if (isEmpty || diagnostics.some(isError)) process.exitCode = ExitCode.BadInput;
  const document = flags.bootstrap ? bootstrapOf(translation, output) : documentOf(translation, output);
  for (const piece of print(document, flags.output)) {
    if (!process.stdout.write(piece)) await once(process.stdout, "drain");
  }
}

/**
 * Files that translate as they are written keep doing so where their kustomizations would make them fail, as when two
 * overlays of one base would each take the same port.
 */
async function translateTree(paths: readonly string[], flags: TranslateFlags, options: CommandOptions) {
  function attempt({ objects, diagnostics: ofText }: Manifests) {
    const translation = withProgress("Translating", objects.length, process.stderr, () => translate(objects, options));
    const diagnostics = [...ofText, ...translation.diagnostics];
    const missing = missingGateway(options.gateways, translation);
    const fault = missing ? `there is no Gateway ${missing}` : diagnostics.filter(isError).map(sentenceOf)[0];
    return { translation, diagnostics, fault };
  }
  const { written, ...tree } = await readTree(paths, flags, options);
  const rendered = attempt(tree);
  const plain = rendered.fault && written && !flags.var ? attempt(written) : undefined;
  if (!plain || plain.fault) return rendered;
  const message = `the files are translated as written, since with their namespaces and variables applied, ${rendered.fault}`;
  const notice: Diagnostic = { severity: "warning", code: ManifestCode.NotRendered, field: "", message };
  return { ...plain, diagnostics: [notice, ...plain.diagnostics] };
}

function sectionsIn(lists: readonly string[]): OutputSection[] {
  const names = lists.flatMap((list) => list.split(/[\s,]+/)).filter(Boolean);
  return fromFlags(() => chooseSections(SECTIONS, names));
}

function missingGateway(wanted: readonly string[], { statuses }: Translation): string | undefined {
  const found = statuses.filter(({ kind }) => kind === Kinds.Gateway.kind).map(qualifiedName);
  return wanted.find((name) => !found.includes(name));
}

export function checkGatewaysExist(wanted: readonly string[], translation: Translation): void {
  const missing = missingGateway(wanted, translation);
  if (missing) throw new UserError(`the Gateway ${missing} is not in the input; check --gateway and the paths`);
}

/** Our types win, as they mark which fields are secret. To look up a type that no registry has is an error. */
function outputRegistry({ registries }: Extensions): Registry {
  const known = createRegistry(...registries, registry);
  return {
    ...known,
    getMessage(name) {
      const schema = known.getMessage(name);
      if (schema) return schema;
      const cure =
        "export a `registry` that holds it from the plugin's module, or write that config with `typedStruct`";
      throw new UserError(printable(`a plugin packs the type ${name}, which our bindings lack; ${cure}`));
    },
  };
}

function bootstrapOf(translation: Translation, flags: TranslateFlags & { registry: Registry }): object {
  const converter = new ProtoJson(flags);
  const json = converter.of(
    BootstrapSchema,
    fromFlags(() => staticBootstrap(translation, flags)),
  );
  if (!converter.hasRedacted) return json as object;
  throw new UserError("this bootstrap holds secrets, and would not work without them; add --show-secrets");
}
