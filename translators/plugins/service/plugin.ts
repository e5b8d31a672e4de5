import type { Service } from "../../../schemas/kinds.js";
import { appProtocolTarget, closeIdleFirst, edsCluster, grpcWebFilter, ipLoadAssignment } from "../../envoy/index.js";
import { isHttp2, type Plugin } from "../../sdk/index.js";
import { type ServiceModel, serviceResolver } from "./resolver.js";

export const servicePlugin: Plugin<Service, ServiceModel> = {
  ...serviceResolver,

  emit({ name, protocol = "http", tls, endpoints }, options) {
    const http = { http2: isHttp2(protocol), more: closeIdleFirst() };
    return { clusters: [edsCluster({ name, tls, http }, options)], endpoints: [ipLoadAssignment(name, endpoints)] };
  },
  route: ({ name, protocol = "http" }) => appProtocolTarget(name, protocol),
  filters: () => [grpcWebFilter()],
};
