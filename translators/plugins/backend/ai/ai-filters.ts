import type { Any } from "@bufbuild/protobuf/wkt";
import { HeaderValueOption_HeaderAppendAction } from "../../../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import { ExternalProcessorSchema } from "../../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/ext_proc_pb.js";
import { ProcessingMode_HeaderSendMode } from "../../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import {
  HeaderMutationPerRouteSchema,
  HeaderMutationSchema,
} from "../../../../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
import { ConfigSchema as HeaderToMetadataSchema } from "../../../../schemas/generated/proto/envoy/extensions/filters/http/header_to_metadata/v3/header_to_metadata_pb.js";
import type { HttpFilter } from "../../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import {
  httpFilter,
  PROCESSOR_CLUSTER,
  pack,
  processorService,
  seconds,
  withoutProcessorSpans,
} from "../../../envoy/index.js";
import { type ResolvedOptions, sortedUnique } from "../../../sdk/index.js";
import { replyMarks } from "../../llm/reply-conversion.js";
import {
  ATTEMPTS_NAMESPACE,
  CONVERSION_NAMESPACE,
  MESSAGE_TIMEOUT_SECONDS,
  METER_NAMESPACE,
  ORIGINAL_NAMESPACE,
} from "../../llm/wire.js";
import { CREDENTIAL_HEADERS, OWN_REPLY_HEADERS } from "./providers/registry.js";
import {
  AI_REPLY_STREAM_HEADER,
  AI_STREAM_HEADER,
  CLIENT_MARK,
  CONNECTED_ATTRIBUTE,
  CREDENTIAL_PARAMETERS,
  CREDENTIALS_NAMESPACE,
  EXCUSED_HEADER,
  FINAL_HEADER,
  PICK_COUNT_ATTRIBUTE,
  PROVIDER_ATTRIBUTE,
  REQUEST_ID_ATTRIBUTE,
  SCREENED_HEADERS,
  SCREENED_NAMESPACE,
  UNADDRESSED_HEADER,
  UNADDRESSED_VALUE,
} from "./wire.js";

export const SAVE_CREDENTIALS_FILTER = "envoy-backends.ai.save-credentials";
export const SCREEN_FILTER = "envoy-backends.ai.screen";
const SCREENED_FILTER = "envoy-backends.ai.screened";
export const ATTEMPT_TIMEOUT_FILTER = "envoy-backends.ai.attempt-timeout";

/** The reply headers that speak for the provider's origin or its proxies, and would be taken for the gateway's. */
const ORIGIN_HEADERS = [
  ...["set-cookie", "clear-site-data", "strict-transport-security", "alt-svc", "access-control-*"],
  ...["content-security-policy*", "nel", "report-to", "reporting-endpoints", "cf-*"],
  ...[FINAL_HEADER, "x-envoy-upstream-*"],
];

const REPORTED_HEADERS = [":status", "retry-after", "retry-after-ms"];

const { ADD_IF_ABSENT, OVERWRITE_IF_EXISTS, OVERWRITE_IF_EXISTS_OR_ADD } = HeaderValueOption_HeaderAppendAction;

const removal = (value: string) => ({ action: { case: "remove", value } }) as const;

/** A final `*` stands for any ending. One regular expression for all would exceed Envoy's default limit on their size. */
function patternRemoval(name: string) {
  if (!name.endsWith("*")) return removal(name);
  const keyMatcher = { matchPattern: { case: "prefix", value: name.slice(0, -1) } } as const;
  return { action: { case: "removeOnMatch", value: { keyMatcher } } } as const;
}

const change = (key: string, value: string, appendAction: HeaderValueOption_HeaderAppendAction) =>
  ({ action: { case: "append", value: { header: { key, value }, appendAction } } }) as const;

/** The listener filter that copies the client's credential for `Passthrough`, once, before any attempt removes it. */
export function saveCredentialsFilter(): HttpFilter {
  return httpFilter(SAVE_CREDENTIALS_FILTER, HeaderToMetadataSchema, {
    requestRules: [...CREDENTIAL_HEADERS, ":path"].map((header) => ({
      header,
      onHeaderPresent: { metadataNamespace: CREDENTIALS_NAMESPACE, key: header },
    })),
  });
}

/**
 * The listener filter that marks the client's own values of the screened headers, before the route changes any. To
 * remove them here would not do, as a `Passthrough` member gets some of them, unless the route removes those.
 */
export function screenFilter(): HttpFilter {
  return httpFilter(SCREEN_FILTER, HeaderMutationSchema, {
    mutations: {
      requestMutations: SCREENED_HEADERS.map((name) =>
        change(name, `${CLIENT_MARK}%REQ(${name})%`, OVERWRITE_IF_EXISTS),
      ),
      responseMutations: [FINAL_HEADER, EXCUSED_HEADER].map(removal),
    },
  });
}

/** The listener filter that vouches for `screenFilter`. On a listener that lacks both, every value counts as the client's. */
export function screenedFilter(): HttpFilter {
  return httpFilter(SCREENED_FILTER, HeaderToMetadataSchema, {
    requestRules: [{ header: ":method", onHeaderPresent: { metadataNamespace: SCREENED_NAMESPACE, key: "method" } }],
  });
}

/** The listener filter that `attemptTimeoutConfig` switches on. */
export function attemptTimeoutFilter(): HttpFilter {
  return httpFilter(ATTEMPT_TIMEOUT_FILTER, HeaderMutationSchema);
}

