import { createAdmission, idIn, type Verdict } from "../../schemas/admission/admit.js";
import { AdmissionCode } from "../../schemas/admission/codes.js";
import { isError, type Problem } from "../../schemas/diagnostic.js";
import { qualifiedName, type Resource } from "../../schemas/resource.js";
import { type CheckOptions, createChecker, partialScope } from "../../translators/check.js";
import { resolveOptions } from "../../translators/options.js";
import { Code } from "../../translators/sdk/codes.js";
import { addAdvice } from "./advice.js";
import { overlaysOf } from "./overlays.js";
import { producedSecrets } from "./produced-secrets.js";

/** What a repository lacks may well be in the cluster. */
const ABSENT: readonly string[] = [Code.ReferenceNotFound, Code.SecretNotFound];

/** An object of the input, with the problems found in it so far. */
export interface Judged {
  file: string;
  verdict: Verdict;
  problems: Problem[];
}

/** Adds to each object's problems what translation would refuse. `hasCrds` says that definitions were supplied. */
export function checkBeyondAdmission(all: readonly Judged[], hasCrds: boolean, options: CheckOptions): void {
  const bundled = createAdmission({ kgateway: "any" });
  const readable = all.flatMap(({ file, verdict, problems }) => {
    if (verdict.outcome === "refused" || isUnreadSecret(verdict)) return [];
    const mayDiffer = hasCrds && verdict.outcome === "admitted";
    const object = mayDiffer ? readAsBundled(verdict.object, bundled.admit(verdict.object), problems) : verdict.object;
    return object ? { file, object, problems } : [];
  });
  const objects = readable.map(({ object }) => object);
  const unread = all.flatMap(({ verdict }) => (isUnreadSecret(verdict) ? qualifiedName(idIn(verdict)) : []));
  const present = [...producedSecrets(objects), ...unread];
  const stubSecrets = options.stubSecrets === true || [...present, ...(options.stubSecrets || [])];
  const refused = all.flatMap(({ verdict }) =>
    verdict.outcome === "refused" && !isUnreadSecret(verdict) ? verdict.id : [],
  );
  const whole = partialScope(objects, refused, resolveOptions({ ...options, stubSecrets }));
  for (const { members, scope } of overlaysOf(readable, whole)) {
    const check = createChecker(scope, options.plugins);
    for (const { object, problems } of members) for (const problem of check(object)) problems.push(soften(problem));
  }
  addAdvice(readable, whole, options.plugins);
}

/** A CRD that replaces a bundled one can admit what translation, which is written for the latter, cannot read. */
function readAsBundled(object: Resource, verdict: Verdict, problems: Problem[]): Resource | undefined {
  if (verdict.outcome !== "refused") return verdict.object;
  // The supplied CRD vouches for a kind that only resembles one of ours.
  if (verdict.problems.some(({ code }) => code === AdmissionCode.UnknownKind)) return undefined;
  for (const { code, field, message } of verdict.problems) {
    problems.push(
      code === AdmissionCode.UnknownField
        ? {
            severity: "warning",
            code: Code.IgnoredField,
            field,
            message: "is in the supplied CRD, but we do not read it",
          }
        : {
            severity: "error",
            code: Code.Unsupported,
            field,
            message: `fits the supplied CRD, but not ours: ${message}`,
          },
    );
  }
  return problems.some(isError) ? undefined : object;
}

/** It is encrypted, or has errors of its own. Either way, a reference to it must not claim that it is absent. */
function isUnreadSecret(verdict: Verdict): boolean {
  if (verdict.outcome === "admitted") return false;
  const { apiVersion, kind } = idIn(verdict);
  return apiVersion === "v1" && kind === "Secret";
}

function soften(problem: Problem): Problem {
  return ABSENT.includes(problem.code) ? { ...problem, severity: "warning" } : problem;
}
