import type { Any } from "@bufbuild/protobuf/wkt";
import type { RetryPolicy } from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import type { HttpFilter } from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import type { HttpProtocolOptions } from "../../../schemas/generated/proto/envoy/extensions/upstreams/http/v3/http_protocol_options_pb.js";
import type { ResolvedOptions, RouteTarget } from "../../sdk/index.js";

/** What a pool must repeat of an AI Backend's config, to reach the Backend's hosts through a cluster of its own. */
export interface FallbackConfig {
  /** The Backend, as `namespace/name`. */
  name: string;
  cluster: string;
  /** A format string that gives the id of the chosen member, and nothing for any other host. */
  memberFormat: string;
  /** The upstream filters, without the codec. */
  filters: HttpFilter[];
  /** How a multipool moves on. It reaches every member whether or not one attempt went elsewhere first. */
  retryPolicy?: RetryPolicy;
  /** How many more picks that policy allows than the Backend's own, the attempt elsewhere included. */
  sparePicks: number;
  outlierDetection?: HttpProtocolOptions["outlierDetection"];
  /** For the route. */
  filterConfig: Record<string, Any>;
  credentials: RouteTarget["credentials"];
  /** The reply headers that the route must keep from the client. */
  internalHeaders: string[];
}

/** Takes the model of an AI Backend. A plugin cannot import another, so whoever assembles the plugins supplies this. */
export type ConfigureFallback = (backend: unknown, options: ResolvedOptions) => FallbackConfig;
