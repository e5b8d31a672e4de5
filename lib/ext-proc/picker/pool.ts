import type { ModelSettings, PoolSettings } from "../../../translators/sdk/processor-settings.js";
import { boundedLabels } from "../../runtime/bounded-labels.js";
import { FailingEndpoints, type FailureListener } from "./failing-endpoints.js";
import { PoolQueue } from "./queue/pool-queue.js";
import type { Endpoint, Scheduler } from "./schedulers/scheduler.js";
import type { ScrapeGroup, Scraper, ScrapeTarget } from "./scraper.js";

export interface ModelServer extends Endpoint, ScrapeTarget {
  load: ScrapeTarget["load"];
  inFlight: number;
}

export type PoolListener = FailureListener & Pick<ScrapeGroup, "onProblem">;

/** The live state of one pool. It outlasts updates, and so does that of each endpoint that stays. */
export class Pool implements ScrapeGroup {
  isClosed = false;
  lastRequestAt = -Infinity;
  servers: readonly ModelServer[] = [];
  /** The metric label for a model that nothing declares. */
  readonly labelOf = boundedLabels();
  readonly failing: FailingEndpoints<ModelServer>;
  readonly onProblem: ScrapeGroup["onProblem"];
  #queue?: PoolQueue<ModelServer>;
  #settings: PoolSettings;
  #byAddress = new Map<string, ModelServer>();
  #models = new Map<string, ModelSettings>();

  constructor(
    settings: PoolSettings,
    readonly scheduler: Scheduler,
    private readonly scraper: Scraper,
    listener: PoolListener,
  ) {
    this.failing = new FailingEndpoints(listener);
    this.onProblem = listener.onProblem;
    this.#settings = settings;
    this.#apply(settings);
  }

  get settings(): PoolSettings {
    return this.#settings;
  }

  get http2(): boolean {
    return this.#settings.http2;
  }

  get size(): number {
    return this.servers.length;
  }

  /** Absent until a request has come from a route with a queue. */
  get queue(): PoolQueue<ModelServer> | undefined {
    return this.#queue;
  }

  openQueue(): PoolQueue<ModelServer> {
    this.#queue ??= new PoolQueue<ModelServer>(this);
    return this.#queue;
  }

  /** Those of the servers that a scheduler may see. */
  usable(servers = this.servers): readonly ModelServer[] {
    // A dead server has the fewest requests in flight. If all look dead, the fault may lie on our side.
    const reachable = servers.filter(({ unreachable }) => !unreachable);
    return this.failing.usable(reachable.length > 0 ? reachable : servers, performance.now());
  }

  onScraped(address: string): void {
    const server = this.server(address);
    if (server) this.#queue?.noteScrape(server);
  }

  server(address: string): ModelServer | undefined {
    return this.#byAddress.get(address);
  }

  model(name: string): ModelSettings | undefined {
    return this.#models.get(name);
  }

  update(settings: PoolSettings): void {
    if (settings !== this.#settings) this.#apply(settings);
  }

  close(): void {
    this.isClosed = true;
    this.#queue?.dismissAll("no_pods");
    this.failing.setMembers([]);
    for (const server of this.servers) this.scraper.remove(server);
  }

  #apply(settings: PoolSettings): void {
    const previous = this.#byAddress;
    const reconnect = settings.http2 !== this.http2;
    this.#settings = settings;
    this.#models = new Map(settings.models.map((model) => [model.name, model]));
    this.servers = settings.endpoints.map(
      (address) => previous.get(address) ?? { address, inFlight: 0, load: undefined, unreachable: false },
    );
    this.#byAddress = new Map(this.servers.map((server) => [server.address, server]));
    this.failing.setMembers(this.servers);
    for (const [address, server] of previous) if (reconnect || !this.server(address)) this.scraper.remove(server);
    for (const server of this.servers) if (reconnect || !previous.has(server.address)) this.scraper.add(server, this);
  }
}
