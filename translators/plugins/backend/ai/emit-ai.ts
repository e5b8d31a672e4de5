import { createHash } from "node:crypto";
import type { Cluster } from "../../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import {
  closeIdleFirst,
  filterSlot,
  hostCluster,
  intern,
  llmRouteLimits,
  PROCESSOR_CLUSTER,
  processorCluster,
  runPreset,
  tcpKeepalive,
} from "../../../envoy/index.js";
import type { Emitted, ProviderSettings, ResolvedOptions, RouteTarget, StagedFilter } from "../../../sdk/index.js";
import { replyConversionConfig, replyConversionFilter } from "../../llm/reply-conversion.js";
import { tokenFilterConfig, tokenFilters } from "../../llm/token-counting.js";
import { TRACE_NAMESPACE } from "../../llm/wire.js";
import { UNSENT_FAILURES } from "../priorities.js";
import {
  ATTEMPT_TIMEOUT_FILTER,
  addressAttemptFilter,
  attemptTimeoutConfig,
  attemptTimeoutFilter,
  markReplyFilter,
  removeCredentialsFilter,
  reportReplyFilter,
  SAVE_CREDENTIALS_FILTER,
  SCREEN_FILTER,
  saveCredentialsFilter,
  screenedFilter,
  screenFilter,
} from "./ai-filters.js";
import { awaitConnectionFilters } from "./connection-filters.js";
import { failoverCluster, picksPerPriority } from "./failover.js";
import { isSelfHosted } from "./member-calls.js";
import { CREDENTIAL_HEADERS, signedPrefixesOf } from "./providers/registry.js";
import type { AiModel } from "./resolve-ai.js";
import type { ResolvedMember } from "./resolve-member.js";
import { CREDENTIAL_PARAMETERS, ENDPOINT_NAMESPACE, SCREENED_HEADERS } from "./wire.js";

type IdentifiedMember = ResolvedMember & { id: string; name: string };

const PROVIDER_IDLE_SECONDS = 30;

/** Envoy takes a connection before it has the body or the processor's answer, and the server may close it meanwhile. */
const RETRY_UNSENT = { retryOn: UNSENT_FAILURES, numRetries: 2 };

/** The Backend's cluster, which is called `name`, and what the processor needs to address its members. */
export function emitAi(name: string, model: AiModel, options: ResolvedOptions): Emitted {
  const { statusCodes } = model;
  const pools = withIds(model);
  const members = pools.flat();
  const mixed = new Set(members.map(({ api }) => api.provider)).size > 1;
  const retried = members.length > 1 || members.some(isSelfHosted);
  const { maxBodyBytes, maxAttemptsPerPriority } = options;
  const maxPicks = pools.length * picksPerPriority(pools.map((pool) => pool.map(({ upstream }) => upstream)));
  const providers = pools.flatMap((pool, priority) =>
    pool.map(
      ({ id, upstream, secretName, ...settings }): ProviderSettings => ({
        id,
        backend: model.backend,
        ...settings,
        ...(model.formats && { formats: model.formats }),
        mixed,
        maxBodyBytes,
        cluster: name,
        ...(retried && { retried }),
        ...(members.length > 1 && {
          failover: { priority, maxAttemptsPerPriority, maxPicks, ...(statusCodes && { statusCodes }) },
        }),
      }),
    ),
  );
  return {
    clusters: [aiCluster(name, pools, statusCodes, options), processorCluster(options)],
    trustedClusters: [PROCESSOR_CLUSTER],
    processor: { providers },
  };
}

