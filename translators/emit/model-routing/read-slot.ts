import { type Any, anyUnpack } from "@bufbuild/protobuf/wkt";
import { BufferSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/buffer/v3/buffer_pb.js";
import { HeaderMutationSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
import { filtersInSlot } from "../../envoy/filter-slot.js";

/** What the filters that a route runs in one slot do to a request. */
export interface SlotEffect {
  maxBytes: number;
  decompresses: boolean;
  /** The headers whose client's values are removed, as a guard does before it sets them. They are in lower case. */
  discardedHeaders: string[];
}

const effects = new WeakMap<Any, SlotEffect>();

/** Reads a per-route config. One that is not a slot's does nothing. */
export function readSlot(config: Any): SlotEffect {
  const known = effects.get(config);
  if (known) return known;
  const filters = filtersInSlot(config);
  const effect = {
    maxBytes: Math.min(...filters.flatMap((filter) => anyUnpack(filter, BufferSchema)?.maxRequestBytes ?? [])),
    decompresses: filters.some(({ typeUrl }) => typeUrl.endsWith(".Decompressor")),
    discardedHeaders: filters
      .flatMap((filter) => anyUnpack(filter, HeaderMutationSchema)?.mutations?.requestMutations ?? [])
      .flatMap(({ action }) => (action.case === "remove" ? action.value.toLowerCase() : [])),
  };
  effects.set(config, effect);
  return effect;
}
