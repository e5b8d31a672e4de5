import type { Problem } from "../../schemas/diagnostic.js";
import type { Outcome } from "./plugin.js";

/** One of the `conditions` of a status. It has no `lastTransitionTime`, which the writer of statuses adds. */
export interface Condition {
  type: string;
  status: "True" | "False";
  reason: string;
  message: string;
  observedGeneration?: number;
}

/** The reason and the problems that make a condition false. */
export interface Objection {
  reason: string;
  problems: readonly Pick<Problem, "field" | "message">[];
}

/** The API server refuses a longer message, and counts bytes: 8,000 characters are never more than its 32,768. */
const MAX_MESSAGE_LENGTH = 8000;

/** A condition that holds, with its type as its reason and any warnings as its message, unless there is an objection. */
export function condition(
  type: string,
  generation: number | undefined,
  objection?: Objection,
  warnings: Objection["problems"] = [],
): Condition {
  return {
    type,
    status: objection ? "False" : "True",
    reason: objection?.reason ?? type,
    message: describe([...(objection?.problems ?? []), ...warnings]),
    ...(generation !== undefined && { observedGeneration: generation }),
  };
}

/** A condition that holds when something is wrong, such as `Conflicted`. */
export function faultCondition(type: string, generation: number | undefined, objection: Objection): Condition {
  return { ...condition(type, generation, objection), status: "True" };
}

/** What makes a `condition` false for `reason`, or `undefined` if there are no problems. */
export function objectionOf(reason: string, problems: Objection["problems"]): Objection | undefined {
  return problems.length > 0 ? { reason, problems } : undefined;
}

export function acceptedStatus({ generation, errors, warnings }: Outcome): { conditions: Condition[] } {
  return { conditions: [condition("Accepted", generation, objectionOf("Invalid", errors), warnings)] };
}

function describe(problems: Objection["problems"]): string {
  const lines = problems.map(({ field, message }) => (field === "" ? message : `${field}: ${message}`));
  return lines.join("; ").slice(0, MAX_MESSAGE_LENGTH);
}