export function aiRoute(name: string, { pools, attemptTimeoutMs }: AiModel, options: ResolvedOptions): RouteTarget {
  const passthrough = pools.flat().some(({ token }) => token.source === "client");
  return {
    cluster: name,
    failsOver: pools.flat().length > 1,
    filterConfig: {
      [SCREEN_FILTER]: runPreset(),
      ...(passthrough && { [SAVE_CREDENTIALS_FILTER]: runPreset() }),
      ...(attemptTimeoutMs > 0 && { [ATTEMPT_TIMEOUT_FILTER]: attemptTimeoutConfig(attemptTimeoutMs) }),
      ...replyConversionConfig(),
      ...tokenFilterConfig(name, options),
    },
    ...llmRouteLimits(options),
    credentials: {
      headers: [...new Set([...CREDENTIAL_HEADERS, ...SCREENED_HEADERS, ...ownHeadersOf(pools.flat())])],
      queryParameters: CREDENTIAL_PARAMETERS,
    },
  };
}

export function aiFilters(options: ResolvedOptions): StagedFilter[] {
  return [
    { stage: "Route", idle: true, filter: filterSlot(SAVE_CREDENTIALS_FILTER, saveCredentialsFilter()) },
    { stage: "Route", idle: true, filter: filterSlot(SCREEN_FILTER, screenFilter(), screenedFilter()) },
    { stage: "Route", idle: true, filter: attemptTimeoutFilter() },
    ...tokenFilters(options),
    replyConversionFilter(options),
  ];
}

/** Members that differ only in an inline token are told apart by a count. They share a host, so a swap is harmless. */
function withIds({ backend, pools }: AiModel): IdentifiedMember[][] {
  const counts = new Map<string, number>();
  const isAlone = pools.flat().length === 1;
  const identify = (member: ResolvedMember, place: string) => {
    const text = JSON.stringify({ ...member, token: member.token.source });
    const digest = createHash("sha256").update(text).digest("hex").slice(0, 24);
    const count = (counts.get(digest) ?? 0) + 1;
    counts.set(digest, count);
    const name = `Backend/${backend}/${member.api.provider}${isAlone ? "" : `-${place}`}`;
    return { id: `${backend}/${digest}${count > 1 ? `-${count}` : ""}`, name, ...member };
  };
  return pools.map((pool, priority) => pool.map((member, index) => identify(member, `${priority}-${index}`)));
}

function ownHeadersOf(members: readonly ResolvedMember[]): string[] {
  return members.flatMap(({ credentialHeader }) => credentialHeader?.name ?? []);
}

function aiCluster(
  name: string,
  members: IdentifiedMember[][],
  statusCodes: number[] | undefined,
  options: ResolvedOptions,
): Cluster {
  const pools = members.map((pool) =>
    pool.map(({ id, name: member, upstream }) => ({
      metadata: {
        [ENDPOINT_NAMESPACE]: { provider: id },
        ...(options.otlpEndpoint && { [TRACE_NAMESPACE]: { member } }),
      },
      ...upstream,
    })),
  );
  const ownHeaders = ownHeadersOf(members.flat());
  const prefixes = [...new Set(members.flat().flatMap(({ api }) => signedPrefixesOf(api)))];
  const hosts = pools.flat();
  const failsOver = hosts.length > 1;
  const selfHosted = members.flat().some(isSelfHosted);
  const http = intern(["AI", ownHeaders, prefixes, failsOver, selfHosted, options.otlpEndpoint], () => ({
    // A reply passes them from last to first.
    filters: [
      ...(failsOver ? [reportReplyFilter(options), markReplyFilter()] : []),
      removeCredentialsFilter(ownHeaders, prefixes),
      addressAttemptFilter(failsOver, options),
      ...(failsOver ? awaitConnectionFilters(options) : []),
    ],
    more: {
      // A request that goes out just as the provider closes an idle connection fails, so close it first.
      ...(selfHosted ? closeIdleFirst() : closeIdleFirst(PROVIDER_IDLE_SECONDS)),
      retryPolicy: selfHosted ? RETRY_UNSENT : undefined,
    },
  }));
  const cluster = failsOver
    ? failoverCluster({ name, pools, http, statusCodes }, options)
    : hostCluster({ name, groups: [{ hosts }], http }, options);
  cluster.upstreamConnectionOptions = tcpKeepalive();
  return cluster;
}
