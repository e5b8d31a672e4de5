// The address guard for side calls: the requests that Envoy makes by itself, as for a JWKS, an auth service or a mirror.
// The filter of address-guard.ts needs a client's connection. Without one, it logs a warning and lets the request through.

import { anyPack, anyUnpack } from "@bufbuild/protobuf/wkt";
import {
  type Cluster,
  Cluster_DiscoveryType,
} from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { LbEndpoint } from "../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_components_pb.js";
import type { ClusterLoadAssignment } from "../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_pb.js";
import { HeaderMutationSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
import { LuaSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/lua/v3/lua_pb.js";
import type { HttpFilter } from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { HttpProtocolOptionsSchema } from "../../schemas/generated/proto/envoy/extensions/upstreams/http/v3/http_protocol_options_pb.js";
import { HttpRequestHeaderMatchInputSchema } from "../../schemas/generated/proto/envoy/type/matcher/v3/http_inputs_pb.js";
import { canonicalIp } from "../sdk/hosts/address.js";
import { type Cidr, refusedRanges } from "../sdk/hosts/cidr.js";
import { addressGuardOf } from "../sdk/hosts/guarded-address.js";
import type { ResolvedOptions } from "../sdk/options.js";
import { GUARD_FILTER } from "./address-guard.js";
import { intern } from "./intern.js";
import { skipWhere } from "./skip-filter.js";
import { httpFilter, pack, typedStruct } from "./typed.js";

const FILTER = "envoy-backends.side-call-guard";
/** No input of Envoy's matchers gives the chosen host's address, so this header carries it from one filter to the next. */
const ADDRESS_HEADER = "x-envoy-backends-upstream-ip";
/** `%UPSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%` is empty until Envoy has connected, so this cuts the host's `ip:port` or `[ip]:port`. */
const HOST_IP = String.raw`%CEL(re.extract(upstream.address, r'^\[?(.+?)\]?:\d+$', r'\1'))%`;
const ANY_ADDRESS = ["0.0.0.0", "::"].map((ip) => ({ ip, prefixLength: 0 }));

/** An auth service's 403 would be a verdict. With 503, a refused service counts as down, as it does with no endpoint. */
const REFUSE = `function envoy_on_request(handle)
  handle:respond({ [":status"] = "503" }, "the address guard refuses this host")
end
`;

interface Upstream {
  cluster: Cluster;
  /** For an EDS cluster. */
  endpoints: ClusterLoadAssignment | undefined;
}

/**
 * Turns a cluster behind the address guard into one for side calls, and leaves any other as it is. It lists no refused
 * address. If Envoy finds addresses by itself, as by DNS, filters check each call's before any of the call is sent.
 */
export function guardSideCalls({ cluster, endpoints }: Upstream, options: ResolvedOptions): Upstream {
  const key = HttpProtocolOptionsSchema.typeName;
  const given = cluster.typedExtensionProtocolOptions[key];
  const http = given && anyUnpack(given, HttpProtocolOptionsSchema);
  const refuses = addressGuardOf(options);
  if (!refuses || !http?.httpFilters.some(({ name }) => name === GUARD_FILTER)) return { cluster, endpoints };
  const { allowCidrs } = options;
  const checks = listsAddresses(cluster)
    ? []
    : intern([FILTER, allowCidrs], () => checkFilters(refusedRanges(allowCidrs)));
  http.httpFilters = [...checks, ...http.httpFilters.filter(({ name }) => name !== GUARD_FILTER)];
  const packed = anyPack(HttpProtocolOptionsSchema, http);
  return {
    cluster: {
      ...cluster,
      loadAssignment: cluster.loadAssignment && withoutRefused(cluster.loadAssignment, refuses),
      typedExtensionProtocolOptions: { ...cluster.typedExtensionProtocolOptions, [key]: packed },
    },
    endpoints: endpoints && withoutRefused(endpoints, refuses),
  };
}

function listsAddresses({ clusterDiscoveryType: { value } }: Cluster): boolean {
  return value === Cluster_DiscoveryType.STATIC || value === Cluster_DiscoveryType.EDS;
}

function withoutRefused(assignment: ClusterLoadAssignment, refuses: (host: string) => boolean): ClusterLoadAssignment {
  const isKept = ({ hostIdentifier }: LbEndpoint) => {
    const address = hostIdentifier.case === "endpoint" ? hostIdentifier.value.address?.address : undefined;
    if (address?.case !== "socketAddress") return false;
    const host = address.value.address;
    return !canonicalIp(host) || !refuses(host);
  };
  const endpoints = assignment.endpoints.map((group) => ({ ...group, lbEndpoints: group.lbEndpoints.filter(isKept) }));
  return { ...assignment, endpoints };
}

/** The script refuses every call that it meets, and only a sound address skips it. So an unknown address is refused too. */
function checkFilters(refused: readonly Cidr[]): HttpFilter[] {
  const remove = { action: { case: "remove", value: ADDRESS_HEADER } } as const;
  const header = { key: ADDRESS_HEADER, value: HOST_IP };
  const add = { action: { case: "append", value: { header } } } as const;
  const predicate = [addressIn(ANY_ADDRESS), { matchType: { case: "notMatcher", value: addressIn(refused) } } as const];
  const script = httpFilter(FILTER, LuaSchema, {
    defaultSourceCode: { specifier: { case: "inlineString", value: REFUSE } },
  });
  return [
    httpFilter(`${FILTER}.address`, HeaderMutationSchema, { mutations: { requestMutations: [remove, add] } }),
    skipWhere({ matchType: { case: "andMatcher", value: { predicate } } }, script),
    httpFilter(`${FILTER}.remove`, HeaderMutationSchema, { mutations: { requestMutations: [remove] } }),
  ];
}

function addressIn(ranges: readonly Cidr[]) {
  const input = {
    name: "address",
    typedConfig: pack(HttpRequestHeaderMatchInputSchema, { headerName: ADDRESS_HEADER }),
  };
  const typedConfig = typedStruct("envoy.extensions.matching.input_matchers.ip.v3.Ip", {
    statPrefix: "side_call_guard",
    cidrRanges: ranges.map(({ ip, prefixLength }) => ({ addressPrefix: ip, prefixLen: prefixLength })),
  });
  const matcher = { case: "customMatch", value: { name: "envoy.matching.matchers.ip", typedConfig } } as const;
  return { matchType: { case: "singlePredicate", value: { input, matcher } } } as const;
}
