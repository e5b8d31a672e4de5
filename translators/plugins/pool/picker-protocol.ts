// The names on which Envoy's config and the picker must agree.

import type { FormatName } from "../../sdk/index.js";

/** The dynamic metadata that carries the pick to Envoy, and the endpoint that answered back to the picker. */
export const LB_NAMESPACE = "envoy.lb";
export const DESTINATION = "x-gateway-destination-endpoint";
export const SERVED = "x-gateway-destination-endpoint-served";

/** The dynamic metadata with which a proxy limits the pick to some endpoints. */
export const SUBSET_NAMESPACE = "envoy.lb.subset_hint";
export const SUBSET = "x-gateway-destination-endpoint-subset";

/** gRPC metadata of our own: the pool's id, and how many further endpoints the proxy can try. */
export const POOL_METADATA = "x-envoy-backends-pool";
export const FALLBACKS_METADATA = "x-envoy-backends-fallbacks";

/**
 * gRPC metadata that says that the pool has a fallback. A request that the picker lets go without a pick goes there.
 * The picker must then leave the body alone, as the fallback is to get the client's own.
 */
export const SPILLS_METADATA = "x-envoy-backends-spills";

/** gRPC metadata that says that the pool has a queue. It is its `QueueLimits` as JSON, so a picker need read no policy. */
export const QUEUE_METADATA = "x-envoy-backends-queue";

/** gRPC metadata that says which formats the Pods speak, as a JSON list. It is absent if they are sent every format. */
export const FORMATS_METADATA = "x-envoy-backends-formats";

/** Keys in `LB_NAMESPACE` that the picker of such a pool sets: why it made no pick, and the name to replace `model`. */
export const NO_PICK = "x-envoy-backends-no-pick";
export const TARGET_MODEL = "x-envoy-backends-target-model";

/** Keys in `LB_NAMESPACE` that Envoy sets: the status of the last Pod's reply or `NO_REPLY`, and that the request spilled. */
export const POD_STATUS = "x-envoy-backends-pod-status";
export const NO_REPLY = "none";
export const SPILLED = "x-envoy-backends-spilled";

/** gRPC metadata that marks a stream as an attempt at a Pod, whose body may need changes. It is a `PodAttempt` as JSON. */
export const POD_ATTEMPT_METADATA = "x-envoy-backends-pod-attempt";

export interface PodAttempt {
  pool: string;
  /** Absent if the Pods are sent every format. */
  formats?: FormatName[];
  maxBodyBytes: number;
}

/** gRPC metadata that marks a stream as the notice of a spill. It is a `SpillNotice` as JSON. */
export const SPILL_NOTICE_METADATA = "x-envoy-backends-spill-notice";

export const SPILL_CAUSES = ["no_pods", "full", "no_picker", "no_reply", "status"] as const;
export type SpillCause = (typeof SPILL_CAUSES)[number];

export interface SpillNotice {
  pool: string;
  /** As `namespace/name`. */
  fallback: string;
  /** Set while the routes do not ask the picker, as the pool has no Pods. */
  skipsPicker?: boolean;
}
