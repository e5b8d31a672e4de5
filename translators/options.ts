import { DNS_LABEL, DNS_SUBDOMAIN, LABEL_VALUE, QUALIFIED_NAME } from "../schemas/admission/names.js";
import { MAX_BOUND_PORTS, type ServiceSettings, servicesOf } from "./gateway-api/address/settings.js";
import { canonicalIp, isDnsName, isPort } from "./sdk/hosts/address.js";
import { parseCidr } from "./sdk/hosts/cidr.js";
import { parseListenTarget } from "./sdk/hosts/listen-target.js";
import { parseOtlpEndpoint } from "./sdk/hosts/otlp-endpoint.js";
import { DEFAULT_OPTIONS, type ResolvedOptions } from "./sdk/options.js";

/** Fills in the defaults. Throws a RangeError for a value that would give config which Envoy rejects. */
export function resolveOptions(given: Partial<ResolvedOptions> = {}): ResolvedOptions {
  const defined = Object.entries(given).filter(([key, value]) => value !== undefined && key in DEFAULT_OPTIONS);
  const options: ResolvedOptions = { ...DEFAULT_OPTIONS, ...Object.fromEntries(defined) };
  const services = servicesOf(options);
  if (services) checkServices(services, options);
  for (const cidr of [...options.allowCidrs, ...(services?.addressCidrs ?? [])])
    demand(parseCidr(cidr), `"${cidr}" is not a CIDR; write one such as 127.0.0.0/8`);
  for (const gateway of options.gateways) {
    demand(/^[^/]+\/[^/]+$/.test(gateway), `"${gateway}" does not name a Gateway; write NAMESPACE/NAME`);
  }
  for (const port of Object.values(options.ports)) demand(isPort(port), `${port} is not a port; use 1 to 65535`);
  demand(
    canonicalIp(options.listenAddress),
    `the listen address "${options.listenAddress}" is not an IP address; write one such as 127.0.0.1`,
  );
  demand(
    parseListenTarget(options.processorAddress),
    `the processor address "${options.processorAddress}" is not valid; write unix:PATH (at most 103 bytes) or HOST:PORT`,
  );
  const { host, port } = options.gcpMetadataServer;
  demand((canonicalIp(host) || isDnsName(host)) && isPort(port), "the GCP metadata server needs a host and a port");
  demand(options.caFile !== "", "the CA file is empty; give the path of a PEM bundle");
  demand(
    Number.isInteger(options.maxBodyBytes) && options.maxBodyBytes > 0 && options.maxBodyBytes < 2 ** 31,
    `the body limit ${options.maxBodyBytes} is not valid; give a whole number of bytes below 2 GiB`,
  );
  demand(
    Number.isInteger(options.maxBackendRequests) &&
      options.maxBackendRequests > 0 &&
      options.maxBackendRequests < 2 ** 31,
    `${options.maxBackendRequests} requests to a backend is not valid; give a whole number above 0`,
  );
  demand(/^\S+$/.test(options.pickerImage), `"${options.pickerImage}" is not an image; write NAME:TAG`);
  demand(
    Number.isInteger(options.pickerReplicas) && options.pickerReplicas > 0 && options.pickerReplicas < 2 ** 31,
    `a picker cannot have ${options.pickerReplicas} replicas; give a whole number from 1`,
  );
  demand(
    Number.isInteger(options.maxAttemptsPerPriority) && options.maxAttemptsPerPriority > 0,
    `${options.maxAttemptsPerPriority} attempts per priority is not valid; give a whole number above 0`,
  );
  demand(
    /^(?!host$|content-length$|x-envoy-)[a-z0-9-]+$/.test(options.destinationHeader),
    `"${options.destinationHeader}" cannot be the destination header; use a lower-case name of your own, such as target-pod`,
  );
  checkTracing(options);
  return options;
}

function checkTracing({ otlpEndpoint, traceSampleRatio: ratio, traceServiceName: name }: ResolvedOptions): void {
  if (otlpEndpoint !== undefined) parseOtlpEndpoint(otlpEndpoint);
  demand(
    typeof ratio === "number" && (ratio === 0 || (ratio >= 1e-6 && ratio <= 1)),
    `the trace sample ratio ${ratio} is not valid; give 0, or 0.000001 to 1, such as 0.05 for one in twenty`,
  );
  demand(/^\P{C}{1,255}$/u.test(name ?? ""), "the trace service name is not valid; give 1 to 255 printable characters");
}

function checkServices(settings: ServiceSettings, { ports }: ResolvedOptions): void {
  const { namespace, portTable, selector, portRange, portsPerNamespace, restSeconds, type } = settings;
  const { first, last } = portRange;
  demand(Object.keys(ports).length === 0, "with a Service for each Gateway no port can be mapped; remove the mapping");
  demand(
    namespace && DNS_LABEL.test(namespace) && DNS_SUBDOMAIN.test(portTable),
    `"${namespace}/${portTable}" cannot be the port table; give a namespace and the name of a ConfigMap`,
  );
  const labels = Object.entries(selector ?? {});
  demand(
    labels.length > 0 && labels.every(([key, value]) => QUALIFIED_NAME.test(key) && LABEL_VALUE.test(value)),
    "the Gateways' Services cannot select Envoy's Pods; give at least one label, and only valid ones",
  );
  demand(
    isPort(first) && isPort(last) && first <= last && last - first < MAX_BOUND_PORTS,
    `${first}-${last} cannot be the Gateways' ports; give 1 to ${MAX_BOUND_PORTS} ports, such as 20000-24999`,
  );
  demand(
    [portsPerNamespace, restSeconds].every((count) => Number.isInteger(count) && count > 0),
    "the ports of a namespace and the seconds of a port's rest must be whole numbers from 1",
  );
  demand(["LoadBalancer", "ClusterIP"].includes(type), `a Service cannot be a ${type}; use LoadBalancer or ClusterIP`);
  const allowed = [...settings.allowedLabels, ...settings.allowedAnnotations];
  for (const key of [...Object.keys(settings.annotations), ...allowed.filter((key) => !/^[^*]*\*$/.test(key))]) {
    demand(
      QUALIFIED_NAME.test(key),
      `"${key}" is not a key of a label or annotation; write one such as example.com/team`,
    );
  }
}

function demand(condition: unknown, message: string): void {
  if (!condition) throw new RangeError(message);
}
