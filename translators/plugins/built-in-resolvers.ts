import { Kinds } from "../../schemas/kinds.js";
import { type GroupKind, isKind, type Resolver } from "../sdk/index.js";
import { backendResolver } from "./backend/resolver.js";
import { backendConfigResolver } from "./policies/backend-config/resolver.js";
import { backendTlsPolicy } from "./policies/backend-tls.js";
import { directResponseResolver } from "./policies/direct-response/resolver.js";
import { llmPolicyResolver } from "./policies/llm/resolver.js";
import { gatewayExtensionResolver, trafficPolicyResolver } from "./policies/traffic/resolvers.js";
import { unappliedPolicy } from "./policies/unapplied.js";
import { poolResolvers } from "./pool/resolvers.js";
import { serviceResolver } from "./service/resolver.js";

const kgatewayPolicies = [
  trafficPolicyResolver,
  gatewayExtensionResolver,
  directResponseResolver,
  backendConfigResolver,
];

/** The one list of built-in kinds, from which the watched kinds follow. It loads no Envoy type, so `validate` stays quick. */
export const builtInResolvers: readonly Resolver[] = [
  backendResolver,
  serviceResolver,
  backendTlsPolicy,
  llmPolicyResolver,
  ...kgatewayPolicies,
  ...["HTTPListenerPolicy", "ListenerPolicy"].map((kind) => unappliedPolicy({ group: Kinds.Backend.group, kind })),
  ...poolResolvers,
];

/** Whether the option `ignorePolicies` leaves a kind to the host. */
export function isIgnorable(kind: GroupKind): boolean {
  return kgatewayPolicies.some((policy) => isKind(kind, policy));
}

/** The built-in plugins, or their resolvers, as the options have them. */
export function underOptions<T extends Resolver>(
  builtIn: readonly T[],
  { ignorePolicies }: { ignorePolicies?: boolean },
): readonly (T | Resolver)[] {
  if (!ignorePolicies) return builtIn;
  return [
    ...builtIn.filter((plugin) => !isIgnorable(plugin)),
    ...[Kinds.TrafficPolicy, Kinds.BackendConfigPolicy].map(unappliedPolicy),
  ];
}
