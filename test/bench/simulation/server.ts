import type { Endpoint, Load } from "../../../lib/ext-proc/picker/schedulers/scheduler.js";
import { type Passage, PassageCache, tokensOf } from "./prompt.js";

// llm-d-inference-sim's profile of an 8B model on an H100, in seconds. A full batch takes twice as long.
const BATCH = 16;
const PREFILL = 0.03;
const PREFILL_PER_TOKEN = 0.00025;
const DECODE_PER_TOKEN = 0.012;

// Our own assumptions.
export const KV_TOKENS = 400_000;
const ADAPTER_SLOTS = 4;
const ADAPTER_LOAD = 0.25;
const SCRAPE_DELAY = 0.01;

export interface Request {
  readonly prompt: readonly Passage[];
  readonly reply: Passage;
  readonly adapter?: string;
}

interface Job {
  readonly request: Request;
  readonly tokens: number;
  readonly onFirstToken: (time: number) => void;
  decoding: boolean;
  /** The reading of the server's work clock at which this job's prefill or decode ends. */
  due: number;
}

/** A model server with continuous batching, a prefix cache and LoRA slots, and the picker's delayed view of it. */
export class SimulatedServer implements Endpoint {
  readonly address: string;
  inFlight = 0;
  load: Load | undefined;
  /** It stays ready and reports its load, but answers every request with 500 at once. */
  readonly isFailing: boolean;
  /** These hear what a picker would, for a caller that plays the events one by one. */
  onReplyEnded?: () => void;
  onScraped?: () => void;

  readonly #slowness: number;
  readonly #hasAdapters: boolean;
  readonly #scrapeInterval: number;
  readonly #cache = new PassageCache(KV_TOKENS);
  /** For each loaded adapter, least recently used first, the work clock at which it is ready. */
  readonly #adapters = new Map<string, number>();
  readonly #waiting: Job[] = [];
  /** Sorted by `due`. */
  readonly #running: Job[] = [];
  #kvTokens = 0;
  #time = 0;
  /** Seconds of work done for each job in the batch. It runs slower as the batch fills. */
  #work = 0;
  #nextJobEvent = Infinity;
  #nextScrapeEvent: number;
  #scrapeInTransit: Load | undefined;

  constructor({ address, slowness = 1, isFailing = false, hasAdapters = false, scrapeInterval = 1, scrapePhase = 0 }) {
    this.address = address;
    this.isFailing = isFailing;
    this.#slowness = slowness;
    this.#hasAdapters = hasAdapters;
    this.#scrapeInterval = scrapeInterval;
    this.#nextScrapeEvent = scrapePhase * scrapeInterval;
    this.load = this.#metrics();
  }

  get nextEventAt() {
    return Math.min(this.#nextJobEvent, this.#nextScrapeEvent);
  }

  /** Plays the next event. */
  step() {
    const { inFlight, load } = this;
    if (this.#nextScrapeEvent < this.#nextJobEvent) this.#stepScrape();
    else this.#stepJob();
    if (this.inFlight < inFlight) this.onReplyEnded?.();
    if (this.load !== load) this.onScraped?.();
  }

  /** Plays every event up to a time. Without a queue, servers affect each other only through arrivals. */
  advance(time: number) {
    while (this.nextEventAt <= time) this.step();
  }

  drain() {
    while (this.#running.length > 0) this.#stepJob();
  }

  accept(request: Request, time: number, onFirstToken: (time: number) => void) {
    this.#moveClocks(time);
    this.inFlight++;
    const tokens = tokensOf(request.prompt) + request.reply.tokens;
    this.#waiting.push({ request, tokens, onFirstToken, decoding: false, due: 0 });
    this.#fillBatch();
  }

  #pace() {
    return this.#slowness * (1 + Math.max(0, this.#running.length - 1) / (BATCH - 1));
  }

  #moveClocks(time: number) {
    this.#work += (time - this.#time) / this.#pace();
    this.#time = time;
  }

  #stepJob() {
    this.#moveClocks(this.#nextJobEvent);
    const job = this.#running.shift() as Job;
    const { prompt, reply } = job.request;
    if (job.decoding) {
      this.#cache.add([...prompt, reply]);
      this.#kvTokens -= job.tokens;
      this.inFlight--;
    } else {
      this.#cache.add(prompt);
      job.onFirstToken(this.#time);
      job.decoding = true;
      this.#run(job, reply.tokens * DECODE_PER_TOKEN);
    }
    this.#fillBatch();
  }

  #run(job: Job, work: number) {
    job.due = this.#work + work;
    this.#running.splice(this.#running.findLastIndex(({ due }) => due <= job.due) + 1, 0, job);
  }

  /** First come, first served, but as in vLLM a request whose adapter has no slot lets the others pass. */
  #fillBatch() {
    for (let index = 0; index < this.#waiting.length && this.#running.length < BATCH; ) {
      const job = this.#waiting[index];
      if (this.#kvTokens + job.tokens > KV_TOKENS) break;
      const { prompt, adapter } = job.request;
      const adapterWait = adapter === undefined ? 0 : this.#loadAdapter(adapter);
      if (adapterWait === undefined) {
        index++;
        continue;
      }
      this.#waiting.splice(index, 1);
      this.#kvTokens += job.tokens;
      this.#run(job, adapterWait + PREFILL + (tokensOf(prompt) - this.#cache.match(prompt)) * PREFILL_PER_TOKEN);
    }
    this.#nextJobEvent = this.#time + ((this.#running[0]?.due ?? Infinity) - this.#work) * this.#pace();
  }

  /** The work until an adapter is ready, or undefined if every slot is in use. */
  #loadAdapter(adapter: string) {
    if (!this.#adapters.has(adapter) && this.#adapters.size === ADAPTER_SLOTS) {
      const idle = [...this.#adapters.keys()].find((name) => !this.#running.some((j) => j.request.adapter === name));
      if (idle === undefined) return undefined;
      this.#adapters.delete(idle);
    }
    const ready = this.#adapters.get(adapter) ?? this.#work + ADAPTER_LOAD;
    this.#adapters.delete(adapter);
    this.#adapters.set(adapter, ready);
    return Math.max(0, ready - this.#work);
  }

  #stepScrape() {
    if (this.#scrapeInTransit) {
      this.load = this.#scrapeInTransit;
      this.#scrapeInTransit = undefined;
      this.#nextScrapeEvent += this.#scrapeInterval - SCRAPE_DELAY;
    } else {
      this.#scrapeInTransit = this.#metrics();
      this.#nextScrapeEvent += SCRAPE_DELAY;
    }
  }

  #metrics(): Load {
    const adaptersOf = (jobs: Job[]) =>
      this.#hasAdapters ? new Set(jobs.map(({ request }) => request.adapter as string)) : undefined;
    return {
      waiting: this.#waiting.length,
      running: this.#running.length,
      kvCacheUsage: this.#kvTokens / KV_TOKENS,
      runningAdapters: adaptersOf(this.#running),
      waitingAdapters: adaptersOf(this.#waiting),
      maxAdapters: this.#hasAdapters ? ADAPTER_SLOTS : undefined,
    };
  }
}
