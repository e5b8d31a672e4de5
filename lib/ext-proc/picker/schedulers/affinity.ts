import { crc32 } from "node:zlib";
import { type Prefix, PrefixMemory, prefixesOf } from "./prefix-memory.js";
import type { Endpoint, Load, Scheduler, SchedulerOptions, SchedulingRequest } from "./scheduler.js";
import { eligibleEndpoints, rank } from "./selection.js";

/** The settings of `createAffinityScheduler`. */
export interface AffinityOptions extends SchedulerOptions {
  /**
   * How many bytes of prompts one server's prefix cache holds, at about four bytes a token. The scheduler keeps at
   * most one number for every 256 of them. Default: 2 MiB.
   */
  readonly prefixCacheBytes?: number;
}

// Every cost is in requests: an endpoint that costs 3 more is worth choosing once it has 3 fewer to serve.
// The figures were tuned in test/bench/simulation.
const QUEUED_REQUEST_COST = 0.5;
const FULL_KV_CACHE_COST = 16;
const ADAPTER_LOAD_COST = 8;
const ADAPTER_WAIT_COST = 8;
const MISSED_BYTES_PER_REQUEST = 512;
// A missed prefix costs no more than this lead, which keeps one hot prefix from drawing all traffic to one endpoint.
const LEAD = 4;
const LEAD_PER_MEAN_REQUEST = 0.5;
/** The batch that a server is trusted to have before a scrape has shown a larger one. */
const SMALLEST_BATCH = 2;
const SHORT_PREFIX_BYTES = 8 * 1024;

/** What a request would like an endpoint to hold. */
interface Wants {
  readonly model: string | undefined;
  readonly modelHash: number;
  readonly prefixes: readonly Prefix[];
}

/** What the scheduler remembers of one endpoint. */
interface History {
  readonly prefixes: PrefixMemory;
  /** Checksums of the models last sent there, oldest first. vLLM stops reporting an idle adapter that it still holds. */
  readonly models: Set<number>;
  scrape: Load | undefined;
  /** The requests in that scrape that came from elsewhere, such as another replica of the picker. */
  foreign: number;
  /** The most requests that a scrape has shown running at once. */
  largestBatch: number;
  /** Whether requests have had to wait beside that many, which makes it the server's limit. */
  isBatchLimit: boolean;
}

interface Candidate {
  readonly endpoint: Endpoint;
  readonly history: History;
  /** The bytes of the prompt that count as cached there. */
  cached: number;
}

/**
 * Sends a request to the endpoint with the least to do, counting requests as they are sent and not only as they are
 * scraped. An endpoint that probably holds the prompt's prefix or the LoRA adapter may be busier, by a bounded lead.
 */
export function createAffinityScheduler(options: AffinityOptions = {}): Scheduler {
  const { random = Math.random, prefixCacheBytes = 2 * 1024 * 1024 } = options;
  const histories = new WeakMap<Endpoint, History>();
  const wantsOfWaiting = new WeakMap<SchedulingRequest, Wants>();

  function historyOf(endpoint: Endpoint): History {
    let history = histories.get(endpoint);
    if (!history) {
      history = {
        prefixes: new PrefixMemory(prefixCacheBytes),
        models: new Set(),
        scrape: undefined,
        foreign: 0,
        largestBatch: 0,
        isBatchLimit: false,
      };
      histories.set(endpoint, history);
    }
    if (history.scrape !== endpoint.load) noteScrape(history, endpoint);
    return history;
  }

  function choose<E extends Endpoint>(endpoints: readonly E[], wants: Wants): E | undefined {
    const lead = LEAD + LEAD_PER_MEAN_REQUEST * meanInFlight(endpoints);
    const candidates = endpoints.map((endpoint) => {
      const history = historyOf(endpoint);
      return { endpoint, history, cached: history.prefixes.match(wants.prefixes) };
    });
    discountQueued(candidates);
    // Misses count from the best match, so a long system prompt that all endpoints hold does not use up the lead.
    const mostCached = candidates.reduce((most, { cached }) => Math.max(most, cached), 0);
    const best = cheapest(candidates, random, ({ endpoint, history, cached }) => {
      const miss = Math.min((mostCached - cached) / MISSED_BYTES_PER_REQUEST, lead);
      return loadCost(endpoint, history) + miss + adapterCost(wants, history);
    });
    return best?.endpoint;
  }

  return {
    schedule(request, endpoints, count) {
      const wants = wantsOf(request);
      const ranked = rank(endpoints, count, (left) => choose(eligibleEndpoints(request, left, options), wants));
      if (ranked !== "shed" && ranked[0]) notePlacement(historyOf(ranked[0]), wants);
      return ranked;
    },
    suits(request, open, all) {
      const wants = wantsOfWaiting.get(request) ?? wantsOf(request);
      wantsOfWaiting.set(request, wants);
      const costAt = (endpoint: Endpoint) => {
        const history = historyOf(endpoint);
        return adapterCost(wants, history) - history.prefixes.match(wants.prefixes) / MISSED_BYTES_PER_REQUEST;
      };
      const lowest = Math.min(...open.map(costAt));
      return all.every((endpoint) => costAt(endpoint) + LEAD >= lowest);
    },
  };
}

