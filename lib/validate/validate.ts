import { createAdmission, type Verdict } from "../../schemas/admission/admit.js";
import { AdmissionCode } from "../../schemas/admission/codes.js";
import { isCrd, readCrd } from "../../schemas/admission/crd.js";
import { type Diagnostic, isError, type Problem } from "../../schemas/diagnostic.js";
import { originOf } from "../../schemas/origin.js";
import { groupOf, idOf, type ResourceId } from "../../schemas/resource.js";
import type { CheckOptions } from "../../translators/check.js";
import { ManifestCode } from "../manifests/codes.js";
import { type ParseOptions, parseEntries } from "../manifests/parse-manifests.js";
import { checkBeyondAdmission } from "./beyond-admission.js";
import type { ResourceReport, ValidationReport } from "./report.js";

/** Also takes the options and plugins of `translate`, since they bear on what it refuses. */
export interface ValidateOptions extends CheckOptions, ParseOptions {
  /** CustomResourceDefinitions that add kinds or replace bundled ones. Any in the input count too, but these win. */
  crds?: readonly unknown[];
  /** Reports only what the API server would, and not what translation would refuse. */
  admissionOnly?: boolean;
  /** Makes an object with a warning invalid. */
  strict?: boolean;
  /** Codes of warnings to leave out. An error is never left out. */
  ignore?: readonly string[];
}

/** An object with the warnings about its text, or only the error of a document that could not be read. */
interface Input {
  object?: unknown;
  diagnostics: readonly Diagnostic[];
}

/**
 * Checks YAML or JSON text, or objects, as the API server would, and then for all that `translate` would refuse.
 * A reference to something that is not in the input is a warning. Bad input never throws, but a bad option does, with a
 * RangeError.
 */
export function validate(input: string | readonly unknown[], options: ValidateOptions = {}): ValidationReport {
  if (typeof input === "string") return validateEntries(parseEntries(input, options.file), options);
  return validateEntries(
    input.map((object) => ({ object: object ?? null, diagnostics: [] })),
    options,
  );
}

export function validateEntries(entries: readonly Input[], options: ValidateOptions): ValidationReport {
  const { crds: given = [], admissionOnly, strict, ignore, file: _, ...checkOptions } = options;
  for (const crd of given) demandUsable(crd);
  const crds = [...entries.map(({ object }) => object).filter(isCrd), ...given];
  const admission = createAdmission({ crds, namespace: options.namespace });
  const verdicts = entries.map(({ object }) =>
    object === undefined ? undefined : judgeCrd(object, admission.admit(object)),
  );
  const further = admissionOnly ? [] : checkBeyondAdmission(verdicts, crds.length > 0, checkOptions);

  const summary = { valid: 0, invalid: 0, skipped: 0 };
  const resources = entries.map((entry, index) => reportOn(entry, verdicts[index], further[index] ?? [], options));
  for (const { status } of resources) summary[status]++;
  return { ok: summary.invalid === 0 && summary.valid > 0, summary, resources };
}

function demandUsable(crd: unknown): void {
  const [problem] = readCrd(crd).problems;
  if (problem) throw new RangeError(`a CRD cannot be used: ${problem.field}: ${problem.message}`);
}

/** A CRD is not checked in full, so it counts as skipped, unless we cannot use it. */
function judgeCrd(object: unknown, verdict: Verdict): Verdict {
  if (verdict.outcome === "refused" || !isCrd(object)) return verdict;
  const { problems } = readCrd(object);
  return problems.length > 0 ? { outcome: "refused", id: idOf(verdict.object), problems } : verdict;
}

const NO_ID: ResourceId = { apiVersion: "", kind: "", namespace: "", name: "" };

function reportOn(
  entry: Input,
  verdict: Verdict | undefined,
  further: Problem[],
  options: ValidateOptions,
): ResourceReport {
  const { strict = false, ignore = [], plugins = [] } = options;
  const origin = typeof entry.object === "object" && entry.object !== null ? originOf(entry.object) : undefined;
  const place = origin ?? entry.diagnostics[0];
  const id = !verdict ? NO_ID : verdict.outcome === "refused" ? verdict.id : idOf(verdict.object);
  const hasPlugin =
    !options.admissionOnly && plugins.some(({ group, kind }) => kind === id.kind && group === groupOf(id.apiVersion));
  const isSkipped = verdict?.outcome === "unknown" && !hasPlugin;

  const problems = [...(verdict?.problems ?? []), ...further];
  const diagnostics = [...(isSkipped ? [] : textDiagnostics(entry, problems)), ...problems]
    .filter((problem) => isError(problem) || !ignore.includes(problem.code))
    .map(({ severity, code, field, message, line, column }: Diagnostic) => {
      return { severity, code, field, message, ...(line === undefined ? origin?.locate(field) : { line, column }) };
    })
    .sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  const fails = strict ? diagnostics.length > 0 : diagnostics.some(isError);
  const status = fails ? "invalid" : isSkipped ? "skipped" : "valid";
  const { apiVersion, kind, namespace, name } = id;
  return { file: place?.file, line: place?.line, apiVersion, kind, namespace, name, status, diagnostics };
}

/** An account id that lacks its quotes needs only the advice to add them. */
function textDiagnostics({ diagnostics }: Input, problems: readonly Problem[]): Diagnostic[] {
  const isMistyped = (field: string) =>
    problems.some((one) => one.field === field && one.code === AdmissionCode.TypeInvalid);
  return diagnostics.filter(({ code, field }) => code !== ManifestCode.SurprisingNumber || !isMistyped(field));
}
