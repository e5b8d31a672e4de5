// How a route's token budgets reach the processor's meter, and how a request is kept from passing it unchecked.
import type { Any } from "@bufbuild/protobuf/wkt";
import type { Route } from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { ConfigSchema as HeaderToMetadataSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_to_metadata/v3/header_to_metadata_pb.js";
import {
  LuaPerRouteSchema,
  LuaSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/lua/v3/lua_pb.js";
import type { HttpFilter } from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { bufferLimitFor, httpFilter, intern, pack } from "../../envoy/index.js";
import type { ResolvedOptions, StagedFilter } from "../../sdk/index.js";
import { metadataConfig, meterChain, meterConfig, nearMeter } from "./token-counting.js";
import { BUDGETS_NAMESPACE, type BudgetClaim, METER_NAMESPACE } from "./wire.js";

const CLAIMS_FILTER = "envoy-backends.budgets.claims";
const CHECK_FILTER = "envoy-backends.budgets.check";

/** The SDKs of every client format find the message in this shape. */
const UNCHECKED = JSON.stringify({
  type: "error",
  error: { type: "api_error", code: "budget_unchecked", message: "The token budget cannot be checked at the moment." },
});

/** The meter fails open, so that a reply outlives the processor. This filter makes the check of a budget fail closed. */
const CHECK_SCRIPT = `function envoy_on_request(handle)
  local meter = handle:streamInfo():dynamicMetadata():get("${METER_NAMESPACE}")
  if meter and meter.admitted then return end
  handle:respond({ [":status"] = "503", ["content-type"] = "application/json", ["retry-after"] = "1" }, '${UNCHECKED}')
end
`;

/** The listener filters that `budgetRouteConfig` switches on. */
export function meterFilters(options: ResolvedOptions): StagedFilter[] {
  return [
    nearMeter(-1, httpFilter(CLAIMS_FILTER, HeaderToMetadataSchema)),
    ...meterChain(options),
    nearMeter(1, scriptFilter(CHECK_FILTER, CHECK_SCRIPT)),
  ];
}

/** The per-route config that checks and charges these budgets, whatever the backend. It needs `processorCluster`. */
export function budgetRouteConfig(claims: BudgetClaim[], options: ResolvedOptions): Record<string, Any> {
  if (claims.length === 0) return {};
  const values = Object.fromEntries(claims.map((claim, index) => [index, JSON.stringify(claim)]));
  return {
    [CLAIMS_FILTER]: metadataConfig(BUDGETS_NAMESPACE, values),
    ...meterConfig(options),
    [CHECK_FILTER]: runScript(),
  };
}

/** For the `edit` of a route with a budget. The meter reads whole bodies, and Envoy's own limit for that is 1 MiB. */
export function allowMeteredBodies(route: Route, { maxBodyBytes }: ResolvedOptions): void {
  route.requestBodyBufferLimit ??= BigInt(bufferLimitFor(maxBodyBytes));
}

const SCRIPT = "script";

/** A Lua filter that is idle until a route gives it `runScript`. Unlike a script in a route's config, it is loaded once. */
function scriptFilter(name: string, script: string): HttpFilter {
  const sourceCodes = { [SCRIPT]: { specifier: { case: "inlineString", value: script } } } as const;
  return httpFilter(name, LuaSchema, { sourceCodes });
}

/** The per-route config of a `scriptFilter`. */
function runScript(): Any {
  return intern([SCRIPT], () => pack(LuaPerRouteSchema, { override: { case: "name", value: SCRIPT } }));
}
