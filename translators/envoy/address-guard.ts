import { create } from "@bufbuild/protobuf";
import { PermissionSchema, RBAC_Action } from "../../schemas/generated/proto/envoy/config/rbac/v3/rbac_pb.js";
import { RBACSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/rbac/v3/rbac_pb.js";
import type { HttpFilter } from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { UpstreamIpPortMatcherSchema } from "../../schemas/generated/proto/envoy/extensions/rbac/matchers/upstream_ip_port/v3/upstream_ip_port_matcher_pb.js";
import type { ResolvedOptions } from "../options.js";
import { type Cidr, refusedRanges } from "../upstream/cidr.js";
import { intern } from "./intern.js";
import { httpFilter, pack } from "./typed.js";

/** The upstream filter, if the options ask for one, that answers 403 before Envoy connects to a refused address. */
export function addressGuard({ untrustedBackends, allowCidrs }: ResolvedOptions): HttpFilter[] {
  return untrustedBackends ? intern(["address guard", allowCidrs], () => denyFilters(refusedRanges(allowCidrs))) : [];
}

function denyFilters(ranges: Cidr[]): HttpFilter[] {
  if (ranges.length === 0) return [];
  const permissions = ranges.map(({ ip, prefixLength }) =>
    create(PermissionSchema, {
      rule: {
        case: "matcher",
        value: {
          name: "envoy.rbac.matchers.upstream_ip_port",
          typedConfig: pack(UpstreamIpPortMatcherSchema, {
            upstreamIp: { addressPrefix: ip, prefixLen: prefixLength },
          }),
        },
      },
    }),
  );
  return [
    httpFilter("envoy.filters.http.upstream_rbac", RBACSchema, {
      rules: {
        action: RBAC_Action.DENY,
        policies: { local: { permissions, principals: [{ identifier: { case: "any", value: true } }] } },
      },
    }),
  ];
}
