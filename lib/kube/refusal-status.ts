import { isObject } from "../../schemas/admission/json.js";
import { Kinds } from "../../schemas/kinds.js";
import { type Condition, condition } from "../../translators/sdk/conditions.js";
import type { ObjectStatus } from "../../translators/translation.js";

/** How each pool API says that there is no picker. The first type that a list of conditions has is the one. */
const REASONS = [
  { type: "ResolvedRefs", reason: "InvalidExtensionRef" },
  { type: "Ready", reason: "EndpointPickerNotHealthy" },
  { type: "Accepted", reason: "Invalid" },
];

/** The status of an owner whose objects cannot be applied, which translation has no way to know. */
export function withRefusal(owner: ObjectStatus, message: string | undefined): ObjectStatus {
  if (message === undefined) return owner;
  return { ...owner, status: (owner.kind === Kinds.Gateway.kind ? withoutService : amend)(owner.status, message) };
}

/** A Gateway that is programmed, or is waiting for its Service, says instead why that was refused. */
function withoutService(status: { conditions?: Condition[] }, message: string): object {
  const objection = { reason: "NoResources", problems: [{ field: "", message }] };
  const conditions = status.conditions?.map((each) =>
    each.type === "Programmed" && each.reason !== "Invalid"
      ? condition(each.type, each.observedGeneration, objection)
      : each,
  );
  return { ...status, conditions };
}

/** Amends the conditions of a status, and those of each entry in its lists, such as `parents`. */
function amend(status: object, message: string): object {
  const fields = Object.entries(status).map(([field, value]) => {
    if (!Array.isArray(value)) return [field, value];
    if (field === "conditions") return [field, refuse(value, message)];
    return [field, value.map((entry) => (isObject(entry) ? amend(entry, message) : entry))];
  });
  return Object.fromEntries(fields);
}

function refuse(conditions: Condition[], message: string): Condition[] {
  const chosen = REASONS.find(({ type }) => conditions.some((each) => each.type === type));
  return conditions.map((each) =>
    each.type === chosen?.type && each.status === "True"
      ? condition(each.type, each.observedGeneration, { reason: chosen.reason, problems: [{ field: "", message }] })
      : each,
  );
}
