import { createAdmission, type Verdict } from "../../schemas/admission/admit.js";
import { AdmissionCode } from "../../schemas/admission/codes.js";
import { isError, type Problem } from "../../schemas/diagnostic.js";
import { qualifiedName, type Resource } from "../../schemas/resource.js";
import { type CheckOptions, createChecker } from "../../translators/check.js";
import { Code } from "../../translators/codes.js";
import { producedSecrets } from "./produced-secrets.js";

/** What a repository lacks may well be in the cluster. */
const ABSENT: readonly string[] = [Code.ReferenceNotFound, Code.SecretNotFound];

/** For each verdict, what translation would add to it. `hasCrds` says that definitions were supplied. */
export function checkBeyondAdmission(
  verdicts: readonly (Verdict | undefined)[],
  hasCrds: boolean,
  options: CheckOptions,
): Problem[][] {
  const bundled = createAdmission();
  const readings = verdicts.map((verdict): Reading => {
    if (!verdict || verdict.outcome === "refused") return { problems: [] };
    const { object } = verdict;
    return hasCrds && verdict.outcome === "admitted"
      ? readAsBundled(object, bundled.admit(object))
      : { object, problems: [] };
  });
  const objects = readings.map(({ object }) => object).filter((object) => object !== undefined);
  const { stubSecrets = false } = options;
  const present = [
    ...producedSecrets(objects),
    ...refusedSecrets(verdicts),
    ...(stubSecrets === true ? [] : stubSecrets || []),
  ];
  const check = createChecker(objects, { ...options, stubSecrets: stubSecrets === true || present });
  return readings.map(({ object, problems }) => (object ? [...problems, ...check(object).map(soften)] : problems));
}

interface Reading {
  object?: Resource;
  problems: Problem[];
}

/** A CRD that replaces a bundled one can admit what translation, which is written for the latter, cannot read. */
function readAsBundled(object: Resource, verdict: Verdict): Reading {
  if (verdict.outcome !== "refused") return { object: verdict.object, problems: [] };
  // The supplied CRD vouches for a kind that only resembles one of ours.
  if (verdict.problems.some(({ code }) => code === AdmissionCode.UnknownKind)) return { problems: [] };
  const problems = verdict.problems.map(
    ({ code, field, message }): Problem =>
      code === AdmissionCode.UnknownField
        ? {
            severity: "warning",
            code: Code.IgnoredField,
            field,
            message: "is in the supplied CRD, but has no effect here",
          }
        : { severity: "error", code: Code.Unsupported, field, message: `for translation, this ${message}` },
  );
  return { object: problems.some(isError) ? undefined : object, problems };
}

/** Their own errors are reported, so a reference to one need not claim that it is absent. */
function refusedSecrets(verdicts: readonly (Verdict | undefined)[]): string[] {
  return verdicts.flatMap((verdict) =>
    verdict?.outcome === "refused" && verdict.id.kind === "Secret" ? qualifiedName(verdict.id) : [],
  );
}

function soften(problem: Problem): Problem {
  return ABSENT.includes(problem.code) ? { ...problem, severity: "warning" } : problem;
}
