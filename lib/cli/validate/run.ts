import { DNS_LABEL } from "../../../schemas/admission/names.js";
import type { Diagnostic } from "../../../schemas/diagnostic.js";
import { foreignKindsIn } from "../../../translators/gateway-api/review/route-references.js";
import { resolveOptions } from "../../../translators/options.js";
import { ManifestCode } from "../../manifests/codes.js";
import { kindsOf } from "../../manifests/load-manifests.js";
import { readRendered } from "../../manifests/rendering/read-rendered.js";
import { variablesFrom } from "../../manifests/rendering/render.js";
import { fromFlags, UserError } from "../../runtime/errors.js";
import { EVERY_WARNING, unknownCodeIn } from "../../validate/failing.js";
import { validateEntries } from "../../validate/validate.js";
import { ExitCode } from "../exit-code.js";
import { loadExtensions } from "../extensions.js";
import type { ExtensionFlags, VariableFlags } from "../flags.js";
import { withProgress } from "../progress.js";
import { variablesOf } from "../read-tree.js";
import { github } from "./formats/github.js";
import { json } from "./formats/json.js";
import { junit } from "./formats/junit.js";
import { sarif } from "./formats/sarif.js";
import { text } from "./formats/text.js";

const FORMATS = { text, json, junit, sarif, github };

export interface ValidateFlags extends ExtensionFlags, VariableFlags {
  output: keyof typeof FORMATS;
  namespace?: string;
  exclude?: string[];
  ignore?: string[];
  failOn?: string[];
  gateway?: string[];
  admissionOnly?: boolean;
  strict?: boolean;
}

const NOTHING_CHECKED: Diagnostic = {
  severity: "error",
  code: ManifestCode.NothingChecked,
  field: "",
  message: "the input holds no object of a kind that we know; check the paths, or add kinds with --crd",
};

/** Runs `validate`, and sets the exit code. */
export async function runValidate(paths: string[], flags: ValidateFlags): Promise<void> {
  const { kgateway, ignorePolicies, namespace, exclude, admissionOnly, strict, gateway: gateways } = flags;
  if (namespace !== undefined && !DNS_LABEL.test(namespace)) {
    throw new UserError(`the namespace "${namespace}" must be ${DNS_LABEL.description}`);
  }
  fromFlags(() => resolveOptions({ gateways }));
  const { crds, plugins } = await loadExtensions(flags);
  const codesOf = (flag: string, lists: readonly string[] = [], alsoKnown: readonly string[] = []) => {
    const codes = lists.flatMap((list) => list.split(","));
    // A plugin may report any code.
    const slip = plugins.length === 0 && unknownCodeIn(codes, alsoKnown);
    if (slip) throw new UserError(`${flag}: ${slip}`);
    return codes;
  };
  const warnings = {
    strict,
    ignore: codesOf("--ignore", flags.ignore),
    failOn: codesOf("--fail-on", flags.failOn, [EVERY_WARNING]),
  };
  const kindsNamedBy = admissionOnly ? undefined : foreignKindsIn;

  const variables = variablesFrom(variablesOf(flags));
  const reading = { exclude, crds, kinds: kindsOf(plugins), kindsNamedBy, namespace, variables };
  const { entries, skipped, makers, diagnostics } = await readRendered(paths, reading);
  const options = { crds, plugins, kgateway, ignorePolicies, namespace, admissionOnly, gateways, ...warnings };
  const report = withProgress("Checking", entries.length, process.stderr, () =>
    validateEntries(entries, options, makers),
  );
  if (report.summary.valid + report.summary.invalid === 0) diagnostics.push(NOTHING_CHECKED);
  // Set first, as a reader that closes the pipe ends the process during the write.
  process.exitCode = report.ok ? ExitCode.Fine : ExitCode.BadInput;
  FORMATS[flags.output]({ ...report, skippedFiles: skipped, diagnostics }, process.stdout);
}
