import { Kinds, type Pod } from "../../../schemas/kinds.js";
import {
  authority,
  canonicalIp,
  type IpEndpoint,
  type ResolveContext,
  sortedUnique,
  withLabels,
} from "../../sdk/index.js";
import type { PoolSpec } from "./pool-spec.js";

/** With one of these, a Pod lists those of the pool's ports that it serves. The first that it has counts. */
export const ACTIVE_PORTS_ANNOTATIONS = ["llm-d.ai/active-ports", "inference.networking.k8s.io/active-ports"];

/** Each ready Pod that the pool selects, at each of its ports, in order. Terminating Pods count only if no other does. */
export function poolEndpoints({ selector, ports }: PoolSpec, context: ResolveContext): IpEndpoint[] {
  const ready = withLabels(context.list(Kinds.Pod), selector).filter(isReady);
  const staying = endpointsOf(
    ready.filter(({ metadata }) => !metadata.deletionTimestamp),
    ports,
  );
  return staying.length > 0 ? staying : endpointsOf(ready, ports);
}

function endpointsOf(pods: readonly Pod[], ports: readonly number[]): IpEndpoint[] {
  const endpoints = pods.flatMap((pod) => {
    const ip = canonicalIp(pod.status?.podIP ?? "");
    return ip === undefined ? [] : activePorts(pod, ports).map((port) => ({ ip, port }));
  });
  return sortedUnique(endpoints, ({ ip, port }) => authority(ip, port));
}

function isReady({ status = {} }: Pod): boolean {
  // A kubelet always writes conditions. A Pod that someone wrote in a file needs only its address.
  if (!status.conditions) return (status.phase ?? "Running") === "Running";
  return status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
}

function activePorts({ metadata }: Pod, ports: readonly number[]): readonly number[] {
  const [listed] = ACTIVE_PORTS_ANNOTATIONS.flatMap((name) => metadata.annotations?.[name] ?? []);
  const active = listed?.split(",").map(Number) ?? ports;
  return ports.filter((port) => active.includes(port));
}
