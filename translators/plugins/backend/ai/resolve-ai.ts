import type { AnyBackend } from "../../../../schemas/kinds.js";
import {
  Code,
  type FormatName,
  isDuration,
  millisecondsOf,
  qualifiedName,
  type ResolveContext,
} from "../../../sdk/index.js";
import { LLM_POLICY } from "../../llm/llm-policy.js";
import { checkTlsContexts, type HostTlsRules } from "../listed-hosts.js";
import { listedFormats } from "./member-calls.js";
import type { AnyAiSpec, MemberSpec, Provider } from "./providers/provider.js";
import { CREDENTIAL_HEADERS, PROVIDERS } from "./providers/registry.js";
import { readPools } from "./read-pools.js";
import { resolveIdentityUse } from "./resolve-identity.js";
import { type ResolvedMember, resolveMember } from "./resolve-member.js";

const ATTEMPT_TIMEOUT_ANNOTATION = "envoy-backends/attempt-timeout";
/** Enough for each member of the largest multipool. The 1,024 providers that `priorityGroups` may list must share some. */
const MAX_TLS_CONTEXTS = 400;

export interface AiModel {
  /** The Backend, as `namespace/name`. */
  backend: string;
  /** The members by priority, highest first. No pool is empty. */
  pools: ResolvedMember[][];
  /** How long a member may take to begin its reply. 0 means any time. */
  attemptTimeoutMs: number;
  /** `formats` and `statusCodes` come from an LLMPolicy. */
  formats?: FormatName[];
  statusCodes?: number[];
}

/** Resolves `spec.ai`. It reports the mistakes of every member, and not only of the first that has one. */
export function resolveAi(backend: AnyBackend, tls: HostTlsRules, context: ResolveContext): AiModel | undefined {
  const written = readPools(backend.spec?.ai ?? {});
  if (!written) return context.error(Code.MissingField, "spec.ai", "names no provider; set llm or multipool");
  const identityUse = resolveIdentityUse(backend, written, context);
  const pools = written.map(({ field, members }) => {
    if (members.length === 0) {
      context.error(Code.MissingField, field, "this priority has no members; add a provider, or remove the priority");
    }
    return members.map((member) => resolveMember(member, identityUse, tls, context));
  });
  const { formats, failover } = context.policy(LLM_POLICY) ?? {};
  const annotated = resolveAttemptTimeout(backend, context);
  const attemptTimeoutMs = failover?.attemptTimeoutMs ?? annotated;
  if (!pools.every(isSound) || attemptTimeoutMs === undefined) return undefined;
  const hosts = pools.flat().map(({ upstream }) => upstream);
  checkTlsContexts(hosts, "spec.ai", context, MAX_TLS_CONTEXTS);
  if (formats) checkFormats(pools.flat(), formats, context);
  if (failover?.statusCodes && hosts.length === 1) {
    const message = "the failover.statusCodes of its LLMPolicy have no effect, as there is no other member to move to";
    context.warn(Code.IgnoredField, "spec.ai", message);
  }
  return {
    backend: qualifiedName(backend.metadata),
    pools,
    attemptTimeoutMs,
    formats,
    statusCodes: failover?.statusCodes,
  };
}

function checkFormats(members: ResolvedMember[], formats: FormatName[], context: ResolveContext): void {
  const usable = new Set(members.flatMap((member) => listedFormats({ ...member, formats })));
  for (const name of formats.filter((each) => !usable.has(each))) {
    const message = `its LLMPolicy lists the format ${name}, which none of its providers offers; remove that, or for a server of your own set hostOverride`;
    context.error(Code.InvalidValue, "spec.ai", message);
  }
}

/** The request headers that the processor sets or removes whatever a route has done to them. */
export function aiOwnHeaders(ai: AnyAiSpec): string[] {
  const members = readPools(ai)?.flatMap((pool) => pool.members.map(({ spec }) => spec)) ?? [];
  return [
    ...["host", ...CREDENTIAL_HEADERS],
    ...members.flatMap(({ authHeaderOverride }) => authHeaderOverride?.headerName?.toLowerCase() ?? []),
    ...PROVIDERS.flatMap((provider) => ownVersionHeader(provider, members) ?? []),
  ];
}

/** A request's own version counts only for a member of that provider which sets no `apiVersion`. */
function ownVersionHeader({ name, versionHeader }: Provider, members: MemberSpec[]): string | undefined {
  const blocks = members.flatMap(({ provider }) => provider[name] ?? []);
  return blocks.every((block) => "apiVersion" in block && block.apiVersion) ? versionHeader?.name : undefined;
}

function resolveAttemptTimeout({ metadata }: AnyBackend, context: ResolveContext): number | undefined {
  const text = metadata.annotations?.[ATTEMPT_TIMEOUT_ANNOTATION] ?? "0s";
  if (isDuration(text)) return millisecondsOf(text);
  const message = `${ATTEMPT_TIMEOUT_ANNOTATION} must be a duration, as in "45s" or "1m30s", or "0s" for no limit`;
  return context.error(Code.InvalidValue, "metadata.annotations", message);
}

function isSound(pool: (ResolvedMember | undefined)[]): pool is ResolvedMember[] {
  return pool.length > 0 && pool.every((member) => member !== undefined);
}
