import { type Admission, idIn, type Verdict } from "../../schemas/admission/admit.js";
import { AdmissionCode } from "../../schemas/admission/codes.js";
import { isCrd, readCrd } from "../../schemas/admission/crd.js";
import { isObject, type JsonObject } from "../../schemas/admission/json.js";
import { formatPath } from "../../schemas/admission/path.js";
import { Unrendered } from "../../schemas/admission/unrendered.js";
import { type Diagnostic, isError, type Problem } from "../../schemas/diagnostic.js";
import { type Origin, originOf } from "../../schemas/origin.js";
import { groupOf, idOf, type Resource, type ResourceId } from "../../schemas/resource.js";
import type { CheckOptions } from "../../translators/check.js";
import { admissionUnder } from "../../translators/incremental/input-admission.js";
import { checkHooks } from "../../translators/resolve/check-hooks.js";
import { ManifestCode } from "../manifests/codes.js";
import { type ParseOptions, parseEntries } from "../manifests/parse-manifests.js";
import { asDecrypted, isEncryptedSecret } from "../manifests/rendering/encrypted.js";
import { chartInstalledBy, type Maker } from "../manifests/rendering/makers.js";
import { type ManifestEntry, render, usesOfLoose, variablesFrom } from "../manifests/rendering/render.js";
import { checkBeyondAdmission, type Judged } from "./beyond-admission.js";
import { EVERY_WARNING, markFailing, unknownCodeIn } from "./failing.js";
import type { ResourceReport, ValidationReport } from "./report.js";

/** Also takes the options and plugins of `translate`, since they bear on what it refuses. */
export interface ValidateOptions extends CheckOptions, ParseOptions {
  /** CustomResourceDefinitions that add kinds or replace bundled ones. Any in the input count too, but these win. */
  crds?: readonly unknown[];
  /** Reports only what the API server would, and not what translation would refuse. */
  admissionOnly?: boolean;
  /** Makes an object with a warning invalid, unless docs/diagnostics.md lists the warning's code as advice. */
  strict?: boolean;
  /** Codes of warnings that make an object invalid, with or without `strict`. `all` stands for every code, future ones too. */
  failOn?: readonly string[];
  /** Codes of warnings to leave out. An error is never left out. */
  ignore?: readonly string[];
}

/**
 * Checks YAML or JSON text, or objects, as the API server would, and then for all that `translate` would refuse.
 * A reference to something that is not in the input is a warning. Bad input never throws, but a bad option does, with a
 * RangeError.
 */
export function validate(input: string | readonly unknown[], options: ValidateOptions = {}): ValidationReport {
  const entries =
    typeof input === "string"
      ? parseEntries(input, options.file)
      : input.map((object) => ({ object: (object ?? null) as JsonObject, diagnostics: [] }));
  const renderOptions = { variables: variablesFrom(options.variables) };
  const uses = usesOfLoose(entries, renderOptions);
  return validateEntries(
    entries.flatMap((entry) => render(entry, uses, renderOptions)),
    options,
  );
}

/** `makers` stand for what the input's kustomizations and charts will add to it. */
export function validateEntries(
  rendered: readonly ManifestEntry[],
  options: ValidateOptions,
  makers: readonly Maker[] = [],
): ValidationReport {
  const { crds: given = [], admissionOnly, strict, failOn = [], ignore, file, variables, ...checkOptions } = options;
  // A plugin may report any code.
  const slip = !options.plugins?.length && unknownCodeIn(failOn, [EVERY_WARNING]);
  if (slip) throw new RangeError(`failOn: ${slip}`);
  checkHooks(options.plugins ?? []);
  for (const crd of given) demandUsable(crd);
  const entries = rendered.map(asDecrypted);
  const crds = [...entries.map(({ object }) => object).filter(isCrd), ...given];
  const unrendered = new Map<unknown, Unrendered>();
  for (const { object, rendering } of entries) {
    if (rendering?.unknown.length) unrendered.set(object, new Unrendered(rendering.unknown));
  }
  const admission = admissionUnder(crds, options, unrendered);
  const findings = entries.map((entry) => judge(entry, admission, unrendered.get(entry.object)));
  const judged = findings.filter((finding): finding is Finding & Judged => finding.verdict !== undefined);
  const charts = entries.flatMap(({ object }) => chartInstalledBy(object));
  if (!admissionOnly) checkBeyondAdmission(judged, crds.length > 0, [...makers, ...charts], checkOptions);

  const summary: ValidationReport["summary"] = { valid: 0, invalid: 0, skipped: 0 };
  const resources = findings.map((finding) => reportOn(finding, options));
  for (const { status, unrendered: fields } of resources) {
    summary[status]++;
    if (fields) summary.unrendered = (summary.unrendered ?? 0) + fields.length;
  }
  return { ok: summary.invalid === 0 && summary.valid > 0, summary, resources };
}

