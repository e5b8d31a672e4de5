import { isObject, valueAt } from "../../schemas/admission/json.js";
import { isError, type Problem } from "../../schemas/diagnostic.js";
import { type HTTPRoute, Kinds } from "../../schemas/kinds.js";
import { qualifiedName } from "../../schemas/resource.js";
import type { GatewayModel } from "../gateway-api/gateway/resolve-gateways.js";
import type { GatewayListener } from "../gateway-api/gateway/resolve-listener.js";
import type { Match, Rule } from "../gateway-api/route/model.js";
import type { RankedRoutes } from "../gateway-api/route/precedence.js";
import type { RouteModel } from "../gateway-api/route/resolve-route.js";
import type { Entry } from "../incremental/entry.js";
import type { TranslateOptions } from "../incremental/setup.js";
import type { BackendId } from "../resolve/scope.js";
import { createGraphs } from "../translate.js";
import type { Translation } from "../translation.js";
import type { Place, RuleRef } from "./explanation.js";

/** A translation, with the models that it was emitted from. */
export interface Inspection {
  translation: Translation;
  graphs: ReturnType<typeof createGraphs>;
  /** Both lists are in order of namespace and name. */
  gateways: GatewayModel[];
  routes: InspectedRoute[];
}

export interface InspectedRoute {
  entry: Entry<HTTPRoute>;
  /** Absent if admission has refused the route. */
  model?: RouteModel;
  ranked: RankedRoutes[];
  errors: Problem[];
}

/** One match of a rule. */
export interface RuleMatch {
  route: InspectedRoute;
  rule: Rule;
  ruleIndex: number;
  match: Match;
}

/** A repository seldom holds its Secrets, or the Services that Helm makes. `serve` picks for pools in the same way. */
const FOR_A_REPOSITORY: TranslateOptions = { stubSecrets: true, stubServices: true, hostPickers: "unserved" };

/** Throws a RangeError for a bad option. */
export function inspect(objects: Iterable<unknown>, options: TranslateOptions): Inspection {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  // No port table is at hand, and a Gateway's own port is the one in a URL.
  const graphs = createGraphs({ ...FOR_A_REPOSITORY, ...Object.fromEntries(given), servicePerGateway: undefined });
  const translation = graphs.translator.translate(objects);
  const { store } = graphs.backends;
  const names = store.slots(Kinds.Gateway).map(({ value }) => qualifiedName(value.id));
  const missing = options.gateways?.find((name) => !names.includes(name));
  if (missing) throw new RangeError(`the Gateway ${missing} is not in the input; check its name and the paths`);
  return {
    translation,
    graphs,
    gateways: names.flatMap((name) => graphs.gateways.find(name) ?? []),
    routes: store.slots(Kinds.HTTPRoute).map((slot) => {
      const { model, emitted } = graphs.routes.nodeOf(slot);
      const { ranked, failures } = emitted.value;
      const errors = [...slot.value.problems, ...(model.value?.problems ?? []), ...failures].filter(isError);
      return { entry: slot.value, model: model.value, ranked, errors };
    }),
  };
}

/** Those that admission has refused, among the Gateways that the options ask for. */
export function refusedGateways({ graphs }: Inspection): Entry[] {
  const { store } = graphs.backends;
  const isWanted = ({ id }: Entry) =>
    store.options.gateways.length === 0 || store.options.gateways.includes(qualifiedName(id));
  return store.slots(Kinds.Gateway).flatMap(({ value }) => (!value.object && isWanted(value) ? value : []));
}

/** A route's sound matches. The `position` of its `RankedRoutes` is an index into this list. */
export function matchesOf(route: InspectedRoute): RuleMatch[] {
  const rules = route.model?.rules ?? [];
  return rules.flatMap((rule, ruleIndex) => rule.matches.map(({ match }) => ({ route, rule, ruleIndex, match })));
}

export function rankedOn({ ranked }: InspectedRoute, { id }: GatewayListener): RankedRoutes[] {
  return ranked.filter(({ listenerId }) => listenerId === id);
}

export function entryOf({ graphs }: Inspection, id: BackendId): Entry | undefined {
  return graphs.backends.store.slot(id, id.namespace, id.name)?.value;
}

export function placeOf(entry: Entry | undefined, field?: string): Place {
  const origin = entry?.origin;
  return origin ? { file: origin.file, line: field ? origin.locate(field).line : origin.line } : {};
}

export function ruleRef({ entry }: InspectedRoute, rule?: number): RuleRef {
  const { namespace, name } = entry.id;
  if (rule === undefined) return { namespace, name, ...placeOf(entry) };
  const ruleName = entry.object?.spec.rules[rule]?.name;
  return { namespace, name, rule, ruleName, ...placeOf(entry, `spec.rules[${rule}]`) };
}

/** The first error at or below a field of a route. */
export function errorAt({ errors }: InspectedRoute, field: string): Problem | undefined {
  return errors.find((error) => `${error.field}.`.startsWith(`${field}.`));
}

/** Why a backend or a policy cannot be used, if that is so. */
export function faultOf(inspection: Inspection, id: BackendId): string | undefined {
  const node = inspection.graphs.backends.find(id);
  if (!node) return "it does not exist";
  const problem = entryOf(inspection, id)?.problems.find(isError) ?? node.fault.value;
  return problem && describeProblem(problem);
}

export function describeProblem({ field, message }: Pick<Problem, "field" | "message">): string {
  return field ? `${field}: ${message}` : message;
}

/** What a policy sets, apart from its targets. */
export function fieldsOf(entry: Entry | undefined): string[] {
  const spec = valueAt(entry?.input, "spec");
  return Object.keys(isObject(spec) ? spec : {})
    .filter((field) => !/^target(?:Refs?|Selectors)$/.test(field))
    .map((field) => (valueAt(spec, field, "disable") ? `${field}.disable` : field))
    .sort();
}

/** Whether a header or a query parameter that a route matches has the name of a credential. Its value is never shown. */
export function mayBeSecret(name: string): boolean {
  return /auth|key|token|secret|passw|cookie|credential|signature|session|jwt/i.test(name);
}
