import { isError, type Problem } from "../../../schemas/diagnostic.js";
import { type GatewayClass, Kinds } from "../../../schemas/kinds.js";
import { Code } from "../../sdk/codes.js";
import { type Condition, condition, faultCondition, type Objection, objectionOf } from "../../sdk/conditions.js";
import type { ResolvedOptions } from "../../sdk/options.js";
import type { Reach } from "../address/addresses.js";
import { supportedFeatures } from "./features.js";
import type { GatewayModel } from "./resolve-gateways.js";
import { type GatewayListener, isServing } from "./resolve-listener.js";
import { tlsConditions } from "./tls-status.js";

export function gatewayStatus(
  gateway: GatewayModel,
  reach: Reach,
  generation: number | undefined,
  attachedRoutes: (listener: GatewayListener) => number,
): object {
  const { listeners, problems, refusal } = gateway;
  const invalid = listeners.flatMap(({ refusal, conflict }) => (refusal ?? conflict)?.problems ?? []);
  const warnings = [...problems, ...reach.problems].filter((problem) => !isError(problem));
  const accepted = condition("Accepted", generation, refusal ?? objectionOf("ListenersNotValid", invalid), warnings);
  const isUsable = !refusal && listeners.some((listener) => !listener.refusal && !listener.conflict);
  const errors = [...problems, ...listeners.flatMap(({ problems }) => problems)].filter(isError);
  return {
    ...(reach.addresses && { addresses: reach.addresses }),
    conditions: [
      isUsable ? { ...accepted, status: "True" } : accepted,
      condition("Programmed", generation, listeners.some(isServing) ? reach.objection : objectionOf("Invalid", errors)),
      ...tlsConditions(gateway, generation),
    ],
    listeners: listeners.map((listener) => ({
      name: listener.name,
      supportedKinds: listener.takesHttpRoutes ? [Kinds.HTTPRoute] : [],
      attachedRoutes: attachedRoutes(listener),
      conditions: listenerConditions(listener, reach.unbound?.[listener.port], generation),
    })),
  };
}

export function refusedGatewayStatus(
  problems: readonly Problem[],
  generation: number | undefined,
  addresses: Reach["addresses"],
): object {
  const objection = objectionOf("Invalid", problems.filter(isError));
  const conditions = ["Accepted", "Programmed"].map((type) => condition(type, generation, objection));
  // Without the empty list, the listeners of an earlier status would still show as programmed.
  return { ...(addresses && { addresses }), conditions, listeners: [] };
}

/** The class's Gateways are served all the same. Gateway API advises that a change to a class should spare them. */
export function gatewayClassWarnings({ spec }: GatewayClass): Problem[] {
  if (!spec.parametersRef) return [];
  const message = "this controller takes no parameters, so the class is not accepted; remove the reference";
  return [{ severity: "warning", code: Code.IgnoredField, field: "spec.parametersRef", message }];
}

export function gatewayClassStatus(gatewayClass: GatewayClass, options: ResolvedOptions): object {
  const objection = objectionOf("InvalidParameters", gatewayClassWarnings(gatewayClass));
  return {
    conditions: [condition("Accepted", gatewayClass.metadata.generation, objection)],
    supportedFeatures: supportedFeatures(options),
  };
}

function listenerConditions(
  listener: GatewayListener,
  unbound: Objection | undefined,
  generation: number | undefined,
): Condition[] {
  const { problems, refusal, conflict, unresolved, overlap } = listener;
  const errors = problems.filter(isError);
  const invalid = { reason: "Invalid", problems: errors.length > 0 ? errors : (refusal?.problems ?? []) };
  const notProgrammed = isServing(listener) ? unbound : invalid;
  const warnings = problems.filter(({ code }) => code === Code.IgnoredField);
  return [
    condition("Accepted", generation, refusal ?? conflict, warnings),
    conflict
      ? faultCondition("Conflicted", generation, conflict)
      : condition("Conflicted", generation, { reason: "NoConflicts", problems: [] }),
    condition("Programmed", generation, notProgrammed),
    condition("ResolvedRefs", generation, unresolved),
    ...(overlap ? [faultCondition("OverlappingTLSConfig", generation, overlap)] : []),
  ];
}