/** There is no verdict on a document that could not be read. */
interface Finding extends Omit<Judged, "verdict"> {
  entry: ManifestEntry;
  origin: Origin | undefined;
  verdict: Verdict | undefined;
}

function judge(entry: ManifestEntry, admission: Admission, unrendered: Unrendered | undefined): Finding {
  const { object, rendering } = entry;
  const origin = isObject(object) ? originOf(object) : undefined;
  const verdict = object === undefined ? undefined : verdictOn(object, admission, unrendered);
  return { entry, origin, file: origin?.file ?? "", verdict, problems: verdict?.problems ?? [], rendering, unrendered };
}

function verdictOn(object: unknown, admission: Admission, unrendered: Unrendered | undefined): Verdict {
  const verdict = admission.admit(object);
  if (verdict.outcome !== "refused") return isCrd(object) ? judgeCrd(verdict.object, verdict) : verdict;
  const isOfUnknownKind = unrendered !== undefined && /\$\{|ENC\[/.test(verdict.id.apiVersion + verdict.id.kind);
  if (!isEncryptedSecret(object) && !isOfUnknownKind) return verdict;
  const { apiVersion, kind, namespace, name } = verdict.id;
  return { outcome: "unknown", object: { apiVersion, kind, metadata: { namespace, name } }, problems: [] };
}

function demandUsable(crd: unknown): void {
  const [problem] = readCrd(crd).problems;
  if (problem) throw new RangeError(`a CRD cannot be used: ${problem.field}: ${problem.message}`);
}

/** A CRD is not checked in full, so it counts as skipped, unless we cannot use it. */
function judgeCrd(crd: Resource, verdict: Verdict): Verdict {
  const { problems } = readCrd(crd);
  return problems.length > 0 ? { outcome: "refused", id: idOf(crd), problems } : verdict;
}

const NO_ID: ResourceId = { apiVersion: "", kind: "", namespace: "", name: "" };

function reportOn(finding: Finding, options: ValidateOptions): ResourceReport {
  const { entry, origin, verdict } = finding;
  const problems = withRetypingAdvice(finding);
  const { file, line } = origin ?? entry.diagnostics[0] ?? {};
  const id = !verdict ? NO_ID : idIn(verdict);
  const isSkipped = verdict?.outcome === "unknown" && !hasPlugin(id, options);
  const found =
    isSkipped || entry.diagnostics.length === 0 ? problems : [...textDiagnostics(entry, problems), ...problems];
  const diagnostics = found.length === 0 ? [] : listed(found, origin, options);
  const fails = diagnostics.some((diagnostic) => isError(diagnostic) || diagnostic.fails);
  const status = fails ? "invalid" : isSkipped ? "skipped" : "valid";
  const { apiVersion, kind, namespace, name } = id;
  const report: ResourceReport = { file, line, apiVersion, kind, namespace, name, status, diagnostics };
  const unrendered = isSkipped ? [] : unrenderedFields(finding);
  return unrendered.length === 0 ? report : { ...report, unrendered };
}

function unrenderedFields({ unrendered, openReferences }: Finding): string[] {
  return [...(unrendered?.values.map(({ field }) => field) ?? []), ...(openReferences ?? [])];
}

/** The usual advice, to quote the value, would not help where Flux has dropped the quotes. */
function withRetypingAdvice({ problems, rendering }: Finding): Problem[] {
  if (!rendering?.retyped.length) return problems;
  const fields = new Set(rendering.retyped.map(formatPath));
  const cure = "; Flux drops the quotes around a variable, so put them into its value";
  return problems.map((problem) =>
    fields.has(problem.field) ? { ...problem, message: problem.message.replace(/; quote it.*/, cure) } : problem,
  );
}

function hasPlugin({ apiVersion, kind }: ResourceId, { admissionOnly, plugins = [] }: ValidateOptions): boolean {
  return !admissionOnly && plugins.some((plugin) => plugin.kind === kind && plugin.group === groupOf(apiVersion));
}

function listed(
  found: readonly Diagnostic[],
  origin: Origin | undefined,
  options: ValidateOptions,
): ResourceReport["diagnostics"] {
  return found
    .filter((problem) => isError(problem) || !options.ignore?.includes(problem.code))
    .map((problem) => markFailing(located(problem, origin), options))
    .sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
}

function located({ severity, code, field, message, line, column }: Diagnostic, origin: Origin | undefined): Diagnostic {
  return { severity, code, field, message, ...(line === undefined ? origin?.locate(field) : { line, column }) };
}

/** An account id that lacks its quotes needs only the advice to add them. */
function textDiagnostics({ diagnostics }: ManifestEntry, problems: readonly Problem[]): Diagnostic[] {
  const mistyped = new Set(problems.filter(({ code }) => code === AdmissionCode.TypeInvalid).map(({ field }) => field));
  return diagnostics.filter(({ code, field }) => code !== ManifestCode.SurprisingNumber || !mistyped.has(field));
}
