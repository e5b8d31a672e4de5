// The upstream filters of a pool that has an LLMPolicy. Envoy builds them anew for each attempt.

import { HeaderValueOption_HeaderAppendAction } from "../../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import { ExtensionWithMatcherSchema } from "../../../schemas/generated/proto/envoy/extensions/common/matching/v3/extension_matcher_pb.js";
import { SkipFilterSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/common/matcher/action/v3/skip_action_pb.js";
import { ExternalProcessorSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/ext_proc_pb.js";
import { ProcessingMode_HeaderSendMode as HeaderMode } from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import { HeaderMutationSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
import { LuaSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/lua/v3/lua_pb.js";
import type { HttpFilter } from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { HttpRequestHeaderMatchInputSchema } from "../../../schemas/generated/proto/envoy/type/matcher/v3/http_inputs_pb.js";
import {
  httpFilter,
  PROCESSOR_CLUSTER,
  pack,
  processorService,
  seconds,
  withoutProcessorSpans,
} from "../../envoy/index.js";
import type { ResolvedOptions } from "../../sdk/index.js";
import { callsOfFormat, FORMAT_NAMES } from "../llm/calls.js";
import { replyMarks } from "../llm/reply-conversion.js";
import { ATTEMPTS_NAMESPACE, CONVERSION_NAMESPACE, MESSAGE_TIMEOUT_SECONDS, ORIGINAL_NAMESPACE } from "../llm/wire.js";
import type { FallbackConfig } from "./fallback-config.js";
import {
  DESTINATION,
  LB_NAMESPACE,
  NO_REPLY,
  POD_ATTEMPT_METADATA,
  POD_STATUS,
  type PodAttempt,
  SPILL_NOTICE_METADATA,
  SPILLED,
  type SpillNotice,
  TARGET_MODEL,
} from "./picker-protocol.js";
import type { PoolPolicy } from "./resolve-policy.js";
import type { PoolModel } from "./resolve-pool.js";

/** The request header that holds `member:` and the id of the fallback's member that Envoy chose. A Pod has no id. */
const HOST_HEADER = "x-envoy-backends-host";
const POD_HOSTS = ["member:", "member:-"];

/** The request header that says which stream to the processor an attempt needs, if any. */
const STEP_HEADER = "x-envoy-backends-step";
const STEPS = ["none", "prepare", "notify"] as const;

/** The reply header by which one retry policy tells a Pod's status from the fallback's: `pod-503` or `member-503`. */
export const REPLY_HEADER = "x-envoy-backends-reply";

export const setHeader = (key: string, value: string) => {
  const appendAction = HeaderValueOption_HeaderAppendAction.OVERWRITE_IF_EXISTS_OR_ADD;
  return { action: { case: "append", value: { header: { key, value }, appendAction } } } as const;
};

export const removeHeader = (value: string) => ({ action: { case: "remove", value } }) as const;

/** Removes the request headers that name a Pod. */
export function removePick({ destinationHeader }: ResolvedOptions) {
  return [...new Set([DESTINATION, destinationHeader])].map(removeHeader);
}

/** The filters of a pool that has no fallback. */
export function podFilters(pool: string, policy: PoolPolicy, options: ResolvedOptions): HttpFilter[] {
  return [
    recordFilter(policy),
    ...(policy.formats ? [onlyInStep("prepare", prepareFilter(pool, policy, options))] : []),
    tidyFilter([STEP_HEADER]),
  ];
}

/**
 * The filters for the Pods and for the fallback's members, each of which skips the other's attempts. They must share
 * a chain, as Envoy runs that of the cluster which the route names, and not that of the cluster which has the host.
 */
export function podAndFallbackFilters(
  { id: pool, skipsPicker }: PoolModel,
  policy: PoolPolicy,
  fallback: FallbackConfig,
  options: ResolvedOptions,
): HttpFilter[] {
  const tellHost = httpFilter("envoy-backends.pool.host", HeaderMutationSchema, {
    mutations: { requestMutations: [setHeader(HOST_HEADER, `member:${fallback.memberFormat}`)] },
  });
  const hidePick = httpFilter("envoy-backends.pool.hide-pick", HeaderMutationSchema, {
    mutations: { requestMutations: removePick(options) },
  });
  return [
    tellHost,
    recordFilter(policy, fallback.sparePicks),
    onlyInStep("prepare", prepareFilter(pool, policy, options)),
    onlyInStep("notify", notifyFilter({ pool, fallback: fallback.name, skipsPicker }, options)),
    ...[hidePick, ...fallback.filters].map((filter) => skipForHeaderValues(HOST_HEADER, POD_HOSTS, filter)),
    tidyFilter([HOST_HEADER, STEP_HEADER]),
  ];
}

/**
 * Chooses an attempt's step, and keeps the record of attempts in the request's metadata. It never waits, which a reply
 * must not do upstream. The empty marker tells the fallback that a history may hold replies which the pool converted.
 */
const RECORD_SCRIPT = `local pod_hosts = { ${POD_HOSTS.map((host) => `["${host}"] = true`).join(", ")} }
local function is_lacked(headers)
  local path = headers:get(":path"):match("^[^?]*"):gsub("/$", "")
  for _, call in ipairs(lacked_calls) do
    if path:sub(-#call) == call then return true end
  end
end
function envoy_on_request(handle)
  local headers, metadata = handle:headers(), handle:streamInfo():dynamicMetadata()
  local lb = metadata:get("${LB_NAMESPACE}") or {}
  if not has_fallback or pod_hosts[headers:get("${HOST_HEADER}")] then
    local changes = lb["${TARGET_MODEL}"] or is_lacked(headers) or metadata:get("${ORIGINAL_NAMESPACE}")
    headers:replace("${STEP_HEADER}", changes and "prepare" or "none")
    metadata:set("${ATTEMPTS_NAMESPACE}", "member", pool)
    if has_fallback then metadata:set("${LB_NAMESPACE}", "${POD_STATUS}", "${NO_REPLY}") end
  elseif lb["${SPILLED}"] then
    headers:replace("${STEP_HEADER}", "none")
  else
    headers:replace("${STEP_HEADER}", "notify")
    metadata:set("${LB_NAMESPACE}", "${SPILLED}", true)
    metadata:set("${ATTEMPTS_NAMESPACE}", "sparePicks", spare_picks)
    if is_lacked(headers) then metadata:set("${CONVERSION_NAMESPACE}", "marker", "") end
  end
end
function envoy_on_response(handle)
  if not has_fallback then return end
  local headers, metadata = handle:headers(), handle:streamInfo():dynamicMetadata()
  local status = headers:get(":status")
  if metadata:get("${LB_NAMESPACE}")["${SPILLED}"] then return headers:replace("${REPLY_HEADER}", "member-" .. status) end
  metadata:set("${LB_NAMESPACE}", "${POD_STATUS}", status)
  headers:replace("${REPLY_HEADER}", "pod-" .. status)
  -- Envoy retries no reply that has this header.
  headers:remove("x-envoy-ratelimited")
end
`;

function recordFilter({ member, formats = FORMAT_NAMES, fallback }: PoolPolicy, sparePicks = 0): HttpFilter {
  const lacked = FORMAT_NAMES.filter((name) => !formats.includes(name)).flatMap(callsOfFormat);
  const script = `local pool, has_fallback, spare_picks = ${JSON.stringify(member)}, ${Boolean(fallback)}, ${sparePicks}
local lacked_calls = { ${lacked.map((call) => JSON.stringify(call)).join(", ")} }
${RECORD_SCRIPT}`;
  return httpFilter("envoy-backends.pool.record", LuaSchema, {
    defaultSourceCode: { specifier: { case: "inlineString", value: script } },
  });
}

/** Has the host's processor rename the model and convert the format. Envoy keeps the client's body for the next attempt. */
function prepareFilter(pool: string, { formats }: PoolPolicy, options: ResolvedOptions): HttpFilter {
  const attempt: PodAttempt = { pool, formats, maxBodyBytes: options.maxBodyBytes };
  return httpFilter("envoy-backends.pool.prepare", ExternalProcessorSchema, {
    grpcService: processorService(PROCESSOR_CLUSTER, { [POD_ATTEMPT_METADATA]: JSON.stringify(attempt) }),
    statPrefix: "prepare",
    ...withoutProcessorSpans(options),
    processingMode: { responseHeaderMode: HeaderMode.SKIP },
    allowModeOverride: true,
    messageTimeout: seconds(MESSAGE_TIMEOUT_SECONDS),
    mutationRules: { allowAllRouting: true, disallowIsError: true },
    metadataOptions: {
      forwardingNamespaces: { untyped: [LB_NAMESPACE, ORIGINAL_NAMESPACE] },
      receivingNamespaces: { untyped: [ORIGINAL_NAMESPACE, CONVERSION_NAMESPACE] },
    },
  });
}

/** Tells the host's processor of a spill, whoever the picker is and whether or not it is up. Nothing waits for it. */
function notifyFilter(notice: SpillNotice, options: ResolvedOptions): HttpFilter {
  return httpFilter("envoy-backends.pool.notify", ExternalProcessorSchema, {
    grpcService: processorService(PROCESSOR_CLUSTER, { [SPILL_NOTICE_METADATA]: JSON.stringify(notice) }),
    statPrefix: "spill",
    ...withoutProcessorSpans(options),
    processingMode: { responseHeaderMode: HeaderMode.SKIP },
    observabilityMode: true,
    failureModeAllow: true,
    deferredCloseTimeout: seconds(1),
    forwardRules: { allowedHeaders: { patterns: [{ matchPattern: { case: "exact", value: ":method" } }] } },
    metadataOptions: { forwardingNamespaces: { untyped: [LB_NAMESPACE] } },
  });
}

function tidyFilter(ownHeaders: string[]): HttpFilter {
  return httpFilter("envoy-backends.pool.tidy", HeaderMutationSchema, {
    mutations: { requestMutations: ownHeaders.map(removeHeader), responseMutations: replyMarks() },
  });
}

function onlyInStep(step: (typeof STEPS)[number], filter: HttpFilter): HttpFilter {
  const others = STEPS.filter((other) => other !== step);
  return skipForHeaderValues(STEP_HEADER, others, filter);
}

/** Wraps a filter, which then does not run for a request whose header has one of these values. */
function skipForHeaderValues(
  headerName: string,
  values: readonly string[],
  { name, configType }: HttpFilter,
): HttpFilter {
  const skip = { onMatch: { case: "action", value: { name: "skip", typedConfig: pack(SkipFilterSchema) } } } as const;
  const input = { name: "header", typedConfig: pack(HttpRequestHeaderMatchInputSchema, { headerName }) };
  const map = Object.fromEntries(values.map((value) => [value, skip]));
  return httpFilter(name, ExtensionWithMatcherSchema, {
    extensionConfig: { name, typedConfig: configType.case === "typedConfig" ? configType.value : undefined },
    xdsMatcher: {
      matcherType: { case: "matcherTree", value: { input, treeType: { case: "exactMatchMap", value: { map } } } },
    },
  });
}
