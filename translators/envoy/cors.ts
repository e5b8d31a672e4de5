import type { Any } from "@bufbuild/protobuf/wkt";
import {
  CorsPolicySchema,
  CorsSchema,
} from "../../schemas/generated/proto/envoy/extensions/filters/http/cors/v3/cors_pb.js";
import type { StagedFilter } from "../sdk/plugin.js";
import { httpFilter, pack } from "./typed.js";

const CORS_FILTER = "envoy-backends.policy.cors";

/** The fields of Gateway API's CORS filter, which a TrafficPolicy's `cors` has too. */
export interface CorsRules {
  allowOrigins?: readonly string[];
  allowMethods?: readonly string[];
  allowHeaders?: readonly string[];
  exposeHeaders?: readonly string[];
  allowCredentials?: boolean;
  maxAge?: number;
}

/** The listener filter for `corsFilterConfig`. It reads its rules only from a route, so it cannot run in a slot. */
export function corsFilter(): StagedFilter {
  return { stage: "Cors", idle: true, filter: httpFilter(CORS_FILTER, CorsSchema) };
}

/** The per-route config that answers preflights and adds the CORS headers to replies. */
export function corsFilterConfig(rules: CorsRules): Record<string, Any> {
  const policy = pack(CorsPolicySchema, {
    allowOriginStringMatch: rules.allowOrigins?.map(originMatcher),
    allowMethods: rules.allowMethods?.join(", "),
    allowHeaders: rules.allowHeaders?.join(", "),
    exposeHeaders: rules.exposeHeaders?.join(", "),
    maxAge: rules.maxAge?.toString(),
    allowCredentials: rules.allowCredentials || undefined,
    // The backend could otherwise allow an origin that the policy does not.
    forwardNotMatchingPreflights: false,
  });
  return { [CORS_FILTER]: policy };
}

/** A browser sends its origin in lower case, and without the port that its scheme implies. */
function originMatcher(written: string) {
  const origin = written.toLowerCase().replace(/^(?:(http:.*):80|(https:.*):443)$/, "$1$2");
  // Envoy takes an exact `*` for every origin.
  if (origin === "*" || !origin.includes("*")) return { matchPattern: { case: "exact", value: origin } } as const;
  const anyHost = written.endsWith("*") ? ".+" : "[^/:]+";
  const regex = origin.replaceAll(".", "\\.").replace("*", anyHost);
  return { matchPattern: { case: "safeRegex", value: { regex } } } as const;
}
