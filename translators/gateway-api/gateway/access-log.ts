import { StdoutAccessLogSchema } from "../../../schemas/generated/proto/envoy/extensions/access_loggers/stream/v3/stream_pb.js";
import { ConfigSchema as HeaderToMetadataSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_to_metadata/v3/header_to_metadata_pb.js";
import type { HttpFilter } from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { httpFilter, typedConfig } from "../../envoy/typed.js";

const NAMESPACE = "envoy_backends.client";

/** Format strings for the request as its client sent it, less the query. They need `saveRequestLineFilter`. */
export const REQUEST_LINE = {
  method: asClientSent("method", { command: "REQ", param: ":METHOD" }),
  host: asClientSent("authority", { command: "REQ", param: ":AUTHORITY" }),
  path: asClientSent("path", { command: "PATH", param: "NQ:ORIG_OR_PATH" }),
};

const FIELDS = {
  time: "%START_TIME%",
  client: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%",
  ...REQUEST_LINE,
  status: "%RESPONSE_CODE%",
  details: "%RESPONSE_CODE_DETAILS%",
  durationMs: "%DURATION%",
  bytesIn: "%BYTES_RECEIVED%",
  bytesOut: "%BYTES_SENT%",
  route: "%ROUTE_NAME%",
  cluster: "%UPSTREAM_CLUSTER%",
  upstream: "%UPSTREAM_HOST%",
  member: "%DYNAMIC_METADATA(envoy_backends.ai.attempts:member)%",
  attempts: "%UPSTREAM_REQUEST_ATTEMPT_COUNT%",
  requestId: "%REQ(X-REQUEST-ID)%",
};

/** One line of JSON for each request, on Envoy's stdout. It needs `saveRequestLineFilter`. */
export function jsonAccessLog() {
  const format = { case: "jsonFormat", value: FIELDS } as const;
  return {
    name: "envoy.access_loggers.stdout",
    configType: typedConfig(StdoutAccessLogSchema, { accessLogFormat: { case: "logFormat", value: { format } } }),
  };
}

/** Rewrites, Lambda's filter and the processor all change a request in place, so logs and spans need a copy from before. */
export function saveRequestLineFilter(): HttpFilter {
  // The query may hold a client's key.
  const withoutQuery = { pattern: { regex: "\\?.*" }, substitution: "" };
  return httpFilter("envoy-backends.request-line", HeaderToMetadataSchema, {
    requestRules: ["method", "authority", "path"].map((key) => ({
      header: `:${key}`,
      onHeaderPresent: {
        metadataNamespace: NAMESPACE,
        key,
        regexValueRewrite: key === "path" ? withoutQuery : undefined,
      },
    })),
  });
}

/** A request that Envoy refuses before any filter has no copy, but then nothing has changed it either. */
function asClientSent(key: string, live: { command: string; param: string }): string {
  return firstOf({ command: "DYNAMIC_METADATA", param: `${NAMESPACE}:${key}` }, live);
}

/** A format string for the first of Envoy's operators that has a value. */
export function firstOf(...operators: { command: string; param?: string }[]): string {
  return `%COALESCE(${JSON.stringify({ operators })})%`;
}
