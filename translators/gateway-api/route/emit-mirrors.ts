import { create } from "@bufbuild/protobuf";
import { type Any, anyUnpack } from "@bufbuild/protobuf/wkt";
import {
  type Route,
  RouteAction_RequestMirrorPolicySchema,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import {
  HeaderMutationPerRouteSchema,
  HeaderMutationSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
import { FractionalPercent_DenominatorType } from "../../../schemas/generated/proto/envoy/type/v3/percent_pb.js";
import type { WeightedBackend } from "../../emit/apply-backends.js";
import { filtersInSlot } from "../../envoy/filter-slot.js";
import type { BackendId } from "../../resolve/scope.js";
import { sortedUnique } from "../../sdk/collections.js";
import type { ClusterVariant } from "./cluster-variant.js";
import type { Mirror } from "./model.js";

/** The filters that can give a request a credential, under a name that their config does not tell. */
const CREDENTIAL_SOURCES = /\.filters\.http\.(?:ext_authz|ext_proc|oauth2|credential_injector)\./;
const USUAL_CREDENTIALS = ["authorization", "proxy-authorization", "x-api-key", "api-key"];

/** What a route does to a request for its backends' sake. */
interface Main {
  backends: readonly WeightedBackend[];
  /** The per-filter config of the policies in force. */
  policyConfig: Record<string, Any>;
  /** The route as it was before those policies. */
  base: Route;
}

/**
 * A copy of a route that also sends its requests to the mirrors. Envoy copies a request once the listener's filters and
 * the route have changed it, so each mirror removes what they wrote for the backends. A cluster's own filters, which sign
 * for Lambda and add the tokens of AI and GCP Backends, run only after that.
 */
export function withMirrors(
  route: Route,
  mirrors: readonly Mirror[],
  { backends, policyConfig, base }: Main,
  clusterOf: (backend: BackendId, mirror: ClusterVariant["mirror"]) => string | undefined,
): Route {
  if (mirrors.length === 0 || route.action.case !== "route") return route;
  const credentials = backends.flatMap(({ target }) => target?.credentials ?? []);
  const withoutParameters = [...new Set(credentials.flatMap(({ queryParameters = [] }) => queryParameters))].sort();
  const rulesOwn = new Set(namesAddedBy(base));
  const forBackends = [
    ...credentials.flatMap(({ headers }) => headers),
    ...backends.flatMap(({ headers }) => namesAddedBy(headers)),
    ...namesAddedBy(route).filter((name) => !rulesOwn.has(name)),
    ...Object.values(policyConfig).flatMap(namesWrittenBy),
  ];
  const policies = mirrors.flatMap(({ backend, perMillion, withheld }) => {
    const cluster = perMillion > 0 && clusterOf(backend, { withoutParameters });
    if (!cluster) return [];
    const removed = sortedUnique(
      [...forBackends, ...withheld].map((name) => name.toLowerCase()),
      (name) => name,
    );
    return create(RouteAction_RequestMirrorPolicySchema, {
      cluster,
      runtimeFraction: {
        defaultValue: { numerator: perMillion, denominator: FractionalPercent_DenominatorType.MILLION },
      },
      // Envoy would otherwise add `-shadow` to Host, which the mirror does not serve.
      disableShadowHostSuffixAppend: true,
      requestHeadersMutations: removed.map((value) => ({ action: { case: "remove", value } }) as const),
    });
  });
  const requestMirrorPolicies = [...route.action.value.requestMirrorPolicies, ...policies];
  return { ...route, action: { case: "route", value: { ...route.action.value, requestMirrorPolicies } } };
}

function namesAddedBy(changes: Pick<Route, "requestHeadersToAdd"> | undefined): string[] {
  return changes?.requestHeadersToAdd.flatMap(({ header }) => header?.key ?? []) ?? [];
}

/** The request headers that a filter's per-route config, or those in its slot, may write. */
function namesWrittenBy(config: Any): string[] {
  if (CREDENTIAL_SOURCES.test(config.typeUrl)) return USUAL_CREDENTIALS;
  const { mutations } =
    anyUnpack(config, HeaderMutationPerRouteSchema) ?? anyUnpack(config, HeaderMutationSchema) ?? {};
  if (!mutations) return filtersInSlot(config).flatMap(namesWrittenBy);
  return mutations.requestMutations.flatMap(
    ({ action }) => (action.case === "append" && action.value.header?.key) || [],
  );
}
