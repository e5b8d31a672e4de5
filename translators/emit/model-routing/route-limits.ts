// Some of what a route asks of Envoy holds only if it is a request's first route. For a request that reaches it after
// the model is read, a route just before it makes the same refusal.
import { create } from "@bufbuild/protobuf";
import type { Any } from "@bufbuild/protobuf/wkt";
import {
  type Route,
  type RouteMatch,
  RouteSchema,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { filterConfigsOf } from "../apply-backends.js";
import { applyEffect } from "../apply-policies.js";
import { type Answer, answerRoute } from "./answers.js";
import { exactly, headerPresence, headerValue, isLargerThan, narrowed, wasRead } from "./matches.js";
import { readSlot } from "./read-slot.js";

/** What is known of the virtual host and its listener. */
export interface Surroundings {
  /** The upgrades that the entry routes allow. */
  upgrades: readonly string[];
  /** The virtual host's own per-filter config. */
  inherited: Record<string, Any>;
  /** The filters that Envoy runs only where a first route switches them on. */
  firstRouteFilters: ReadonlySet<string>;
}

type Refusal = Omit<Answer, "body"> & { message: string };

/** The routes that go just before this one. Like the refusals that they stand in for, they come before any guard. */
export function limitRoutes(route: Route, around: Surroundings): Route[] {
  const { match } = route;
  if (!match) return [];
  return [upgradeRefusal, sizeRefusal, filterRefusal]
    .flatMap((refusalOf) => refusalOf(route, match, around) ?? [])
    .map(({ message, ...answer }) => {
      const unguarded = applyEffect(create(RouteSchema), { filterConfig: {}, edits: [] }, around.inherited);
      const body = JSON.stringify({ type: "error", error: { message, type: answer.name } });
      return answerRoute(unguarded, { ...answer, body });
    });
}

export function upgradesOf({ action }: Route): string[] {
  const configs = action.case === "route" ? action.value.upgradeConfigs : [];
  return configs.filter(({ enabled }) => enabled !== false).map(({ upgradeType }) => upgradeType);
}

function upgradeRefusal(route: Route, match: RouteMatch, { upgrades }: Surroundings): Refusal | undefined {
  const own = upgradesOf(route);
  if (upgrades.every((type) => own.includes(type))) return undefined;
  const others = own.map((type) => ({
    ...headerValue("upgrade", { ...exactly(type), ignoreCase: true }),
    invertMatch: true,
  }));
  return {
    name: "upgrade_failed",
    match: narrowed(match, [headerPresence("upgrade", true), ...others], wasRead()),
    status: 403,
    message: "The backend of this model does not take this upgrade.",
  };
}

/** Envoy's buffer filter counts nothing of a body that has arrived before its turn. */
function sizeRefusal(route: Route, match: RouteMatch, { inherited }: Surroundings): Refusal | undefined {
  const slots = Object.values({ ...inherited, ...route.typedPerFilterConfig }).map(readSlot);
  const limit = Math.min(...slots.map(({ maxBytes }) => maxBytes));
  if (!Number.isFinite(limit)) return undefined;
  const size = slots.some(({ decompresses }) => decompresses) ? "decodedBytes" : "bytes";
  return {
    name: "request_too_large",
    match: narrowed(match, [], isLargerThan(size, limit)),
    status: 413,
    message: `The request body is larger than this route's limit of ${limit} bytes.`,
  };
}

function filterRefusal(route: Route, match: RouteMatch, { firstRouteFilters }: Surroundings): Refusal | undefined {
  if (firstRouteFilters.size === 0 || !filterConfigsOf(route).some(([name]) => firstRouteFilters.has(name)))
    return undefined;
  return {
    name: "filter_not_idle",
    match: narrowed(match, [], wasRead()),
    status: 500,
    message:
      "This backend needs a filter that cannot run once the model is read. Its plugin must make the filter idle.",
  };
}
