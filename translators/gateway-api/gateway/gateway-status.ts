import { isError, type Problem } from "../../../schemas/diagnostic.js";
import { type GatewayClass, Kinds } from "../../../schemas/kinds.js";
import { Code } from "../../sdk/codes.js";
import { type Condition, condition, faultCondition, objectTo } from "../../sdk/conditions.js";
import type { GatewayModel } from "./resolve-gateways.js";
import { type GatewayListener, isServing } from "./resolve-listener.js";
import { tlsConditions } from "./tls-status.js";

export function gatewayStatus(
  gateway: GatewayModel,
  generation: number | undefined,
  attachedRoutes: (listener: GatewayListener) => number,
): object {
  const { listeners, warnings } = gateway;
  const invalid = listeners.flatMap(({ refusal, conflict }) => (refusal ?? conflict)?.problems ?? []);
  const accepted = condition("Accepted", generation, objectTo("ListenersNotValid", invalid), warnings);
  const errors = listeners.flatMap(({ problems }) => problems.filter(isError));
  return {
    conditions: [
      listeners.some(({ refusal, conflict }) => !refusal && !conflict) ? { ...accepted, status: "True" } : accepted,
      condition("Programmed", generation, listeners.some(isServing) ? undefined : objectTo("Invalid", errors)),
      ...tlsConditions(gateway, generation),
    ],
    listeners: listeners.map((listener) => ({
      name: listener.name,
      supportedKinds: listener.takesHttpRoutes ? [Kinds.HTTPRoute] : [],
      attachedRoutes: attachedRoutes(listener),
      conditions: listenerConditions(listener, generation),
    })),
  };
}

export function refusedGatewayStatus(problems: readonly Problem[], generation: number | undefined): object {
  const objection = objectTo("Invalid", problems.filter(isError));
  const conditions = ["Accepted", "Programmed"].map((type) => condition(type, generation, objection));
  // Without the empty list, the listeners of an earlier status would still show as programmed.
  return { conditions, listeners: [] };
}

export function gatewayClassWarnings({ spec }: GatewayClass): Problem[] {
  if (!spec.parametersRef) return [];
  const message = "this is not supported, and has no effect";
  return [{ severity: "warning", code: Code.IgnoredField, field: "spec.parametersRef", message }];
}

export function gatewayClassStatus(gatewayClass: GatewayClass): object {
  const { generation } = gatewayClass.metadata;
  return { conditions: [condition("Accepted", generation, undefined, gatewayClassWarnings(gatewayClass))] };
}

function listenerConditions(listener: GatewayListener, generation: number | undefined): Condition[] {
  const { problems, refusal, conflict, unresolved, overlap } = listener;
  const notProgrammed = isServing(listener) ? undefined : objectTo("Invalid", problems.filter(isError));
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