/**
 * Envoy ignores `per_try_timeout` in a cluster's retry policy, and a route's would also bind the Backends that share its
 * rule. The router takes the same limit from this header, which each share of a rule can set for itself.
 */
export function attemptTimeoutConfig(milliseconds: number): Any {
  const header = change("x-envoy-upstream-rq-per-try-timeout-ms", String(milliseconds), OVERWRITE_IF_EXISTS_OR_ADD);
  return pack(HeaderMutationPerRouteSchema, { mutations: { requestMutations: [header] } });
}

/**
 * The upstream filter that removes the client's credentials and those of the attempt before, and the provider's own
 * headers from the reply. The route's changes to the reply come after it.
 *
 * If the processor ends its stream without an answer, Envoy goes on with the request as it is. So this also adds a
 * header whose value HTTP forbids: unless the processor removes it, Envoy answers 503 and sends nothing.
 */
export function removeCredentialsFilter(furtherHeaders: readonly string[], prefixes: readonly string[]): HttpFilter {
  // After a route's rewrite, `x-envoy-original-path` holds the client's path with its query.
  const headers = sortedUnique([...CREDENTIAL_HEADERS, "x-envoy-original-path", ...furtherHeaders], (name) => name);
  return httpFilter("envoy-backends.ai.remove-credentials", HeaderMutationSchema, {
    mutations: {
      requestMutations: [
        ...headers.map(removal),
        ...prefixes.map((prefix) => patternRemoval(`${prefix}*`)),
        change(UNADDRESSED_HEADER, UNADDRESSED_VALUE, OVERWRITE_IF_EXISTS_OR_ADD),
      ],
      queryParameterMutations: CREDENTIAL_PARAMETERS.map((remove) => ({ remove })),
      responseMutations: [...[...ORIGIN_HEADERS, ...OWN_REPLY_HEADERS].map(patternRemoval), ...replyMarks()],
    },
  });
}

/** The upstream filter that has the processor address each attempt. It sends the body only if the processor asks. */
export function addressAttemptFilter(failsOver: boolean, options: ResolvedOptions): HttpFilter {
  return httpFilter("envoy-backends.ai.processor", ExternalProcessorSchema, {
    grpcService: processorService(PROCESSOR_CLUSTER, { [AI_STREAM_HEADER]: "true" }),
    ...withoutProcessorSpans(options),
    processingMode: { responseHeaderMode: ProcessingMode_HeaderSendMode.SKIP },
    allowModeOverride: true,
    messageTimeout: seconds(MESSAGE_TIMEOUT_SECONDS),
    maxMessageTimeout: seconds(MESSAGE_TIMEOUT_SECONDS),
    requestAttributes: [
      PROVIDER_ATTRIBUTE,
      ...(failsOver ? [PICK_COUNT_ATTRIBUTE, REQUEST_ID_ATTRIBUTE, CONNECTED_ATTRIBUTE] : []),
    ],
    mutationRules: { allowAllRouting: true, allowEnvoy: true, disallowIsError: true },
    metadataOptions: {
      forwardingNamespaces: {
        untyped: [
          CREDENTIALS_NAMESPACE,
          ORIGINAL_NAMESPACE,
          ATTEMPTS_NAMESPACE,
          SCREENED_NAMESPACE,
          METER_NAMESPACE,
          CONVERSION_NAMESPACE,
        ],
      },
      receivingNamespaces: { untyped: [ORIGINAL_NAMESPACE, ATTEMPTS_NAMESPACE, CONVERSION_NAMESPACE] },
    },
  });
}

/** The upstream filter that tells Envoy's retries and ejections what the processor decided about a multipool's attempt. */
export function markReplyFilter(): HttpFilter {
  const copy = (key: string, header: string) =>
    change(header, `%DYNAMIC_METADATA(${ATTEMPTS_NAMESPACE}:${key})%`, ADD_IF_ABSENT);
  return httpFilter("envoy-backends.ai.mark-reply", HeaderMutationSchema, {
    mutations: { responseMutations: [copy("excused", EXCUSED_HEADER), copy("final", FINAL_HEADER)] },
  });
}

/**
 * The upstream filter that copies the head of each reply in a multipool to the processor. It has a stream of its own,
 * which may fail. That opens with the attempt, so that one which gets no reply is seen too.
 *
 * No upstream filter may make a reply wait. If all of the reply arrives meanwhile and the client's connection is
 * congested, Envoy 1.40 pauses an upstream stream that it has already freed, and crashes.
 */
export function reportReplyFilter(options: ResolvedOptions): HttpFilter {
  return httpFilter("envoy-backends.ai.report-reply", ExternalProcessorSchema, {
    grpcService: processorService(PROCESSOR_CLUSTER, { [AI_REPLY_STREAM_HEADER]: "true" }),
    statPrefix: "reply",
    ...withoutProcessorSpans(options),
    observabilityMode: true,
    failureModeAllow: true,
    deferredCloseTimeout: seconds(1),
    forwardRules: {
      allowedHeaders: {
        patterns: REPORTED_HEADERS.map((value) => ({ matchPattern: { case: "exact" as const, value } })),
      },
    },
    requestAttributes: [PROVIDER_ATTRIBUTE, REQUEST_ID_ATTRIBUTE],
  });
}
