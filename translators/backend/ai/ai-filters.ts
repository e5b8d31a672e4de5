import type { Any } from "@bufbuild/protobuf/wkt";
import { HeaderValueOption_HeaderAppendAction } from "../../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import { ExternalProcessorSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/ext_proc_pb.js";
import { ProcessingMode_HeaderSendMode } from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import {
  HeaderMutationPerRouteSchema,
  HeaderMutationSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
import { ConfigSchema as HeaderToMetadataSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_to_metadata/v3/header_to_metadata_pb.js";
import type { HttpFilter } from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { PROCESSOR_CLUSTER, processorService } from "../../envoy/processor.js";
import { httpFilter, pack, seconds } from "../../envoy/typed.js";
import { sortedUnique } from "../../order.js";
import { CREDENTIAL_HEADERS } from "./providers.js";
import {
  AI_STREAM_HEADER,
  CREDENTIAL_PARAMETERS,
  CREDENTIALS_NAMESPACE,
  ORIGINAL_NAMESPACE,
  PROVIDER_ATTRIBUTE,
} from "./wire.js";

export const SAVE_CREDENTIALS_FILTER = "envoy-backends.ai.save-credentials";
export const ATTEMPT_TIMEOUT_FILTER = "envoy-backends.ai.attempt-timeout";

const WITHHELD_HEADERS = [
  ...CREDENTIAL_HEADERS,
  "cookie",
  "proxy-authorization",
  "ocp-apim-subscription-key",
  // After a route's rewrite, it holds the client's path with its query.
  "x-envoy-original-path",
  // Google obeys this, and another method on an allowed path is another call.
  "x-http-method-override",
  // It describes the client's connection, and a provider may take it for its own and refuse plaintext.
  "x-forwarded-proto",
];

/** The listener filter that copies the client's credential for `Passthrough`, once, before any attempt removes it. */
export function saveCredentialsFilter(): HttpFilter {
  return httpFilter(SAVE_CREDENTIALS_FILTER, HeaderToMetadataSchema, {
    requestRules: [...CREDENTIAL_HEADERS, ":path"].map((header) => ({
      header,
      onHeaderPresent: { metadataNamespace: CREDENTIALS_NAMESPACE, key: header },
    })),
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
  const value = {
    header: { key: "x-envoy-upstream-rq-per-try-timeout-ms", value: String(milliseconds) },
    appendAction: HeaderValueOption_HeaderAppendAction.OVERWRITE_IF_EXISTS_OR_ADD,
  };
  return pack(HeaderMutationPerRouteSchema, {
    mutations: { requestMutations: [{ action: { case: "append", value } }] },
  });
}

/**
 * The upstream filter that removes the client's credentials and those of the attempt before. The processor cannot be
 * left to do it: if it ends its stream without an answer, Envoy sends the request on as it is.
 */
export function removeCredentialsFilter(furtherHeaders: readonly string[]): HttpFilter {
  const headers = sortedUnique([...WITHHELD_HEADERS, ...furtherHeaders], (name) => name);
  return httpFilter("envoy-backends.ai.remove-credentials", HeaderMutationSchema, {
    mutations: {
      requestMutations: headers.map((value) => ({ action: { case: "remove", value } }) as const),
      queryParameterMutations: CREDENTIAL_PARAMETERS.map((remove) => ({ remove })),
    },
  });
}

/** The upstream filter that has the processor address each attempt. It sends the body only if the processor asks. */
export function addressAttemptFilter(): HttpFilter {
  return httpFilter("envoy-backends.ai.processor", ExternalProcessorSchema, {
    grpcService: processorService(PROCESSOR_CLUSTER, { [AI_STREAM_HEADER]: "true" }),
    processingMode: { responseHeaderMode: ProcessingMode_HeaderSendMode.SKIP },
    allowModeOverride: true,
    messageTimeout: seconds(30),
    requestAttributes: [PROVIDER_ATTRIBUTE],
    mutationRules: { allowAllRouting: true, disallowIsError: true },
    metadataOptions: {
      forwardingNamespaces: { untyped: [CREDENTIALS_NAMESPACE, ORIGINAL_NAMESPACE] },
      receivingNamespaces: { untyped: [ORIGINAL_NAMESPACE] },
    },
  });
}
