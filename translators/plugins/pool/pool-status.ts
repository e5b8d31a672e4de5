import { Kinds } from "../../../schemas/kinds.js";
import { Code, type Condition, condition, type Outcome, objectionOf, type Problem } from "../../sdk/index.js";
import { PICKER_FIELDS } from "./pool-spec.js";

/** The API server refuses a status with more. */
const MAX_PARENTS = 32;

export function v1PoolStatus(outcome: Outcome): object {
  const { controllerName } = outcome;
  return { parents: parentsOf(outcome, "NotSupportedByParent").map((parent) => ({ ...parent, controllerName })) };
}

export function alphaPoolStatus(outcome: Outcome): object {
  const { id, errors, warnings, generation } = outcome;
  if (!id.apiVersion.endsWith("/v1alpha1")) return { parent: parentsOf(outcome, "NotSupportedByGateway") };
  const reason = errors.every(isAboutPicker) ? "EndpointPickerNotHealthy" : "Invalid";
  return { conditions: [condition("Ready", generation, objectionOf(reason, errors), warnings)] };
}

export function modelStatus({ errors, warnings, generation }: Outcome): { conditions: Condition[] } {
  return { conditions: [condition("Accepted", generation, objectionOf(modelReason(errors), errors), warnings)] };
}

function modelReason(errors: readonly Problem[]): string {
  if (errors.some(({ code }) => code === Code.ModelNameInUse)) return "ModelNameInUse";
  return errors.every(({ code }) => code === Code.ReferenceNotFound) ? "Pending" : "Invalid";
}

function parentsOf({ gateways, errors, warnings, generation }: Outcome, refusal: string) {
  const others = errors.filter((error) => !isAboutPicker(error));
  const conditions = [
    condition("Accepted", generation, objectionOf(refusal, others), warnings),
    condition("ResolvedRefs", generation, objectionOf("InvalidExtensionRef", errors.filter(isAboutPicker))),
  ];
  const { group, kind } = Kinds.Gateway;
  return gateways
    .slice(0, MAX_PARENTS)
    .map(({ namespace, name }) => ({ parentRef: { group, kind, namespace, name }, conditions }));
}

function isAboutPicker({ field }: Problem): boolean {
  return Object.values(PICKER_FIELDS).some((prefix) => field.startsWith(prefix));
}
