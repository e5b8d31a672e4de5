// The flags of `serve --kube --service-per-gateway`. This file loads at every start, so it imports nothing heavy.
import { type Command, InvalidArgumentError, Option } from "commander";
import type { ServicePerGateway } from "../../../translators/sdk/options.js";
import { onlyWith, parsePositive, repeatable } from "../flags.js";

export interface ServiceFlags {
  servicePerGateway?: boolean;
  serviceSelector?: Record<string, string>;
  serviceType?: ServicePerGateway["type"];
  serviceAnnotation?: Record<string, string>;
  boundPorts?: ServicePerGateway["portRange"];
  portsPerNamespace?: number;
  portRestSeconds?: number;
  allowGatewayAddress?: string[];
  allowGatewayLabel?: string[];
  allowGatewayAnnotation?: string[];
}

export function addServiceFlags(command: Command): void {
  const own = new Option("--service-per-gateway", "give each Gateway a Service of its own, in the Lease's namespace");
  const before = command.addOption(own).options.length;
  command
    .option(
      "--service-selector <key=value>",
      "a label of Envoy's Pods (repeatable; default: app.kubernetes.io/name=envoy-backends)",
      parsePair,
    )
    .addOption(
      new Option("--service-type <type>", "the Services' type (default: LoadBalancer)").choices([
        "LoadBalancer",
        "ClusterIP",
      ]),
    )
    .option("--service-annotation <key=value>", "put this on every Service (repeatable)", parsePair)
    .option("--bound-ports <first-last>", "the ports that Envoy binds for Gateways (default: 20000-24999)", parseRange)
    .option("--ports-per-namespace <count>", "how many of them a namespace may have (default: 500)", parsePositive)
    .option(
      "--port-rest-seconds <seconds>",
      "how long a freed port goes to no other Gateway (default: 3600)",
      parsePositive,
    )
    .option("--allow-gateway-address <cidr>", "let Gateways choose addresses in this range (repeatable)", repeatable)
    .option(
      "--allow-gateway-label <key>",
      "let Gateways set this label, or all with a prefix* (repeatable)",
      repeatable,
    )
    .option("--allow-gateway-annotation <key>", "the same for an annotation (repeatable)", repeatable);
  onlyWith(command, own, command.options.slice(before));
}

/** The option of that name. Replicas share a Lease, so the port table is named after it. */
export function servicePerGateway(
  flags: ServiceFlags,
  lease: { namespace: string; name: string },
): ServicePerGateway | undefined {
  if (!flags.servicePerGateway) return undefined;
  return {
    namespace: lease.namespace,
    portTable: `${lease.name}-ports`,
    selector: flags.serviceSelector ?? { "app.kubernetes.io/name": "envoy-backends" },
    type: flags.serviceType,
    annotations: flags.serviceAnnotation,
    portRange: flags.boundPorts,
    portsPerNamespace: flags.portsPerNamespace,
    restSeconds: flags.portRestSeconds,
    addressCidrs: flags.allowGatewayAddress,
    allowedLabels: flags.allowGatewayLabel,
    allowedAnnotations: flags.allowGatewayAnnotation,
  };
}

function parsePair(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (key) return { ...earlier, [key]: value };
  throw new InvalidArgumentError("Write KEY=VALUE.");
}

function parseRange(text: string): ServicePerGateway["portRange"] {
  const [, first, last] = /^(\d+)-(\d+)$/.exec(text) ?? [];
  if (first) return { first: Number(first), last: Number(last) };
  throw new InvalidArgumentError("Write FIRST-LAST, such as 20000-24999.");
}
