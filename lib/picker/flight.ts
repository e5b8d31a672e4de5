import type { PickerMetrics } from "./picker-metrics.js";
import type { ModelServer, Pool } from "./pool.js";

/** A request from its pick to the end of its reply. It counts against its server at once, so that a burst spreads. */
export class Flight {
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
    metrics.requests.inc({ ...this.#labels, target_model: targetModel });
  }

  /** Takes the proxy's word for which endpoint answered. */
  servedBy(address: string): void {
    if (address === this.#server?.address) return;
    this.#moveTo(this.pool.server(address));
    if (!this.pool.isClosed) this.metrics.fallbacks.inc({ pool: this.#labels.pool });
  }

  end(): void {
    this.#moveTo(undefined);
    // The series of a pool that is gone have been dropped, and must not come back.
    if (this.pool.isClosed) return;
    this.metrics.requestSeconds.observe(this.#labels, (performance.now() - this.#startedAt) / 1000);
  }

  #moveTo(server: ModelServer | undefined): void {
    if (this.#server) this.#server.inFlight--;
    if (server) server.inFlight++;
    this.#server = server;
  }
}