/** A prefix counts for nothing where the request would wait, while another server would run it at once. */
function discountQueued(candidates: readonly Candidate[]): void {
  const fewest = candidates.reduce((min, each) => (isFull(each) ? min : Math.min(min, requestsAt(each))), Infinity);
  if (fewest === Infinity) return;
  for (const candidate of candidates) if (shouldYield(candidate, fewest)) candidate.cached = 0;
}

/** `fewest` is the number of requests at the least busy server that has room. */
function shouldYield(candidate: Candidate, fewest: number): boolean {
  const { scrape, largestBatch } = candidate.history;
  const waiting = scrape?.waiting ?? 0;
  if (waiting > 0 && candidate.cached <= SHORT_PREFIX_BYTES) return true;
  // A long prefill would fill a server that is nearly full, and the misses would then spread through the pool.
  if (isFull(candidate)) return 2 * fewest <= requestsAt(candidate) - waiting;
  // A burst fills a small server before any scrape can show its limit.
  return fewest === 0 && requestsAt(candidate) >= Math.max(SMALLEST_BATCH, largestBatch);
}

function isFull(candidate: Candidate): boolean {
  const { scrape, isBatchLimit, largestBatch } = candidate.history;
  return (scrape?.waiting ?? 0) > 0 || (isBatchLimit && requestsAt(candidate) >= largestBatch);
}

function requestsAt({ endpoint, history }: Candidate): number {
  return endpoint.inFlight + history.foreign;
}

function wantsOf({ model, prompt }: SchedulingRequest): Wants {
  const modelHash = crc32(model ?? "");
  // A server caches each adapter's prefixes apart.
  return { model, modelHash, prefixes: prefixesOf(prompt, modelHash) };
}

function noteScrape(history: History, { load, inFlight }: Endpoint): void {
  history.scrape = load;
  const { running = 0, waiting = 0 } = load ?? {};
  history.foreign = Math.max(0, running + waiting - inFlight);
  if (running === 0 || running < history.largestBatch) return;
  history.isBatchLimit = waiting > 0 || (history.isBatchLimit && running === history.largestBatch);
  history.largestBatch = running;
}

function notePlacement({ prefixes, models, scrape }: History, wants: Wants): void {
  prefixes.add(wants.prefixes);
  if (wants.model === undefined) return;
  models.delete(wants.modelHash);
  models.add(wants.modelHash);
  for (const oldest of models) {
    if (models.size <= (scrape?.maxAdapters ?? 0)) break;
    models.delete(oldest);
  }
}

function meanInFlight(endpoints: readonly Endpoint[]): number {
  return endpoints.reduce((sum, { inFlight }) => sum + inFlight, 0) / endpoints.length;
}

/** A queue shows that the batch is full. The KV cache matters little until it is nearly full and evicts requests. */
function loadCost({ inFlight, load }: Endpoint, { foreign }: History): number {
  const usage = load?.kvCacheUsage ?? 0;
  const squared = usage * usage;
  return inFlight + foreign + QUEUED_REQUEST_COST * (load?.waiting ?? 0) + FULL_KV_CACHE_COST * squared * squared;
}

function adapterCost({ model, modelHash }: Wants, { models, scrape }: History): number {
  if (model === undefined || !scrape?.maxAdapters) return 0;
  if (models.has(modelHash) || scrape.runningAdapters?.has(model)) return 0;
  const hasRoom = (scrape.runningAdapters?.size ?? 0) < scrape.maxAdapters;
  return hasRoom || scrape.waitingAdapters?.has(model) ? ADAPTER_LOAD_COST : ADAPTER_LOAD_COST + ADAPTER_WAIT_COST;
}

/** Draws evenly among ties, so that replicas of the picker do not all favour one endpoint. */
function cheapest<T>(candidates: readonly T[], random: () => number, costOf: (candidate: T) => number): T | undefined {
  let best: T | undefined;
  let lowest = Infinity;
  let ties = 0;
  for (const candidate of candidates) {
    const cost = costOf(candidate);
    if (cost > lowest) continue;
    ties = cost < lowest ? 1 : ties + 1;
    if (ties === 1 || random() * ties < 1) best = candidate;
    lowest = cost;
  }
  return best;
}
