import { Kinds } from "../../schemas/kinds.js";
import { qualifiedName } from "../../schemas/resource.js";
import { ANY_HOST } from "../gateway-api/gateway/hostname.js";
import type { GatewayModel } from "../gateway-api/gateway/resolve-gateways.js";
import { isServing } from "../gateway-api/gateway/resolve-listener.js";
import type { Match, Redirect } from "../gateway-api/route/model.js";
import type { TranslateOptions } from "../incremental/setup.js";
import { policyKey } from "../resolve/policy-targets.js";
import type { BackendId } from "../resolve/scope.js";
import { Flowchart, type FlowchartNode, literal } from "./flowchart.js";
import {
  entryOf,
  faultOf,
  fieldsOf,
  type InspectedRoute,
  type Inspection,
  inspect,
  mayBeSecret,
  refusedGateways,
} from "./inspection.js";
import { levelOnRule, policiesOnBackend, policiesOnListener } from "./policies.js";
import { fallbackOf, referencesOf } from "./shares.js";

export function drawGraph(objects: Iterable<unknown>, options: TranslateOptions): string {
  const inspection = inspect(objects, options);
  const chart = new Flowchart();
  for (const gateway of inspection.gateways) drawGateway(chart, inspection, gateway);
  for (const { id } of refusedGateways(inspection))
    chart.node(nodeOf({ ...id, ...Kinds.Gateway }, "gateway", [], true));
  for (const route of inspection.routes) drawRoute(chart, inspection, route);
  return chart.toString();
}

function drawGateway(chart: Flowchart, inspection: Inspection, gateway: GatewayModel): void {
  const lines = gateway.listeners.map(({ name, protocol, port, hostname }) =>
    [`${literal(name)},`, literal(protocol), port, ...(hostname === ANY_HOST ? [] : [literal(hostname)])].join(" "),
  );
  // A listener that clashes with another Gateway's is sound where each has an address of its own.
  const isBroken = gateway.listeners.some((listener) => !isServing({ ...listener, conflict: undefined }));
  const node = chart.node(nodeOf({ ...Kinds.Gateway, ...gateway }, "gateway", lines, isBroken));
  for (const listener of gateway.listeners) {
    for (const policy of policiesOnListener(inspection, listener))
      drawPolicy(chart, inspection, policy, node, policy.level === "listener" ? literal(listener.name) : "");
  }
}

function drawRoute(chart: Flowchart, inspection: Inspection, route: InspectedRoute): void {
  const { entry, model, errors } = route;
  if (!model?.parents.length && errors.length === 0) return;
  const hostnames = entry.object?.spec.hostnames?.map(literal) ?? [];
  const isBroken = !model?.rules.length || model.invalid.length > 0 || model.parents.every(({ refusal }) => refusal);
  const node = chart.node(nodeOf({ ...entry.id, ...Kinds.HTTPRoute }, "route", hostnames, isBroken));
  for (const { gateway, ref, refusal } of model?.parents ?? []) {
    const parent = chart.node(nodeOf({ ...Kinds.Gateway, ...gateway }, "gateway", [], false));
    chart.edge(parent, refusal ? "-.-x" : "-->", node, [refusal ? "not attached" : literal(ref.sectionName ?? "")]);
  }
  for (const [ruleIndex, rule] of model?.rules.entries() ?? []) {
    if (rule.matches.length === 0) continue;
    const matches = rule.matches.map(({ match }) => describeMatch(match));
    const references = referencesOf(inspection, { route, rule, ruleIndex });
    for (const { id, weight, fault } of references) {
      const share = references.length > 1 || weight === 0 ? [`weight ${weight}`] : [];
      chart.edge(node, "-->", drawBackend(chart, inspection, id, fault), [...matches, ...share]);
    }
    for (const { backend, perMillion } of rule.mirrors) {
      const mirror = drawBackend(chart, inspection, backend, faultOf(inspection, backend));
      chart.edge(node, "-.->", mirror, [...matches, `mirror ${perMillion / 1e4}%`]);
    }
    if (rule.filters?.redirect) drawRedirect(chart, node, rule.filters.redirect, matches);
    for (const policy of rule.policies) {
      const isOnRule = levelOnRule(inspection, { route, ruleIndex }, policy) === "rule";
      drawPolicy(chart, inspection, policy, node, ...(isOnRule ? matches : []));
    }
  }
}

function drawRedirect(chart: Flowchart, route: string, redirect: Redirect, matches: string[]): void {
  const { statusCode, scheme, hostname, port, path } = redirect;
  const parts = [scheme, hostname, port, path?.replaceFullPath ?? path?.replacePrefixMatch].flatMap(
    (part) => part ?? [],
  );
  const lines = [`Redirect ${statusCode}`, ...parts.map((part) => literal(String(part)))];
  const node = chart.node({ key: `${route} ${lines}`, name: `${route} redirect`, shape: "route", lines });
  chart.edge(route, "-->", node, matches);
}

function drawBackend(chart: Flowchart, inspection: Inspection, id: BackendId, fault: string | undefined): string {
  const { providers = [] } = inspection.graphs.backends.find(id)?.output.value.emitted?.processor ?? {};
  const members = providers.map(({ api }) => [api.provider, api.model ?? []].flat().map(literal).join(", "));
  const node = chart.node(nodeOf(id, "backend", [...new Set(members)], fault !== undefined));
  for (const policy of policiesOnBackend(inspection, id)) drawPolicy(chart, inspection, policy, node);
  const fallback = fallbackOf(inspection, id);
  if (fallback) chart.edge(node, "-.->", drawBackend(chart, inspection, fallback, undefined), ["fallback"]);
  return node;
}

function drawPolicy(chart: Flowchart, inspection: Inspection, id: BackendId, target: string, ...label: string[]): void {
  const fields = fieldsOf(entryOf(inspection, id)).map(literal).join(", ");
  const node = chart.node(nodeOf(id, "policy", [fields], faultOf(inspection, id) !== undefined));
  chart.edge(node, "-.-", target, label);
}

function nodeOf(id: BackendId, shape: FlowchartNode["shape"], details: string[], isBroken: boolean): FlowchartNode {
  const port = id.port === undefined ? "" : `, port ${id.port}`;
  const lines = [`${literal(id.kind)} ${literal(qualifiedName(id))}${port}`, ...details];
  return { key: `${policyKey(id)} ${id.port}`, name: `${id.kind} ${qualifiedName(id)}${port}`, shape, lines, isBroken };
}

function describeMatch({ path, method, headers = [], queryParams = [] }: Match): string {
  const condition = ({ type, name, value }: NonNullable<Match["headers"]>[number]) =>
    `${name}${type === "Exact" ? "=" : "~"}${mayBeSecret(name) ? "[redacted]" : value}`;
  const mark = { PathPrefix: "", Exact: "=", RegularExpression: "~" }[path.type];
  const parts = [
    method ?? [],
    mark + path.value,
    headers.map(condition),
    queryParams.map((one) => `?${condition(one)}`),
  ];
  return parts.flat().map(literal).join(", ");
}
