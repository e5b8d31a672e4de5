/** What a model server last reported. Each field is absent if the server does not export it. */
export interface Load {
  /** Requests in the server's queue. */
  readonly waiting?: number;
  /** Requests in the server's batch. */
  readonly running?: number;
  /** How many engines share `waiting` and `running` between them, if the server has more than one. */
  readonly engines?: number;
  /** The share of the KV cache in use, from 0 to 1. */
  readonly kvCacheUsage?: number;
  /** The LoRA adapters of the requests in the batch. */
  readonly runningAdapters?: ReadonlySet<string>;
  /** The LoRA adapters of the requests in the queue. */
  readonly waitingAdapters?: ReadonlySet<string>;
  /** How many adapters one batch can hold. */
  readonly maxAdapters?: number;
}

/** A ready model server. It is the same object for as long as it is in the pool, so it can key a WeakMap. */
export interface Endpoint {
  /** `ip:port`. */
  readonly address: string;
  /** Requests that this picker sent there and that have not ended. It rises before the next `schedule` call. */
  readonly inFlight: number;
  /**
   * The last scrape, a new object each time. Undefined before the first, and while the server is unreachable or its
   * metrics are stale: such a server is unknown, not idle.
   */
  readonly load: Load | undefined;
}

/** What a scheduler knows of one request. */
export interface SchedulingRequest {
  /** The model that the server will see, after any rewrite. Undefined if the request names none. */
  readonly model: string | undefined;
  /** A critical request is never shed. */
  readonly critical: boolean;
  /**
   * The undecoded JSON values of the body's `tools`, `system`, `instructions`, `messages`, `prompt` and `input`, those
   * that it has, in that order. They are views of the body: do not keep them after the call.
   */
  readonly prompt: readonly Uint8Array[];
}

/** Chooses among the endpoints of one pool, and may remember its choices. */
export interface Scheduler {
  /**
   * Called once for each request, with at least one endpoint. Returns from one to `count` distinct endpoints, or
   * "shed" to refuse the request with 429. The request goes to the first, and the others are fallbacks in order.
   * In a pool with a queue it gets only the endpoints that have room, and "shed" makes the request wait for another call.
   */
  schedule<E extends Endpoint>(request: SchedulingRequest, endpoints: readonly E[], count: number): E[] | "shed";
  /**
   * For a pool with a queue: whether one of the `open` endpoints is as good for the request as any of `all`, load aside.
   * A consumer's oldest request that suits goes before its others. It is called often, and must remember no choice.
   */
  suits?(request: SchedulingRequest, open: readonly Endpoint[], all: readonly Endpoint[]): boolean;
}

/** The options that every built-in scheduler takes. */
export interface SchedulerOptions {
  /** A request that is not critical needs an endpoint with at most this many waiting for each engine. Default: 5. */
  readonly maxSheddableQueue?: number;
  /** That endpoint must also have at most this share of its KV cache in use. Default: 0.8. */
  readonly maxSheddableKvCacheUsage?: number;
  /** Breaks ties, with a number in [0, 1). Default: `Math.random`. */
  readonly random?: () => number;
}
