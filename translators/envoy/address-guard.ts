import { create } from "@bufbuild/protobuf";
import { anyPack, anyUnpack } from "@bufbuild/protobuf/wkt";
import type { Cluster } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import {
  type Permission,
  PermissionSchema,
  RBAC_Action,
} from "../../schemas/generated/proto/envoy/config/rbac/v3/rbac_pb.js";
import { RBACSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/rbac/v3/rbac_pb.js";
import type { HttpFilter } from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { UpstreamIpPortMatcherSchema } from "../../schemas/generated/proto/envoy/extensions/rbac/matchers/upstream_ip_port/v3/upstream_ip_port_matcher_pb.js";
import { HttpProtocolOptionsSchema } from "../../schemas/generated/proto/envoy/extensions/upstreams/http/v3/http_protocol_options_pb.js";
import type { IpEndpoint } from "../sdk/hosts/address.js";
import { type Cidr, refusedRanges } from "../sdk/hosts/cidr.js";
import type { ResolvedOptions } from "../sdk/options.js";
import { codecFilter } from "./http-options.js";
import { intern } from "./intern.js";
import { httpFilter, pack } from "./typed.js";

export const GUARD_FILTER = "envoy.filters.http.upstream_rbac";

/**
 * The upstream filter, if the options ask for one, that answers 403 before Envoy connects to a refused address. It lets
 * the `exceptions` pass, each at its own port only. It checks only a client's own request: see `guardSideCalls` for others.
 */
export function addressGuardFilters(
  { untrustedBackends, allowCidrs }: ResolvedOptions,
  exceptions: readonly IpEndpoint[] = [],
): HttpFilter[] {
  if (!untrustedBackends) return [];
  return intern(["address guard", allowCidrs, exceptions], () => denyFilters(refusedRanges(allowCidrs), exceptions));
}

/** The cluster behind the address guard, if the options ask for one and its plugin has not placed its own. */
export function guardCluster(cluster: Cluster, options: ResolvedOptions): Cluster {
  const guard = addressGuardFilters(options);
  if (guard.length === 0) return cluster;
  const key = HttpProtocolOptionsSchema.typeName;
  const given = cluster.typedExtensionProtocolOptions[key];
  // Envoy ignores the cluster's deprecated field for HTTP/2 once it has typed options.
  const protocol = cluster.http2ProtocolOptions ? "http2ProtocolOptions" : "httpProtocolOptions";
  const guarded = intern(["guarded", given, protocol, guard], () => {
    const http =
      (given && anyUnpack(given, HttpProtocolOptionsSchema)) ??
      create(HttpProtocolOptionsSchema, {
        upstreamProtocolOptions: {
          case: "explicitHttpConfig",
          value: { protocolConfig: { case: protocol, value: {} } },
        },
      });
    if (given && http.httpFilters.some(({ name }) => name === GUARD_FILTER)) return given;
    http.httpFilters = [...guard, ...(http.httpFilters.length > 0 ? http.httpFilters : [codecFilter()])];
    return anyPack(HttpProtocolOptionsSchema, http);
  });
  return { ...cluster, typedExtensionProtocolOptions: { ...cluster.typedExtensionProtocolOptions, [key]: guarded } };
}

function upstreamIs({ ip, prefixLength }: Cidr, port?: number): Permission {
  const typedConfig = pack(UpstreamIpPortMatcherSchema, {
    upstreamIp: { addressPrefix: ip, prefixLen: prefixLength },
    upstreamPortRange: port === undefined ? undefined : { start: BigInt(port), end: BigInt(port) },
  });
  return create(PermissionSchema, {
    rule: { case: "matcher", value: { name: "envoy.rbac.matchers.upstream_ip_port", typedConfig } },
  });
}

function except(refused: Permission[], exceptions: readonly IpEndpoint[]): Permission {
  const anyOf = (rules: Permission[]) => ({ rule: { case: "orRules", value: { rules } } }) as const;
  const allowed = exceptions.map(({ ip, port }) => upstreamIs({ ip, prefixLength: ip.includes(":") ? 128 : 32 }, port));
  const rules = [anyOf(refused), { rule: { case: "notRule", value: anyOf(allowed) } } as const];
  return create(PermissionSchema, { rule: { case: "andRules", value: { rules } } });
}

function denyFilters(ranges: Cidr[], exceptions: readonly IpEndpoint[]): HttpFilter[] {
  if (ranges.length === 0) return [];
  const refused = ranges.map((range) => upstreamIs(range));
  const permissions = exceptions.length > 0 ? [except(refused, exceptions)] : refused;
  return [
    httpFilter(GUARD_FILTER, RBACSchema, {
      rules: {
        action: RBAC_Action.DENY,
        policies: { local: { permissions, principals: [{ identifier: { case: "any", value: true } }] } },
      },
    }),
  ];
}
