/** What decides a request's place in the queue. */
export interface Waiter {
  readonly consumer: string;
  /** Higher goes first. */
  readonly priority: number;
  readonly bytes: number;
}

/** The waiting requests of one consumer at one priority, oldest first. It is never empty. */
export interface Lane<T> {
  readonly waiters: readonly T[];
}

interface OwnLane<T> {
  readonly waiters: T[];
  bytes: number;
}

/** The lanes of one priority. */
interface Band<T> {
  readonly priority: number;
  /** By consumer, in the order of their turns. */
  readonly lanes: Map<string, OwnLane<T>>;
  /** Those that hold a single request. */
  readonly lone: Set<OwnLane<T>>;
}

/** Orders requests by priority, and within one priority by the turns of their consumers. */
export class FairQueue<T extends Waiter> {
  /** Highest priority first. None is empty. */
  readonly #bands: Band<T>[] = [];
  readonly #all = new Set<T>();
  #bytes = 0;

  /** In the order of their arrival. */
  get waiters(): ReadonlySet<T> {
    return this.#all;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** The lane whose turn it is. */
  get turn(): Lane<T> | undefined {
    return this.#bands[0]?.lanes.values().next().value;
  }

  /** A lane of the highest priority that holds a single request: the one that has done so for longest. */
  get lone(): Lane<T> | undefined {
    return this.#bands[0]?.lone.values().next().value;
  }

  /** A consumer that had nothing waiting gets the last turn. */
  add(waiter: T): void {
    const band = this.#bandOf(waiter) ?? this.#addBand(waiter.priority);
    const lane = band.lanes.get(waiter.consumer) ?? { waiters: [], bytes: 0 };
    band.lanes.set(waiter.consumer, lane);
    lane.waiters.push(waiter);
    this.#all.add(waiter);
    this.#resize(band, lane, waiter.bytes);
  }

  /** Leaves the turns as they are. Returns false if the request was not waiting. */
  remove(waiter: T): boolean {
    const band = this.#bandOf(waiter);
    const lane = band?.lanes.get(waiter.consumer);
    if (!(band && lane && this.#all.delete(waiter))) return false;
    lane.waiters.splice(lane.waiters.indexOf(waiter), 1);
    this.#resize(band, lane, -waiter.bytes);
    if (lane.waiters.length === 0) band.lanes.delete(waiter.consumer);
    if (band.lanes.size === 0) this.#bands.splice(this.#bands.indexOf(band), 1);
    return true;
  }

  /** Gives the lane of this request the last turn. */
  endTurn(waiter: T): void {
    const lanes = this.#bandOf(waiter)?.lanes;
    const lane = lanes?.get(waiter.consumer);
    if (lane && lanes?.delete(waiter.consumer)) lanes.set(waiter.consumer, lane);
  }

  /**
   * The request to give up when there is too much of something: the newest of the consumer that has the most of it at
   * the lowest priority. Between equals, the `newcomer` goes before one that has waited.
   */
  excess(measure: "requests" | "bytes", newcomer: T): T | undefined {
    const weightOf = ({ waiters, bytes }: OwnLane<T>) => (measure === "bytes" ? bytes : waiters.length);
    let heaviest: OwnLane<T> | undefined;
    for (const lane of this.#bands.at(-1)?.lanes.values() ?? []) {
      const lead = heaviest ? weightOf(lane) - weightOf(heaviest) : 1;
      if (lead > 0 || (lead === 0 && heaviest?.waiters.at(-1) !== newcomer)) heaviest = lane;
    }
    return heaviest?.waiters.at(-1);
  }

  #bandOf({ priority }: T): Band<T> | undefined {
    return this.#bands.find((band) => band.priority === priority);
  }

  #addBand(priority: number): Band<T> {
    const band: Band<T> = { priority, lanes: new Map(), lone: new Set() };
    this.#bands.push(band);
    this.#bands.sort((a, b) => b.priority - a.priority);
    return band;
  }

  #resize(band: Band<T>, lane: OwnLane<T>, bytes: number): void {
    lane.bytes += bytes;
    this.#bytes += bytes;
    if (lane.waiters.length === 1) band.lone.add(lane);
    else band.lone.delete(lane);
  }
}
