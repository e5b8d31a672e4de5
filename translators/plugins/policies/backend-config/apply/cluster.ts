// How to read and change a cluster that a backend's plugin has built.
import { create, type DescMessage, type MessageInitShape, type MessageShape } from "@bufbuild/protobuf";
import { anyUnpack, type Duration, durationFromMs } from "@bufbuild/protobuf/wkt";
import {
  type Cluster,
  Cluster_LbPolicy,
} from "../../../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { Endpoint } from "../../../../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_components_pb.js";
import {
  type HttpProtocolOptions,
  HttpProtocolOptionsSchema,
} from "../../../../../schemas/generated/proto/envoy/extensions/upstreams/http/v3/http_protocol_options_pb.js";
import { pack } from "../../../../envoy/index.js";
import { millisecondsOf } from "../../../../sdk/index.js";
import type { BackendTraits } from "../misfits.js";

export function traitsOf(cluster: Cluster): BackendTraits {
  const http = httpOptionsOf(cluster);
  const { value: protocols } = http.upstreamProtocolOptions;
  return {
    type: typeOf(cluster, http),
    http2:
      protocols !== undefined &&
      "protocolConfig" in protocols &&
      protocols.protocolConfig.case === "http2ProtocolOptions",
    hasNames: cluster.clusterDiscoveryType.case === "clusterType",
  };
}

function typeOf(cluster: Cluster, { httpFilters, retryPolicy }: HttpProtocolOptions): BackendTraits["type"] {
  if (cluster.lbPolicy === Cluster_LbPolicy.CLUSTER_PROVIDED) return "forwardProxy";
  if (httpFilters.some(({ name }) => name === "envoy.filters.http.aws_lambda")) return "lambda";
  // Of the clusters that retry by priority, only an AI Backend's has filters that address each attempt.
  return retryPolicy?.retryPriority && httpFilters.length > 0 ? "multipool" : undefined;
}

function httpOptionsOf({ typedExtensionProtocolOptions }: Cluster): HttpProtocolOptions {
  const packed = typedExtensionProtocolOptions[HttpProtocolOptionsSchema.typeName];
  const explicit = { protocolConfig: { case: "httpProtocolOptions", value: {} } } as const;
  return (
    (packed && anyUnpack(packed, HttpProtocolOptionsSchema)) ??
    create(HttpProtocolOptionsSchema, { upstreamProtocolOptions: { case: "explicitHttpConfig", value: explicit } })
  );
}

export function editHttpOptions(cluster: Cluster, edit: (http: HttpProtocolOptions) => void): void {
  const http = httpOptionsOf(cluster);
  edit(http);
  cluster.typedExtensionProtocolOptions[HttpProtocolOptionsSchema.typeName] = pack(HttpProtocolOptionsSchema, http);
}

/** The endpoints that the cluster itself lists, each with its address. An EDS cluster has none. */
export function listedEndpoints({ loadAssignment }: Cluster): { endpoint: Endpoint; host: string; port: number }[] {
  return (loadAssignment?.endpoints ?? [])
    .flatMap(({ lbEndpoints }) => lbEndpoints)
    .flatMap(({ hostIdentifier }) => {
      if (hostIdentifier.case !== "endpoint") return [];
      const endpoint = hostIdentifier.value;
      const address = endpoint.address?.address;
      if (address?.case !== "socketAddress") return [];
      return { endpoint, host: address.value.address, port: Number(address.value.portSpecifier.value) };
    });
}

/** A message with the fields of `changes` that are set, and otherwise those of `base`. */
export function overlay<Schema extends DescMessage>(
  schema: Schema,
  base: MessageShape<Schema> | undefined,
  changes: MessageInitShape<Schema>,
): MessageShape<Schema> {
  const { $typeName, ...kept } = base ?? {};
  const set = Object.entries(changes).filter(([, value]) => value !== undefined);
  return create(schema, { ...kept, ...Object.fromEntries(set) } as MessageInitShape<Schema>);
}

export function duration(text: string | undefined): Duration | undefined {
  return text === undefined ? undefined : durationFromMs(millisecondsOf(text));
}

export function percent(value: number | undefined): { value: number } | undefined {
  return value === undefined ? undefined : { value };
}
