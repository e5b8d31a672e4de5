import { isError } from "../../../schemas/diagnostic.js";
import { type Gateway, Kinds } from "../../../schemas/kinds.js";
import { qualifiedName, type Resource } from "../../../schemas/resource.js";
import type { Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { type Objection, objectionOf } from "../../sdk/conditions.js";
import { createProblemLog, type Reporter } from "../../sdk/reporter.js";
import {
  type Address,
  addressesOf,
  isMet,
  type LiveService,
  type Reach,
  reasonFor,
  requestsOf,
  sharedReach,
} from "../address/addresses.js";
import { gatewayService, NO_TARGET, serviceName, targetsOf } from "../address/gateway-service.js";
import {
  createPortCount,
  indexHoldings,
  type PortClaim,
  type PortDemand,
  readPortTable,
} from "../address/port-table.js";
import { type ServiceSettings, servicesOf } from "../address/settings.js";
import { createAddressGrants } from "../address/static-addresses.js";
import type { GatewayModel } from "./resolve-gateways.js";

/** What `startController` needs to keep the port table. Pass it on as it is. */
export interface BoundPorts extends PortDemand {
  /** The table's ConfigMap, as the translation saw it. */
  configMap: { namespace: string; name: string; data: Readonly<Record<string, string>> };
}

export interface ExposedGateway {
  /** With only the listeners that have a bound port. */
  bound: GatewayModel;
  reach: Reach;
  service?: Resource;
  claims: PortClaim[];
}

/** Works out how traffic gets to each Gateway. They are given with the oldest first. */
export function exposeGateways(
  gateways: readonly { gateway: Gateway; model: GatewayModel }[],
  scope: Scope,
): { gateways: ExposedGateway[]; boundPorts?: BoundPorts } {
  const settings = servicesOf(scope.options);
  if (!settings) {
    const addresses = sharedAddresses(scope);
    const share = (gateway: Gateway) => ({ reach: sharedReach(gateway, addresses), claims: [] });
    return { gateways: gateways.map(({ gateway, model }) => ({ bound: model, ...share(gateway) })) };
  }
  const cluster = readPortsAndServices(settings, scope);
  const exposed = gateways.map(({ gateway, model }) => withOwnService(gateway, model, cluster));
  const { portRange, portsPerNamespace, restSeconds } = settings;
  const { configMap, targets } = cluster;
  const claims = exposed.flatMap(({ claims }) => claims);
  return { gateways: exposed, boundPorts: { configMap, claims, targets, portRange, portsPerNamespace, restSeconds } };
}

/** The addresses in the status of a Gateway that has no Service of its own. */
export function sharedAddresses(scope: Scope): Address[] | undefined {
  const { gatewayService: shared, servicePerGateway } = scope.options;
  if (servicePerGateway) return [];
  const service = shared && scope.get(Kinds.Service, shared.namespace, shared.name);
  return service ? addressesOf(service) : shared && [];
}

type PortsAndServices = ReturnType<typeof readPortsAndServices>;

function readPortsAndServices(settings: ServiceSettings, scope: Scope) {
  const { namespace, portTable: name } = settings;
  const services: readonly LiveService[] = scope.list(Kinds.Service, namespace);
  const configMap = { namespace, name, data: scope.get(Kinds.ConfigMap, namespace, name)?.data ?? {} };
  const targets = targetsOf(services, settings);
  const table = readPortTable(configMap.data, targets);
  return {
    ...{ settings, configMap, targets },
    services: new Map(services.map((service) => [service.metadata.name, service])),
    holdingOf: indexHoldings(table),
    limitOn: createPortCount(table, settings).limitOn,
    grantAddresses: createAddressGrants(services, settings),
  };
}

function withOwnService(gateway: Gateway, model: GatewayModel, cluster: PortsAndServices): ExposedGateway {
  const name = serviceName(gateway);
  const live = cluster.services.get(name);
  const [log, addressLog] = [createProblemLog(), createProblemLog()];
  // A listener keeps its port through a fault, such as a certificate that is missing for a while.
  const usable = model.refusal ? [] : model.listeners.filter(({ protocol }) => ["HTTP", "HTTPS"].includes(protocol));
  const fields = new Map(usable.toReversed().map(({ port, field }) => [port, `${field}.port`]));
  const claims = [...fields.keys()]
    .sort((a, b) => a - b)
    .map((port) => ({ namespace: model.namespace, service: name, port }));
  const ports: { port: number; targetPort: number }[] = [];
  const unbound: Record<number, Objection> = {};
  for (const claim of claims) {
    const { port } = claim;
    const holding = cluster.holdingOf(claim);
    if (holding && !holding.isResting) ports.push({ port, targetPort: holding.bound });
    else unbound[port] = whyUnbound(claim, fields.get(port) ?? "", cluster, log);
  }
  const listeners = usable.flatMap((listener) => {
    const boundPort = ports.find(({ port }) => port === listener.port)?.targetPort;
    return boundPort ? { ...listener, boundPort } : [];
  });

  const grant = model.refusal ? undefined : cluster.grantAddresses(gateway, live, addressLog);
  const shortage = objectionOf("NoResources", log.problems.filter(isError));
  // Left as it is, the Service would keep its old bound ports from resting, and those may be all that could come free.
  const mustLetGo = live && shortage && ports.length === 0;
  const servicePorts = mustLetGo ? claims.map(({ port }) => ({ port, targetPort: NO_TARGET }) as const) : ports;
  const service = grant && gatewayService(gateway, { ...grant, ports: servicePorts }, cluster.settings, log);
  const addresses = live ? ownAddresses(live) : [];
  const objection =
    objectionOf("AddressNotUsable", addressLog.problems) ??
    shortage ??
    Object.values(unbound)[0] ??
    (service && whyWaiting(gateway, service, live, addresses));
  return {
    bound: { ...model, listeners },
    reach: { addresses, objection, unbound, problems: [...addressLog.problems, ...log.problems] },
    // The API server refuses a Service with no port.
    service: servicePorts.length > 0 ? service : undefined,
    claims,
  };
}

function ownAddresses(service: LiveService): Address[] {
  const external = service.spec?.externalIPs?.map((value) => ({ type: "IPAddress", value })) ?? [];
  return external.length > 0 ? external : addressesOf(service);
}

function whyUnbound(claim: PortClaim, field: string, cluster: PortsAndServices, log: Reporter): Objection {
  const { portRange, portsPerNamespace, restSeconds } = cluster.settings;
  const limit = !cluster.holdingOf(claim) && cluster.limitOn(claim.namespace);
  if (!limit) return { reason: "Pending", problems: [{ field, message: "waiting for a port of Envoy" }] };
  const full =
    limit === "range"
      ? `all ${portRange.last - portRange.first + 1} of Envoy's ports for Gateways are taken`
      : `the Gateways of this namespace have all ${portsPerNamespace} ports that a namespace may`;
  const message = `${full}; one is free ${restSeconds} s after its last use, or the operator can raise the limit`;
  log.error(Code.TooLarge, field, message);
  return { reason: "NoResources", problems: [{ field, message }] };
}

function whyWaiting(
  gateway: Gateway,
  wanted: ReturnType<typeof gatewayService>,
  live: LiveService | undefined,
  addresses: readonly Address[],
): Objection | undefined {
  const name = `the Service ${qualifiedName(wanted.metadata)}`;
  const waitFor = (reason: string, message: string) => ({ reason, problems: [{ field: "", message }] });
  const hasPorts = wanted.spec.ports.every(({ port, targetPort }) =>
    live?.spec?.ports?.some((each) => each.port === port && each.targetPort === targetPort),
  );
  if (!hasPorts) return waitFor("Pending", `waiting for ${name}`);
  if (addresses.length === 0) return waitFor("AddressNotAssigned", `waiting for a load balancer to take ${name}`);
  const unmet = requestsOf(gateway).filter((request) => !isMet(request, addresses));
  const message = `${name} has not been given such an address; its Events may say why`;
  return objectionOf(
    reasonFor(unmet),
    unmet.map(({ field }) => ({ field, message })),
  );
}
