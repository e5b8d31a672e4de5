// The gateway's own cloud identity: which members use it, and whether they may.
import type { AnyBackend } from "../../../../schemas/kinds.js";
import { Code, canonicalIp, isLoopback, type ResolveContext, type UpstreamHost } from "../../../sdk/index.js";
import { LLM_POLICY } from "../../llm/llm-policy.js";
import type { HostTlsRules } from "../listed-hosts.js";
import type { CloudScheme } from "./providers/credential-schemes.js";
import { CLOUDS } from "./providers/registry.js";
import type { WrittenMember } from "./read-pools.js";

/** Whether a Backend asks for the gateway's own identity, and the namespace that must be allowed it. */
export interface IdentityUse {
  namespace: string;
  /** Whether an LLMPolicy says `identity: Gateway`. */
  usesGatewayIdentity: boolean;
}

const NAMESPACE_OPTIONS = {
  AWS: "awsIdentityNamespaces",
  Google: "gcpIdentityNamespaces",
  Azure: "azureIdentityNamespaces",
} as const;

export function resolveIdentityUse(
  { metadata }: AnyBackend,
  pools: readonly { members: WrittenMember[] }[],
  context: ResolveContext,
): IdentityUse {
  const usesGatewayIdentity = context.policy(LLM_POLICY)?.identity === "Gateway";
  const names = Object.keys(CLOUDS);
  const isOfCloud = ({ spec }: WrittenMember) => names.some((name) => name in spec.provider);
  if (usesGatewayIdentity && !pools.some(({ members }) => members.some(isOfCloud))) {
    const message = `an LLMPolicy sets identity, which serves only these providers: ${names.join(", ")}; remove it from the policy`;
    context.error(Code.InvalidValue, "spec.ai", message);
  }
  return { namespace: metadata.namespace, usesGatewayIdentity };
}

/** Refuses the gateway's identity to a namespace that the operator has not listed for its cloud. */
export function checkNamespace(
  { name }: CloudScheme,
  { namespace }: IdentityUse,
  field: string,
  context: ResolveContext,
) {
  const { options } = context;
  if (!options.untrustedBackends || options[NAMESPACE_OPTIONS[name]]?.includes(namespace)) return;
  const message = `the namespace "${namespace}" may not use the gateway's own ${name} identity; give credentials in a Secret, or ask the operator to allow it`;
  context.error(Code.InvalidValue, field, message);
}

/**
 * Lets an untrusted author use the gateway's identity for the provider's own calls alone. Whoever collected a bearer
 * token could use it anywhere, so one goes only to the cloud's own hosts, or to loopback, which the address guard refuses
 * unless the operator allows it. A signature may go to any host, as it is good for that one request.
 */
export function checkDestination(
  cloud: CloudScheme,
  { upstream, tls, path }: { upstream: UpstreamHost; tls: HostTlsRules; path?: string },
  { field, names }: WrittenMember,
  context: ResolveContext,
): void {
  if (!context.options.untrustedBackends) return;
  const refuse = (at: string, rule: string, cure: string) => {
    const message = `the gateway's own ${cloud.name} identity ${rule}; ${cure}, or give credentials in a Secret`;
    context.error(Code.InvalidValue, at, message);
  };
  if (path !== undefined) refuse(`${field}.${names.path}`, "serves only the provider's own paths", "remove this");
  if (cloud.name === "AWS") return;
  // A name under localhost is not enough, as a search domain could complete it to a tenant's Service.
  if (canonicalIp(upstream.host) && isLoopback(upstream.host)) return;
  if (!cloud.ownHosts.test(upstream.host)) {
    refuse(field, `is not presented to "${upstream.host}"`, `use a host that ${cloud.name} runs for this provider`);
  } else if (!upstream.tls || tls.policy) {
    refuse(field, "is presented only over TLS with the default checks", "use port 443 and no TLS policy");
  }
}
