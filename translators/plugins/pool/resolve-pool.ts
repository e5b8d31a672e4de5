import {
  authority,
  type IpEndpoint,
  isLoopback,
  kindOf,
  type PoolSettings,
  type ResolveContext,
} from "../../sdk/index.js";
import { poolEndpoints } from "./pool-endpoints.js";
import { type AnyPool, poolId, poolKey } from "./pool-kinds.js";
import { poolModels } from "./pool-models.js";
import { type PoolSpec, readPoolSpec } from "./pool-spec.js";
import { type Picker, resolvePicker } from "./resolve-picker.js";
import { type PoolPolicy, resolvePolicy } from "./resolve-policy.js";

/** A pool of any kind, with all that it refers to. */
export interface PoolModel {
  id: string;
  http2: boolean;
  picker: Picker;
  failOpen: boolean;
  /** Present if Envoy is to know the endpoints, and choose with `override_host`. Otherwise it goes where it is told. */
  endpoints?: IpEndpoint[];
  /**
   * Present if the picks are to be kept off the gateway's own addresses, as whoever owns the pool can also replace its
   * picker. It lists, as CIDRs, the pool's own Pods that are on loopback, which only a local test has.
   */
  guardExceptions?: string[];
  /** The same Pods, for the guard that a pool shares with its fallback. */
  loopbackPods?: IpEndpoint[];
  /** Present if the pool has an LLMPolicy. */
  policy?: PoolPolicy;
  /** Set while someone else's picker would refuse every request for want of Pods. Envoy cannot make a refusal spill. */
  skipsPicker?: boolean;
  /** Present if the host's own processor picks. Any other picker follows the Pods and models by itself. */
  settings?: PoolSettings;
}

export function resolvePool(pool: AnyPool, context: ResolveContext): PoolModel | undefined {
  const spec = readPoolSpec(pool, context);
  const picker = spec && resolvePicker(pool, spec.picker, context);
  if (!spec || !picker) return undefined;
  const { overrideHost, untrustedBackends } = context.options;
  const knowsEndpoints = spec.picker !== undefined || overrideHost;
  const isGuarded = untrustedBackends && !knowsEndpoints && picker.type === "deployed";
  const policy = resolvePolicy(pool, picker, context);
  const skipsPicker = policy?.fallback && picker.type === "named" && poolEndpoints(spec, context).length === 0;
  return {
    id: poolId(pool),
    http2: spec.http2,
    picker,
    failOpen: spec.picker?.failOpen ?? false,
    ...(knowsEndpoints && { endpoints: poolEndpoints(spec, context) }),
    ...(isGuarded && { guardExceptions: loopbackPods(spec, context).map(cidrOf) }),
    ...(untrustedBackends && policy?.fallback && { loopbackPods: loopbackPods(spec, context) }),
    ...(policy && { policy }),
    ...(skipsPicker && { skipsPicker }),
    ...(picker.type === "hosted" && { settings: poolSettings(pool, spec, context) }),
  };
}

function loopbackPods(spec: PoolSpec, context: ResolveContext): IpEndpoint[] {
  return poolEndpoints(spec, context).filter(({ ip }) => isLoopback(ip));
}

function cidrOf({ ip }: IpEndpoint): string {
  return `${ip}/${ip.includes(":") ? 128 : 32}`;
}

function poolSettings(pool: AnyPool, spec: PoolSpec, context: ResolveContext): PoolSettings {
  const { undeclaredModels, maxBodyBytes, destinationHeader } = context.options;
  const passUndeclared = undeclaredModels === "auto" ? spec.isV1 : undeclaredModels === "pass";
  return {
    id: poolId(pool),
    endpoints: poolEndpoints(spec, context).map(({ ip, port }) => authority(ip, port)),
    http2: spec.http2,
    ...poolModels(poolKey(kindOf(pool), pool.metadata.name), { critical: spec.isV1, passUndeclared }, context),
    maxBodyBytes,
    destinationHeader,
  };
}
