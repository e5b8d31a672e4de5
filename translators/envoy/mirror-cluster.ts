import { create } from "@bufbuild/protobuf";
import { anyPack, anyUnpack } from "@bufbuild/protobuf/wkt";
import type { Cluster } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import { HttpProtocolOptionsSchema as CommonOptionsSchema } from "../../schemas/generated/proto/envoy/config/core/v3/protocol_pb.js";
import { BufferSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/buffer/v3/buffer_pb.js";
import { HeaderMutationSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
import { HttpProtocolOptionsSchema } from "../../schemas/generated/proto/envoy/extensions/upstreams/http/v3/http_protocol_options_pb.js";
import { codecFilter } from "./http-options.js";
import { removeParametersFilter } from "./query-filter.js";
import { httpFilter, seconds } from "./typed.js";

/** A request with a larger body is not mirrored. */
const MAX_MIRRORED_BYTES = 4 * 1024 * 1024;

/** A route may have no timeout, and a silent mirror would then hold each body for ever. */
const MAX_MIRROR_SECONDS = 300;

/**
 * A backend's cluster as it takes the copies of requests, without some query parameters.
 *
 * Envoy streams a body to a mirror, and stops reading from the client while the mirror is behind. So that a mirror
 * which stalls cannot hold up the request itself, this cluster collects the whole body before it sends anything.
 */
export function asMirror(cluster: Cluster, withoutParameters: readonly string[]): Cluster {
  const key = HttpProtocolOptionsSchema.typeName;
  const given = cluster.typedExtensionProtocolOptions[key];
  const http1 = { protocolConfig: { case: "httpProtocolOptions", value: {} } } as const;
  const http =
    (given && anyUnpack(given, HttpProtocolOptionsSchema)) ??
    create(HttpProtocolOptionsSchema, { upstreamProtocolOptions: { case: "explicitHttpConfig", value: http1 } });
  const mutations = {
    // Envoy marks a copy as internal, and a proxy before the mirror would then obey it as no client is obeyed.
    requestMutations: [{ action: { case: "remove", value: "x-envoy-internal" } } as const],
  };
  http.httpFilters = [
    ...http.httpFilters.slice(0, -1),
    httpFilter("envoy-backends.mirror.remove", HeaderMutationSchema, { mutations }),
    ...(withoutParameters.length > 0 ? [removeParametersFilter("envoy-backends.mirror.query", withoutParameters)] : []),
    httpFilter("envoy-backends.mirror.buffer", BufferSchema, { maxRequestBytes: MAX_MIRRORED_BYTES }),
    codecFilter(),
  ];
  http.commonHttpProtocolOptions ??= create(CommonOptionsSchema);
  http.commonHttpProtocolOptions.maxStreamDuration ??= seconds(MAX_MIRROR_SECONDS);
  const packed = anyPack(HttpProtocolOptionsSchema, http);
  return { ...cluster, typedExtensionProtocolOptions: { ...cluster.typedExtensionProtocolOptions, [key]: packed } };
}
