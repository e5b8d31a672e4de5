import { Kinds, type LLMPolicy, type TrafficPolicy } from "../../../../schemas/kinds.js";
import { Code, indexBy, millisecondsOf, qualifiedName, type ResolveContext } from "../../../sdk/index.js";

/** One entry of `tokenBudgets`. */
export interface Budget {
  /** `NAMESPACE/NAME`. */
  policy: string;
  /** Set once the policy is attached. */
  target?: string;
  tokens: number;
  windowMs: number;
  per: "Consumer" | "Target";
  onStoreFailure: "Allow" | "Refuse";
}

type TargetRef = LLMPolicy["spec"]["targetRefs"][number];

const DAY_MS = 86_400_000;
const MAX_WINDOW_DAYS = 366;

export function resolveBudgets({ metadata, spec }: LLMPolicy, context: ResolveContext): Budget[] {
  const budgets = (spec.tokenBudgets ?? []).map(({ tokens, window, per = "Consumer", onStoreFailure = "Allow" }) => {
    const days = [...window.matchAll(/(\d+)d/g)].reduce((sum, [, count]) => sum + Number(count), 0);
    const windowMs = days * DAY_MS + millisecondsOf(window);
    return { policy: qualifiedName(metadata), tokens, windowMs, per, onStoreFailure };
  });
  for (const [index, { windowMs, per }] of budgets.entries()) {
    const refuse = (message: string) => context.error(Code.InvalidValue, `spec.tokenBudgets[${index}].window`, message);
    const first = budgets.findIndex((other) => other.windowMs === windowMs && other.per === per);
    if (windowMs === 0 || windowMs > MAX_WINDOW_DAYS * DAY_MS) refuse(`give a window from 1s to ${MAX_WINDOW_DAYS}d`);
    else if (first < index) refuse(`tokenBudgets[${first}] has the same window and per; keep one of the two`);
  }

  const perConsumer = budgets.findIndex(({ per }) => per === "Consumer");
  for (const target of perConsumer < 0 ? [] : spec.targetRefs) {
    if (mayHaveConsumers(target, metadata.namespace, context)) continue;
    const cause = `no apiKeyAuth or jwtAuth names the consumers of the ${target.kind} "${target.name}"`;
    const message = `${cause}; add a TrafficPolicy that does, or write per: Target`;
    context.error(Code.ReferenceNotFound, `spec.tokenBudgets[${perConsumer}].per`, message);
  }
  return budgets;
}

/**
 * True wherever a guard could be out of sight: in another namespace, or in a host's hands. The processor refuses each
 * request that comes without a consumer all the same.
 */
function mayHaveConsumers({ kind, name }: TargetRef, namespace: string, context: ResolveContext): boolean {
  if (context.options.ignorePolicies) return true;
  const isGuarded = (key: string) => guardsOn(context.list(Kinds.TrafficPolicy), key).length > 0;
  if (kind === Kinds.Gateway.kind) {
    const listeners = context.get(Kinds.Gateway, name)?.spec.listeners;
    const isClosed = listeners?.every(({ allowedRoutes }) => (allowedRoutes?.namespaces?.from ?? "Same") === "Same");
    return !isClosed || isGuarded("any");
  }
  const route = kind === Kinds.HTTPRoute.kind && context.get(Kinds.HTTPRoute, name);
  if (!route) return true;
  const { parentRefs = [], rules = [] } = route.spec;
  if (parentRefs.some((parent) => (parent.namespace ?? namespace) !== namespace)) return true;
  const covering = [`${kind}/${name}`, ...parentRefs.map((parent) => `${Kinds.Gateway.kind}/${parent.name}`)];
  const referenced = rules.flatMap(({ filters = [] }) => filters.map(({ extensionRef }) => extensionRef?.name));
  return ["selector", ...covering, ...referenced.flatMap((guard) => (guard ? `named ${guard}` : []))].some(isGuarded);
}

/** The policies that name consumers, by each way in which they may reach a route. */
const guardsOn = indexBy<TrafficPolicy>(({ metadata, spec }) => {
  if (!spec || [spec.apiKeyAuth, spec.jwtAuth].every((guard) => !guard || guard.disable)) return [];
  const targets = (spec.targetRefs ?? []).map(({ kind, name }) => `${kind}/${name}`);
  return ["any", `named ${metadata.name}`, ...targets, ...(spec.targetSelectors?.length ? ["selector"] : [])];
});
