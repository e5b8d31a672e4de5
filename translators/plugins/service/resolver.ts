import { Kinds, type Service } from "../../../schemas/kinds.js";
import {
  type AppProtocol,
  Code,
  clusterName,
  isStubService,
  type Resolver,
  readAppProtocol,
  resolveServicePort,
  type ServicePort,
} from "../../sdk/index.js";

export interface ServiceModel extends Pick<ServicePort, "endpoints" | "tls"> {
  name: string;
  /** Absent for a stub, of which it is not known. */
  protocol?: AppProtocol;
}

const TLS_PROTOCOLS = ["https", "kubernetes.io/wss"];

export const serviceResolver: Resolver<Service, ServiceModel> = {
  ...Kinds.Service,
  backendRef: "port",
  reads: [Kinds.EndpointSlice, Kinds.BackendTLSPolicy, Kinds.BackendConfigPolicy],
  mirrorFault: () => undefined,
  sections: ({ spec }) =>
    (spec?.ports ?? []).flatMap(({ name, port, protocol }) => (name && protocol === "TCP" ? { name, port } : [])),

  resolve(service, context) {
    const port = resolveServicePort({ name: service.metadata.name, port: context.port, field: "" }, context);
    if (!port) return undefined;
    const { endpoints, tls, appProtocol } = port;
    if (!tls && TLS_PROTOCOLS.includes(appProtocol ?? "")) {
      const message = `Service "${service.metadata.name}" gets plaintext although its appProtocol is ${appProtocol}; for TLS, attach a BackendTLSPolicy`;
      context.warn(Code.IgnoredField, "", message);
    }
    const protocol = isStubService(service) ? undefined : readAppProtocol(appProtocol);
    return { name: clusterName("kube", service, context.port), protocol, endpoints, tls };
  },
};
