// The flags of `serve --kube`. This file loads at every start, so it imports nothing heavy.
import { type Command, InvalidArgumentError, Option } from "commander";
import { DNS_LABEL, DNS_SUBDOMAIN, type NameRule } from "../../../schemas/admission/names.js";
import { onlyWith, parsePositive, repeatable } from "../flags.js";
import { addServiceFlags, type ServiceFlags } from "./service-flags.js";

interface ObjectName {
  namespace: string;
  name: string;
}

export interface KubeFlags extends ServiceFlags {
  kube?: boolean;
  controllerName?: string;
  namespaces?: string[];
  awsIdentityNamespaces?: string[];
  gcpIdentityNamespaces?: string[];
  azureIdentityNamespaces?: string[];
  gatewayService?: ObjectName;
  lease?: ObjectName;
  leaseDuration?: number;
  pickerImage?: string;
  pickerReplicas?: number;
  pickerRequest?: Record<string, string>;
  pickerLimit?: Record<string, string>;
  pickerArg?: string[];
}

const QUANTITY = /^(?:\d+(?:\.\d*)?|\.\d+)(?:[KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?$/;

export function addKubeFlags(command: Command): Command {
  const kube = new Option(
    "--kube",
    "serve the objects of the cluster in the usual kubeconfig, and write their statuses",
  );
  command.optionsGroup("With Kubernetes:").addOption(kube.conflicts(["secret", "exclude", "namespace"]));
  const before = command.options.length;
  command
    .option(
      "--controller-name <domain/path>",
      "serve the Gateways whose class names this (default: envoy-backends.dev/controller)",
      parseControllerName,
    )
    .option("--namespaces <a,b>", "watch only these namespaces (default: all)", parseNamespaces)
    .option("--aws-identity-namespaces <a,b>", "let Backends here use the gateway's own AWS identity", parseNamespaces)
    .option(
      "--gcp-identity-namespaces <a,b>",
      "let Backends here use the gateway's own Google identity",
      parseNamespaces,
    )
    .option(
      "--azure-identity-namespaces <a,b>",
      "let Backends here use the gateway's own Azure identity",
      parseNamespaces,
    )
    .option(
      "--gateway-service <namespace/name>",
      "give Gateways this Service's addresses in their status",
      // A cluster with relaxed Service names lets one start with a digit.
      nameParser(DNS_LABEL),
    )
    .option(
      "--lease <namespace/name>",
      "the Lease that replicas share (default: in the context's namespace)",
      nameParser(DNS_SUBDOMAIN),
    )
    .option("--lease-duration <seconds>", "how long replicas wait for a silent leader (default: 15)", parsePositive)
    .option("--picker-image <image>", "the image of the pickers (default: envoy-backends:local)")
    .option("--picker-replicas <count>", "the Pods of each picker (default: 1)", parsePositive)
    .option(
      "--picker-request <resource=amount>",
      "such as cpu=1 (repeatable; default: cpu=250m, memory=256Mi)",
      parseResource,
    )
    .option("--picker-limit <resource=amount>", "such as memory=1Gi (repeatable)", parseResource)
    .option(
      "--picker-arg <argument>",
      "pass this to each picker, as in --picker-arg=--metrics-path=/m (repeatable)",
      repeatable,
    );
  addServiceFlags(command.optionsGroup("With a Service for each Gateway:"));
  onlyWith(command, kube, command.options.slice(before));
  return command.optionsGroup("Options:");
}

function parseControllerName(text: string): string {
  const [, domain = ""] = /^([^/]+)\/[\w/.~%!$&'()*+,;=:-]+$/.exec(text) ?? [];
  if (DNS_SUBDOMAIN.test(domain) && text.length <= 253) return text;
  throw new InvalidArgumentError("Write DOMAIN/PATH, such as example.com/gateway.");
}

function parseNamespaces(text: string, earlier: string[] = []): string[] {
  const names = text.split(",").map((name) => name.trim());
  if (names.every((name) => DNS_LABEL.test(name))) return [...earlier, ...names];
  throw new InvalidArgumentError("Write namespaces with commas between them, such as shop,ml.");
}

function nameParser(rule: NameRule): (text: string) => ObjectName {
  return (text) => {
    const [, namespace = "", name = ""] = /^(.*?)\/(.*)$/.exec(text) ?? [];
    if (!DNS_LABEL.test(namespace)) throw new InvalidArgumentError("Write NAMESPACE/NAME, in lower case.");
    if (!rule.test(name)) throw new InvalidArgumentError(`Write NAMESPACE/NAME, with a name of ${rule.description}.`);
    return { namespace, name };
  };
}

function parseResource(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, resource, amount = ""] = /^([-\w./]+)=(.*)$/.exec(text) ?? [];
  if (resource && QUANTITY.test(amount)) return { ...earlier, [resource]: amount };
  throw new InvalidArgumentError("Write RESOURCE=AMOUNT, such as cpu=500m or memory=1Gi.");
}
