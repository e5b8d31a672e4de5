// A filter can have a request matched again after the guards have run, and the new route's guards would then be passed
// by. So a stamp before each guard records whose config it ran with, and a last filter answers 403 unless the stamps are
// those of the final route.
import { createHash } from "node:crypto";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Any } from "@bufbuild/protobuf/wkt";
import { RBAC_Action } from "../../schemas/generated/proto/envoy/config/rbac/v3/rbac_pb.js";
import { ConfigSchema as HeaderToMetadataSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/header_to_metadata/v3/header_to_metadata_pb.js";
import {
  RBACPerRouteSchema,
  RBACSchema,
} from "../../schemas/generated/proto/envoy/extensions/filters/http/rbac/v3/rbac_pb.js";
import type { ExprSchema } from "../../schemas/generated/proto/google/api/expr/v1alpha1/syntax_pb.js";
import { httpFilter, pack } from "../envoy/typed.js";
import type { ResolvedOptions } from "../sdk/options.js";
import type { FilterStage, StagedFilter } from "../sdk/plugin.js";

const GUARD_STAGES: readonly FilterStage[] = ["Waf", "AuthN", "AuthZ", "RateLimit"];
const NAMESPACE = "envoy_backends.guards";
/** For the guards that run before authentication. They cannot forge who the client is. */
const EARLY_NAMESPACE = "envoy_backends.early_guards";
const CHECK_FILTER = "envoy-backends.guards.check";
const STAMP_SUFFIX = ".stamp";

/** A guard's filter on one route, and the keys of the policies that give it its config. */
export interface Guard {
  name: string;
  stage: FilterStage;
  policies: readonly string[];
}

/** Keeps a route from leaving the stamp of a guard that it has lifted. No request has this header. */
export const NO_STAMP = pack(HeaderToMetadataSchema, {
  requestRules: [{ header: ":status", onHeaderPresent: { metadataNamespace: NAMESPACE, key: "none" } }],
});

export function isGuard({ stage }: Pick<StagedFilter, "stage">): boolean {
  return GUARD_STAGES.includes(stage);
}

export function isStamp(filterName: string): boolean {
  return filterName.endsWith(STAMP_SUFFIX);
}

/** The filters that a policy's guard needs beside it. */
export function stampFilters({ stage, weight = 0, filter }: StagedFilter): StagedFilter[] {
  return [
    { stage, weight: weight - 0.5, filter: httpFilter(filter.name + STAMP_SUFFIX, HeaderToMetadataSchema) },
    { stage: "Route", weight: Number.MAX_SAFE_INTEGER, filter: httpFilter(CHECK_FILTER, RBACSchema) },
  ];
}

/** The per-route config for a route's guards. Routes with the same policies agree. */
export function stampConfig(guards: readonly Guard[], { untrustedBackends }: ResolvedOptions): Record<string, Any> {
  if (guards.length === 0) return {};
  const stamps = guards.map(({ name, stage, policies }) => ({
    metadataNamespace: stage === "Waf" ? EARLY_NAMESPACE : NAMESPACE,
    key: name,
    value: createHash("sha256").update(policies.join()).digest("base64url").slice(0, 22),
  }));
  const written = stamps.map((onHeaderPresent) => [
    onHeaderPresent.key + STAMP_SUFFIX,
    pack(HeaderToMetadataSchema, { requestRules: [{ header: ":method", onHeaderPresent }] }),
  ]);
  // Another author's service could change what this route's guards have checked or set, and then send the request here.
  const admitsNoOthers = untrustedBackends && guards.some(({ stage }) => stage === "AuthN" || stage === "AuthZ");
  const condition = admitsNoOthers ? stampCountIs(guards.filter(({ stage }) => stage !== "Waf").length) : undefined;
  const check = pack(RBACPerRouteSchema, { rbac: { rules: stampRules(RBAC_Action.ALLOW, stamps, condition) } });
  return { ...Object.fromEntries(written), [CHECK_FILTER]: check };
}

/** One value in a request's dynamic metadata. */
interface Stamp {
  metadataNamespace: string;
  key: string;
  value: string;
}

/** The RBAC rules that allow, or deny, just the requests that have all of these stamps. */
export function stampRules(action: RBAC_Action, stamps: readonly Stamp[], condition?: Expr) {
  const stamped = {
    permissions: [{ rule: { case: "any", value: true } } as const],
    principals: [{ identifier: { case: "andIds", value: { ids: stamps.map(hasStamp) } } } as const],
    condition,
  };
  return { action, policies: { stamped } };
}

function hasStamp({ metadataNamespace, key, value }: Stamp) {
  const metadataMatcher = {
    filter: metadataNamespace,
    path: [{ segment: { case: "key" as const, value: key } }],
    value: { matchPattern: { case: "stringMatch", value: { matchPattern: { case: "exact", value } } } } as const,
  };
  return { identifier: { case: "sourcedMetadata" as const, value: { metadataMatcher } } };
}

type Expr = MessageInitShape<typeof ExprSchema>;

/** `size(metadata.filter_metadata[NAMESPACE]) == count`. It is built by hand, as CEL's parser is slow to load. */
function stampCountIs(count: number): Expr {
  const call = (name: string, ...args: Expr[]): Expr => ({
    exprKind: { case: "callExpr", value: { function: name, args } },
  });
  const metadata: Expr = { exprKind: { case: "identExpr", value: { name: "metadata" } } };
  const stamps = call(
    "_[_]",
    { exprKind: { case: "selectExpr", value: { operand: metadata, field: "filter_metadata" } } },
    { exprKind: { case: "constExpr", value: { constantKind: { case: "stringValue", value: NAMESPACE } } } },
  );
  return call("_==_", call("size", stamps), {
    exprKind: { case: "constExpr", value: { constantKind: { case: "int64Value", value: BigInt(count) } } },
  });
}
