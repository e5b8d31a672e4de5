import type { ServerOutcome } from "./failing-endpoints.js";
import type { PickerMetrics } from "./picker-metrics.js";
import type { ModelServer, Pool } from "./pool.js";

/** A request from its pick to the end of its reply. It counts against its server at once, so that a burst spreads. */
export class InFlightRequest {
  readonly #startedAt = performance.now();
  readonly #labels: { pool: string; model: string };
  #server: ModelServer | undefined;

  constructor(
    private readonly pool: Pool,
    server: ModelServer,
    { model, targetModel }: { model: string; targetModel: string },
    private readonly metrics: PickerMetrics,
  ) {
    this.#labels = { pool: pool.settings.id, model };
    this.#moveTo(server);
    pool.failing.notePick(server, this.#startedAt);
    metrics.requests.inc({ ...this.#labels, target_model: targetModel });
  }

  /** Takes the proxy's word for which endpoint answered. */
  servedBy(address: string): void {
    if (address === this.#server?.address) return;
    this.#note({ ok: false, cause: "the gateway had to use another endpoint" });
    this.#moveTo(this.pool.server(address));
    if (!this.pool.isClosed) this.metrics.fallbacks.inc({ pool: this.#labels.pool });
  }

  /** Takes the headers or trailers of the reply, and what they say about the server, if anything. */
  answered(outcome: ServerOutcome | undefined): void {
    if (outcome) this.#note(outcome);
  }

  end(): void {
    this.#moveTo(undefined);
    this.pool.queue?.dispatch();
    // The series of a pool that is gone have been dropped, and must not come back.
    if (this.pool.isClosed) return;
    this.metrics.requestSeconds.observe(this.#labels, (performance.now() - this.#startedAt) / 1000);
  }

  #note(outcome: ServerOutcome): void {
    if (this.#server) this.pool.failing.noteOutcome(this.#server, outcome, this.#startedAt, performance.now());
  }

  #moveTo(server: ModelServer | undefined): void {
    if (this.#server) this.#server.inFlight--;
    if (server) server.inFlight++;
    this.#server = server;
  }
}
