import type { MessageInitShape } from "@bufbuild/protobuf";
import { Code, checkHeaderName, type ResolveContext } from "../../../../sdk/index.js";
import { optionalDuration, optionalMs } from "../durations.js";
import { checkSize, emitGrpcService, type GrpcService, resolveGrpcService } from "../extension-service.js";
import { type Envoy, type ExtensionSpec, type Field, type PolicySpec, useExtension } from "../field.js";
import { layered, oneLayer } from "../levels.js";
import { applyCalls, type Calls, type ExtensionCall, LEVELS, slotName } from "../service-slots.js";

type EntrySpec = NonNullable<NonNullable<PolicySpec["rateLimit"]>["global"]>["descriptors"][number]["entries"][number];

type Entry =
  | { type: "generic"; key: string; value: string }
  | { type: "header"; key: string; header: string }
  | { type: "address" };

interface Settings {
  service: GrpcService;
  domain: string;
  failOpen: boolean;
  timeoutMs?: number;
  sendsHeaders: boolean;
}

interface Call extends Settings, ExtensionCall {
  descriptors: Entry[][];
}

const PLACE = "globalRateLimit";
const FIELD = "spec.rateLimit.global";

export const globalRateLimit: Field<Calls<Call>> = {
  name: "rateLimit.global",
  extension: { type: "rateLimit", resolve: resolveExtension },

  resolve(spec, context) {
    const limit = spec.rateLimit?.global;
    if (!limit) return undefined;
    checkSize(limit, FIELD, context);
    const descriptors = limit.descriptors.map(({ entries }, i) =>
      entries.flatMap((entry, j) => resolveEntry(entry, `${FIELD}.descriptors[${i}].entries[${j}]`, context) ?? []),
    );
    const used = useExtension<Settings>(
      "rateLimit",
      { ...limit.extensionRef, field: `${FIELD}.extensionRef` },
      context,
    );
    return used && oneLayer<Call>({ ...used.settings, extension: used.name, place: PLACE, descriptors });
  },

  ...layered(),

  // After the local limit, which thus shields the service.
  filters: (envoy) =>
    LEVELS.map((level, index) => ({
      stage: "RateLimit",
      weight: 1 + index,
      filter: envoy.filterSlot(slotName(PLACE, level)),
    })),

  apply: (layers, envoy) =>
    applyCalls(layers, [PLACE], envoy, (call, slot) => ({ [slot]: envoy.runInSlot(emitFilter(call, envoy)) })),
};

function resolveExtension({ rateLimit }: ExtensionSpec, context: ResolveContext): Settings | undefined {
  if (!rateLimit) return undefined;
  checkSize(rateLimit, "spec.rateLimit", context);
  const { domain, failOpen = true, timeout, xRateLimitHeaders } = rateLimit;
  if (domain === "")
    context.error(Code.MissingField, "spec.rateLimit.domain", "name a domain that the rate limit service knows");
  const service = resolveGrpcService(rateLimit.grpcService, "spec.rateLimit.grpcService", context);
  const sendsHeaders = xRateLimitHeaders === "DraftVersion03";
  return service && { service, domain, failOpen, timeoutMs: optionalMs(timeout), sendsHeaders };
}

function resolveEntry({ type, generic, header }: EntrySpec, field: string, context: ResolveContext): Entry | undefined {
  switch (type) {
    case "Generic":
      if (!generic) return context.error(Code.MissingField, `${field}.generic`, "give the entry's key and value");
      // A runtime flag of Envoy's decides whether the value is a format string, so no escape is right for both.
      if (generic.value.includes("%"))
        return context.error(Code.InvalidValue, `${field}.generic.value`, "Envoy may take % for a command; remove it");
      return { type: "generic", ...generic };
    case "Header":
      if (!header) return context.error(Code.MissingField, `${field}.header`, "name the header to count by");
      checkHeaderName(header.replace(/^:/, ""), `${field}.header`, context);
      return { type: "header", key: header, header };
    case "Path":
      return { type: "header", key: "path", header: ":path" };
    case "RemoteAddress":
      return { type: "address" };
  }
}

function emitFilter({ service, domain, failOpen, timeoutMs, sendsHeaders, descriptors }: Call, envoy: Envoy) {
  const { RateLimitSchema, RateLimit_XRateLimitHeadersRFCVersion: Headers } = envoy.rateLimit;
  return envoy.httpFilter("envoy.filters.http.ratelimit", RateLimitSchema, {
    domain,
    timeout: optionalDuration(timeoutMs, envoy),
    failureModeDeny: !failOpen,
    rateLimitService: { grpcService: emitGrpcService(service, envoy, timeoutMs) },
    enableXRatelimitHeaders: sendsHeaders ? Headers.DRAFT_VERSION_03 : Headers.OFF,
    rateLimits: descriptors.map((entries) => ({
      actions: entries.map(actionOf),
    })),
  });
}

function actionOf(entry: Entry): MessageInitShape<Envoy["route"]["RateLimit_ActionSchema"]> {
  switch (entry.type) {
    case "generic":
      return {
        actionSpecifier: { case: "genericKey", value: { descriptorKey: entry.key, descriptorValue: entry.value } },
      };
    case "header":
      return {
        actionSpecifier: { case: "requestHeaders", value: { descriptorKey: entry.key, headerName: entry.header } },
      };
    case "address":
      return { actionSpecifier: { case: "remoteAddress", value: {} } };
  }
}
