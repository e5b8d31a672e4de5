import { create } from "@bufbuild/protobuf";
import {
  type CircuitBreakers,
  CircuitBreakersSchema,
} from "../../schemas/generated/proto/envoy/config/cluster/v3/circuit_breaker_pb.js";
import type { Cluster } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import {
  type UpstreamConnectionOptions,
  UpstreamConnectionOptionsSchema,
} from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { ResolvedOptions } from "../sdk/options.js";
import { intern } from "./intern.js";
import { seconds } from "./typed.js";

/**
 * How long Envoy keeps an idle HTTP/1.1 connection to a server that someone runs themselves. A request that goes out
 * just as the server closes the connection is lost, and uvicorn, Node, Apache and llama.cpp all close at 5 seconds.
 */
const SELF_HOSTED_IDLE_SECONDS = 4;

/** For `HttpSettings.more`: Envoy closes an idle connection before the server does. The default is after 4 seconds. */
export function closeIdleFirst(idleSeconds = SELF_HOSTED_IDLE_SECONDS) {
  return intern(["close idle first", idleSeconds], () => ({
    commonHttpProtocolOptions: { idleTimeout: seconds(idleSeconds) },
  }));
}

export const CONNECT_TIMEOUT_SECONDS = 5;

/** The connect timeout and the circuit breakers that `hostCluster` and `edsCluster` set, for a cluster of another type. */
export function clusterLimits(options: ResolvedOptions): Pick<Cluster, "connectTimeout" | "circuitBreakers"> {
  return { connectTimeout: seconds(CONNECT_TIMEOUT_SECONDS), circuitBreakers: circuitBreakers(options) };
}

const UNLIMITED = 2 ** 32 - 1;

/**
 * Long replies soon use up Envoy's defaults of 1,024 requests and 3 retries. Connections have no limit of their own,
 * because a request that is denied one waits for it, whereas a request past `maxRequests` gets 503 at once.
 */
export function circuitBreakers({
  maxBackendRequests: limit,
}: Pick<ResolvedOptions, "maxBackendRequests">): CircuitBreakers {
  return intern(["circuit breakers", limit], () =>
    create(CircuitBreakersSchema, {
      thresholds: [{ maxConnections: UNLIMITED, maxPendingRequests: limit, maxRequests: limit, maxRetries: limit }],
    }),
  );
}

/**
 * A cluster's `upstreamConnectionOptions`, for a server that may work in silence for longer than a NAT remembers a
 * connection.
 */
export function tcpKeepalive(): UpstreamConnectionOptions {
  return intern(["keepalive"], () => create(UpstreamConnectionOptionsSchema, { tcpKeepalive: { keepaliveTime: 60 } }));
}
