import { admissionOfUnrendered, idIn, type Verdict } from "../../schemas/admission/admit.js";
import { AdmissionCode } from "../../schemas/admission/codes.js";
import { AGENTGATEWAY_BACKEND } from "../../schemas/admission/release-advice.js";
import type { Unrendered } from "../../schemas/admission/unrendered.js";
import { isError, type Problem } from "../../schemas/diagnostic.js";
import { qualifiedName, type Resource } from "../../schemas/resource.js";
import { type CheckOptions, checkScope, createChecker, partialScope } from "../../translators/check.js";
import { routeOwner } from "../../translators/gateway-api/review/owners.js";
import { routesNaming } from "../../translators/gateway-api/review/route-references.js";
import { resolveOptions } from "../../translators/options.js";
import type { Scope } from "../../translators/resolve/scope.js";
import { Code } from "../../translators/sdk/codes.js";
import { kindOf } from "../../translators/sdk/objects.js";
import type { Maker } from "../manifests/rendering/makers.js";
import { addAdvice } from "./advice.js";
import { overlaysOf } from "./overlays.js";
import { producedSecrets } from "./produced-secrets.js";
import { type Doubtful, RenderingDoubts } from "./rendering-doubts.js";

/** What a repository lacks may well be in the cluster. */
const ABSENT: readonly string[] = [Code.ReferenceNotFound, Code.SecretNotFound];

/** An object of the input, with the problems found in it so far. */
export interface Judged extends Omit<Doubtful, "object"> {
  verdict: Verdict;
  problems: Problem[];
  /** The fields of its references to what only rendering will make. */
  openReferences?: ReadonlySet<string>;
}

/** Adds to each object's problems what translation would refuse. `hasCrds` says that definitions were supplied. */
export function checkBeyondAdmission(
  all: readonly Judged[],
  hasCrds: boolean,
  makers: readonly Maker[],
  options: CheckOptions,
): void {
  const admitAsBundled = bundledAdmission();
  const readable = all.flatMap((judged) => {
    const { file, verdict, problems, rendering, unrendered } = judged;
    if (verdict.outcome === "refused" || isUnreadSecret(verdict)) return [];
    const mayDiffer = hasCrds && verdict.outcome === "admitted";
    const object = mayDiffer
      ? readAsBundled(verdict.object, admitAsBundled(verdict.object, unrendered), problems)
      : verdict.object;
    return object ? { file, object, problems: [] as Problem[], rendering, unrendered, judged } : [];
  });
  const objects = readable.map(({ object }) => object);
  const unread = all.flatMap(({ verdict }) => (isUnreadSecret(verdict) ? qualifiedName(idIn(verdict)) : []));
  const present = [...producedSecrets(objects), ...unread];
  const stubSecrets = options.stubSecrets === true || [...present, ...(options.stubSecrets || [])];
  const refused = all.flatMap(({ verdict }) =>
    verdict.outcome === "refused" && !isUnreadSecret(verdict) ? verdict.id : [],
  );
  const written = partialScope(objects, refused, resolveOptions({ ...options, stubSecrets }));
  const isInDoubt = makers.length > 0 || all.some(({ rendering }) => rendering);
  const doubts = isInDoubt ? new RenderingDoubts(readable, unreadable(all), makers, written) : undefined;
  const whole = { ...written, doubts };
  for (const { members, scope } of overlaysOf(readable, whole)) {
    const check = createChecker(scope, options.plugins);
    for (const { object, problems } of members) for (const problem of check(object)) problems.push(soften(problem));
  }
  addAdvice(readable, whole, options.plugins);
  const wholeScope = checkScope(whole, options.plugins);
  for (const { object, problems, judged } of readable) {
    if (judged.problems.includes(AGENTGATEWAY_BACKEND) && isLeftToOthers(object, wholeScope)) {
      judged.problems = judged.problems.filter((problem) => problem !== AGENTGATEWAY_BACKEND);
    }
    for (const problem of problems) if (!doubts?.explains(object, problem)) judged.problems.push(problem);
    judged.openReferences = doubts?.openReferences.get(object);
  }
}

/** A backend of another project needs no advice to become ours where only that project's routes use it. */
function isLeftToOthers(backend: Resource, scope: Scope): boolean {
  const routes = routesNaming({ ...kindOf(backend), ...backend.metadata }, scope);
  return routes.length > 0 ? routes.every((route) => routeOwner(route, scope) === "other") : scope.doubts !== undefined;
}

/** The names of the objects that translation cannot read, which rendering may change as it does those of others. */
function unreadable(all: readonly Judged[]): Doubtful[] {
  return all.flatMap(({ file, verdict, rendering }) => {
    if (verdict.outcome !== "refused" && !isUnreadSecret(verdict)) return [];
    const { apiVersion, kind, ...metadata } = idIn(verdict);
    return { file, rendering, object: { apiVersion, kind, metadata } };
  });
}

function bundledAdmission(): (object: Resource, unrendered: Unrendered | undefined) => Verdict {
  const unrenderedObjects = new Map<unknown, Unrendered>();
  const { admit } = admissionOfUnrendered({ kgateway: "any" }, unrenderedObjects);
  return (object, unrendered) => {
    if (unrendered) unrenderedObjects.set(object, unrendered.anew());
    return admit(object);
  };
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
