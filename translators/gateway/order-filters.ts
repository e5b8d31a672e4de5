import type { HttpFilter } from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import type { ResolvedOptions } from "../options.js";
import { compareText, sortedUnique } from "../order.js";
import { FILTER_STAGES, type Plugin, type StagedFilter } from "../plugin.js";

/** The filters in the order that a listener needs, each name once. A host may mix in its own, and adds the router last. */
export function orderFilters(filters: Iterable<StagedFilter>): HttpFilter[] {
  return sortedUnique(filters, ({ filter }) => filter.name)
    .sort(
      (a, b) =>
        FILTER_STAGES.indexOf(a.stage) - FILTER_STAGES.indexOf(b.stage) ||
        (a.weight ?? 0) - (b.weight ?? 0) ||
        compareText(a.filter.name, b.filter.name),
    )
    .map(({ filter }) => filter);
}

/** A plugin's filters, disabled until a route switches them on. */
export function filtersOf(plugin: Plugin, options: ResolvedOptions): StagedFilter[] {
  return (plugin.filters?.(options) ?? []).map((staged) => ({
    ...staged,
    filter: { ...staged.filter, disabled: true },
  }));
}
