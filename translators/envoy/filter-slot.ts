import type { MessageInitShape } from "@bufbuild/protobuf";
import { type Any, anyUnpack } from "@bufbuild/protobuf/wkt";
import {
  CompositePerRouteSchema,
  CompositeSchema,
  ExecuteFilterActionSchema,
} from "../../schemas/generated/proto/envoy/extensions/filters/http/composite/v3/composite_pb.js";
import type { HttpFilter } from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { intern } from "./intern.js";
import { httpFilter, pack } from "./typed.js";

const PRESET = "preset";

/**
 * A place in a listener's chain that does nothing until a route fills it, with `runInSlot` or `runPreset`. It makes any
 * filter idle, and lets a filter's whole config depend on an object without draining the listener.
 */
export function filterSlot(name: string, ...preset: HttpFilter[]): HttpFilter {
  return httpFilter(name, CompositeSchema, {
    namedFilterChains: preset.length > 0 ? { [PRESET]: chainOf(preset) } : {},
  });
}

/**
 * The per-route config of a `filterSlot` that runs these filters there, in order. With none, the slot stays idle.
 * Only the last may wait, as for a service or a body: Envoy skips those after a filter that has waited.
 */
export function runInSlot(...filters: HttpFilter[]): Any {
  return filters.length > 0 ? run({ filterChain: chainOf(filters) }) : pack(CompositePerRouteSchema, { matcher: {} });
}

/** The per-route config of a `filterSlot` that runs the filters it was made with. All routes share their one copy. */
export function runPreset(): Any {
  return intern([PRESET], () => run({ filterChainName: PRESET }));
}

/** The configs of the filters that `runInSlot` was given. Any other per-route config has none. */
export function filtersInSlot(config: Any): Any[] {
  const onMatch = anyUnpack(config, CompositePerRouteSchema)?.matcher?.onNoMatch?.onMatch;
  const action = onMatch?.case === "action" ? onMatch.value.typedConfig : undefined;
  const chain = action && anyUnpack(action, ExecuteFilterActionSchema)?.filterChain;
  return chain?.typedConfig.flatMap(({ typedConfig }) => typedConfig ?? []) ?? [];
}

function run(action: MessageInitShape<typeof ExecuteFilterActionSchema>): Any {
  const value = { name: "run", typedConfig: pack(ExecuteFilterActionSchema, action) };
  return pack(CompositePerRouteSchema, { matcher: { onNoMatch: { onMatch: { case: "action", value } } } });
}

function chainOf(filters: readonly HttpFilter[]) {
  const typedConfig = filters.map(({ name, configType }) => ({
    name,
    typedConfig: configType.case === "typedConfig" ? configType.value : undefined,
  }));
  return { typedConfig };
}
