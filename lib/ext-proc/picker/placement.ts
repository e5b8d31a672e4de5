import type { JsonObject } from "@bufbuild/protobuf";
import type { QueueLimits } from "../../../translators/plugins/llm/llm-policy.js";
import { QUEUE_NAMESPACE } from "../../../translators/plugins/llm/wire.js";
import {
  DESTINATION,
  LB_NAMESPACE,
  NO_PICK,
  type SpillCause,
  TARGET_MODEL,
} from "../../../translators/plugins/pool/picker-protocol.js";
import type { Logger } from "../../runtime/logger.js";
import type { BodyBudget } from "../protocol/body-budget.js";
import type { Mutation } from "../protocol/exchange.js";
import type { QueueStay } from "../usage/queue-stays.js";
import { type Answer, Answers } from "./answers.js";
import { InFlightRequest } from "./in-flight-request.js";
import { type Choice, type Demand, type PickRequest, pick, readDemand } from "./pick.js";
import type { PickerMetrics } from "./picker-metrics.js";
import type { ModelServer, Pool } from "./pool.js";
import type { QueueVerdict } from "./queue/dispatcher.js";

export interface PlacementContext {
  logger: Logger;
  metrics: PickerMetrics;
  budget: BodyBudget;
  /** A draining picker no longer follows requests to their end, so it cannot tell when a server has room. */
  isDraining: boolean;
}

export interface PlacementRequest extends PickRequest {
  /** Present if the route's pool has a queue. */
  queue?: QueueLimits;
  consumer?: string;
  /** Where to note the wait for the meter. */
  stay?: QueueStay;
  /** The size of the body. Absent for a request without one, and for a gRPC call. */
  bytes?: number;
}

/** The changes that send a request to a Pod or to the fallback, or else the answer that turns it away. */
export type Placed = Mutation | { answer: Answer; model: string; metadata?: JsonObject };

/** The refusals that say nothing against the request, which a pool with a fallback therefore never gives. */
const SPILL_CAUSES = new Map<Answer, SpillCause>([
  [Answers.noEndpoint, "no_pods"],
  [Answers.shed, "full"],
  [Answers.queueFull, "full"],
  [Answers.queueTimeout, "full"],
]);

const DISMISSALS = { timed_out: Answers.queueTimeout, overflowed: Answers.queueFull, no_pods: Answers.noEndpoint };

/** Waiting bodies stay in the budget of all pools. One queue may not fill that, or it would refuse other uploads. */
const QUEUE_PART_OF_BUDGET = 1 / 4;

/** Finds one request its place, at once or through the pool's queue, and counts it there until `end`. */
export class Placement {
  #inFlight?: InFlightRequest;
  #leaveQueue?: () => void;

  constructor(
    private readonly pool: Pool,
    private readonly context: PlacementContext,
  ) {}

  get inFlight(): InFlightRequest | undefined {
    return this.#inFlight;
  }

  /** The promise gives `undefined` if `end` is called while the request waits. */
  place(request: PlacementRequest): Placed | Promise<Placed | undefined> {
    const { pool, context } = this;
    const startedAt = performance.now();
    pool.lastRequestAt = startedAt;
    const demand = readDemand(pool, request);
    const placed = "answer" in demand ? demand : this.#findServer(request, demand);
    context.metrics.pickSeconds.observe({ pool: pool.settings.id }, (performance.now() - startedAt) / 1000);
    return placed;
  }

  end(): void {
    const inFlight = this.#inFlight;
    this.#leaveQueue?.();
    this.#inFlight = this.#leaveQueue = undefined;
    inFlight?.end();
  }

  #findServer(request: PlacementRequest, demand: Demand): Placed | Promise<Placed | undefined> {
    const { pool, context } = this;
    const { queue, bytes, subset, consumer = "", fallbacks, stay = {} } = request;
    // A request that only some servers may take would hold up the others, and one without a body is no inference.
    if (!(queue && bytes) || subset || context.isDraining || pool.isClosed) {
      return this.#follow(pick(pool, request, demand), request, demand);
    }
    const limits = { ...queue, maxBytes: Math.min(queue.maxBytes, context.budget.limit * QUEUE_PART_OF_BUDGET) };
    stay.arrivedAt = performance.now();
    return new Promise((resolve, reject) => {
      let isSettled = false;
      const settle = (verdict: QueueVerdict<ModelServer>) => {
        // The function that leaves the queue keeps the body in memory.
        [isSettled, this.#leaveQueue] = [true, undefined];
        if (verdict.outcome !== "abandoned") stay.waitedMs = verdict.waitedMs;
        try {
          resolve(this.#obey(verdict, request, demand));
        } catch (error) {
          reject(error);
        }
      };
      const { priority, scheduling } = demand;
      const ticket = { consumer, priority, bytes, request: scheduling, count: 1 + fallbacks, settle };
      const leave = pool.openQueue().submit(ticket, limits);
      if (!isSettled) this.#leaveQueue = leave;
    });
  }

  #obey(verdict: QueueVerdict<ModelServer>, request: PickRequest, demand: Demand): Placed | undefined {
    const { pool, context } = this;
    const { outcome, waitedMs } = verdict;
    if (outcome === "failed") throw verdict.error;
    if (!pool.isClosed) {
      context.metrics.queueOutcomes.inc({ pool: pool.settings.id, outcome });
      context.metrics.queueSeconds.observe({ pool: pool.settings.id }, waitedMs / 1000);
    }
    const follow = (choice: Choice): Placed => {
      const placed = this.#follow(choice, request, demand);
      return { ...placed, metadata: { ...placed.metadata, [QUEUE_NAMESPACE]: { wait_ms: Math.round(waitedMs) } } };
    };
    switch (outcome) {
      case "immediate":
      case "dispatched":
        return follow(verdict.servers);
      case "drained":
        return follow(pick(pool, request, demand));
      case "abandoned":
        return undefined;
      case "timed_out":
      case "overflowed":
      case "no_pods":
        return follow(DISMISSALS[outcome]);
    }
  }

  #follow(choice: Choice, { spills }: PickRequest, demand: Demand): Placed {
    const { pool, context } = this;
    const { model, targetModel, rename } = demand;
    if (!Array.isArray(choice)) {
      const cause = spills && SPILL_CAUSES.get(choice);
      return cause ? { metadata: { [LB_NAMESPACE]: { [NO_PICK]: cause } } } : { answer: choice, model };
    }
    const destination = choice.map(({ address }) => address).join(",");
    context.logger.debug({ pool: pool.settings.id, model, targetModel, destination }, "picked an endpoint");
    this.#inFlight = new InFlightRequest(pool, choice[0], demand, context.metrics);
    const body = spills ? undefined : rename?.body.withModel(rename.to);
    return {
      setHeaders: {
        [pool.settings.destinationHeader]: destination,
        ...(body && { "content-length": String(body.length) }),
      },
      body,
      metadata: {
        [LB_NAMESPACE]: { [DESTINATION]: destination, ...(spills && rename && { [TARGET_MODEL]: rename.to }) },
      },
    };
  }
}
