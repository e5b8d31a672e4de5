import type { Settings } from "./settings.js";

/** What decides whether a setting fits a backend. A status reads it off the object, and `applyToCluster` off the cluster. */
export interface BackendTraits {
  type?: "forwardProxy" | "lambda" | "multipool";
  http2: boolean;
  /** Whether Envoy looks up any of its hosts in DNS. */
  hasNames: boolean;
}

interface Misfit {
  field: string;
  /** Why the field is left out. */
  reason: string;
  applies(traits: BackendTraits, settings: Settings): boolean;
}

const hasOwnHosts = (field: string): Misfit => ({
  field,
  reason: "a forward proxy connects to whichever host a request names",
  applies: ({ type }) => type === "forwardProxy",
});

const MISFITS: readonly Misfit[] = [
  ...["loadBalancer", "healthCheck", "outlierDetection"].map(hasOwnHosts),
  {
    field: "dns",
    reason: "all forward proxies share one DNS cache",
    applies: ({ type }) => type === "forwardProxy",
  },
  {
    field: "healthCheck",
    reason: "Lambda refuses a request that is not signed, and a health check is not",
    applies: ({ type }) => type === "lambda",
  },
  {
    field: "loadBalancer",
    reason: "a multipool's failover depends on its own round robin",
    applies: ({ type }) => type === "multipool",
  },
  {
    field: "circuitBreakers.maxRetries",
    reason: "a multipool fails over by retrying",
    applies: ({ type }) => type === "multipool",
  },
  {
    field: "healthCheck",
    reason: "a gRPC check needs HTTP/2, and a multipool speaks HTTP/1.1",
    applies: ({ type }, { healthCheck }) => type === "multipool" && healthCheck?.grpc !== undefined,
  },
  ...["dns", "loadBalancer.ringHash.useHostnameForHashing", "loadBalancer.maglev.useHostnameForHashing"].map(
    (field): Misfit => ({ field, reason: "its hosts are IP addresses", applies: ({ hasNames }) => !hasNames }),
  ),
  {
    field: "http1ProtocolOptions",
    reason: "it speaks HTTP/2",
    applies: ({ http2 }) => http2,
  },
  {
    field: "http2ProtocolOptions",
    reason: "it speaks HTTP/1.1, which only an appProtocol such as kubernetes.io/h2c changes",
    applies: ({ http2, type }, { healthCheck }) => !http2 && (type !== undefined || !healthCheck?.grpc),
  },
];

/** The settings that a backend can take, and the fields that were left out for it. */
export function fitSettings(settings: Settings, traits: BackendTraits): { fitting: Settings; misfits: Misfit[] } {
  const misfits: Misfit[] = [];
  let fitting = settings;
  for (const misfit of MISFITS) {
    const rest = misfit.applies(traits, fitting) && without(fitting, misfit.field.split("."));
    if (!rest) continue;
    fitting = rest;
    misfits.push(misfit);
  }
  return { fitting, misfits };
}

/** A copy without the field at `path`, or `undefined` if that is not set. */
function without(data: object, [key = "", ...path]: string[]): object | undefined {
  const { [key]: value, ...others } = data as Record<string, unknown>;
  if (value === undefined || value === false) return undefined;
  if (path.length === 0) return others;
  const inner = without(value as object, path);
  return inner && { ...others, [key]: inner };
}
