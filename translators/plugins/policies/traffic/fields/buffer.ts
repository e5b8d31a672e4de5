import { bytesOf, Code } from "../../../../sdk/index.js";
import { MAX_UINT32 } from "../../counts.js";
import type { Field } from "../field.js";

const SLOT = "envoy-backends.policy.buffer";
const REMATCHED_SLOT = `${SLOT}.rematched`;
const FIELD = "spec.buffer.maxRequestSize";

export const buffer: Field<{ maxRequestBytes?: number }> = {
  name: "buffer",

  resolve(spec, context) {
    if (spec.buffer?.disable) return {};
    const bytes = bytesOf(spec.buffer?.maxRequestSize ?? "") ?? 0;
    if (bytes < 1) return context.error(Code.InvalidValue, FIELD, "this is not a size; write one such as 512Ki");
    // Envoy holds each body in memory, which all tenants share.
    const { untrustedBackends, maxBodyBytes } = context.options;
    const limit = untrustedBackends ? maxBodyBytes : MAX_UINT32;
    if (bytes > limit) {
      context.warn(
        Code.TooLarge,
        FIELD,
        `the gateway buffers at most ${limit} bytes, and answers 413 to a larger body`,
      );
    }
    return { maxRequestBytes: Math.min(bytes, limit) };
  },

  // Envoy counts only what arrives after the filter has started. So the filter comes before all that wait, or a larger body
  // would pass, or stall for good. The second slot serves a request that a guard has had matched again.
  filters: ({ filterSlot }) => [
    { stage: "Cors", weight: 2, filter: filterSlot(SLOT) },
    { stage: "Accepted", weight: -2, filter: filterSlot(REMATCHED_SLOT) },
  ],

  apply({ maxRequestBytes }, envoy) {
    const filters = maxRequestBytes ? [envoy.httpFilter(SLOT, envoy.buffer.BufferSchema, { maxRequestBytes })] : [];
    const config = envoy.runInSlot(...filters);
    return { filterConfig: { [SLOT]: config, [REMATCHED_SLOT]: config } };
  },
};
