import { codeOf, messageOf } from "../../runtime/errors.js";
import { createPageReader, type MetricNames } from "./metrics-page.js";
import { createPageClient, type PageClient } from "./page-client.js";
import type { Load } from "./schedulers/scheduler.js";

/** How the picker reads the load of model servers. */
export interface ScrapeOptions {
  /** The default is `/metrics`. */
  path?: string;
  /** Tried before the names of vLLM, SGLang, trtllm-serve and llama.cpp. */
  names?: MetricNames;
  /**
   * The time between scrapes of one server while its pool has traffic. The default is 50 ms, or 4 ms for each endpoint
   * of the pool if that is more. Every server is scraped at least once a second, with or without traffic.
   */
  intervalMs?: number;
  /** How long a scrape may take, and how long its result counts. The default is 2 seconds. */
  staleAfterMs?: number;
}

/** A model server, as far as scraping goes. The scraper writes `load` and `unreachable`. */
export interface ScrapeTarget {
  readonly address: string;
  load: Load | undefined;
  /** Set while connections to it fail. A server that only lacks metrics is not unreachable. */
  unreachable: boolean;
}

/** The pool of a target. */
export interface ScrapeGroup {
  readonly http2: boolean;
  readonly size: number;
  /** By `performance.now()`. */
  readonly lastRequestAt: number;
  /** Hears of every scrape that had a problem. `isNew` is false while the same one lasts. */
  onProblem(address: string, problem: string, isNew: boolean): void;
  /** Hears of the end of every scrape, once the target has its result. */
  onScraped?(address: string): void;
}

export interface Scraper {
  add(target: ScrapeTarget, group: ScrapeGroup): void;
  remove(target: ScrapeTarget): void;
}

interface Job {
  target: ScrapeTarget;
  group: ScrapeGroup;
  client: PageClient;
  busy: boolean;
  startedAt: number;
  loadedAt: number;
  timedOut: boolean;
  problem?: string;
}

const TICK_MS = 25;
const IDLE_INTERVAL_MS = 950;
/** A pool has traffic for this long after a request. */
const ACTIVE_MS = 2000;
const UNREACHABLE_CODES = ["ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH"];

/** The default time between scrapes of one server in a pool with traffic, which keeps a pool to 250 a second. */
export function busyIntervalMs(poolSize: number): number {
  return Math.max(50, 4 * poolSize);
}

/** Scrapes each target on a schedule of its own, all from one timer, which runs only while there are targets. */
export function createScraper({
  path = "/metrics",
  names,
  intervalMs,
  staleAfterMs = 2000,
}: ScrapeOptions = {}): Scraper {
  if (!/^\/[\x21-\x7e]*$/.test(path)) throw new RangeError(`"${path}" is not a path; write one such as /metrics`);
  const readPage = createPageReader(names);
  const jobs = new Map<ScrapeTarget, Job>();
  let timer: NodeJS.Timeout | undefined;
  let lastTickAt = 0;

  function intervalOf({ size, lastRequestAt }: ScrapeGroup, now: number): number {
    const active = now - lastRequestAt < ACTIVE_MS ? (intervalMs ?? busyIntervalMs(size)) : Infinity;
    return Math.min(active, IDLE_INTERVAL_MS, staleAfterMs / 2);
  }

  function tick(): void {
    const now = performance.now();
    // After this process has stalled, replies are waiting unread, and their servers are not to blame.
    const isPrompt = now - lastTickAt < staleAfterMs / 4 + TICK_MS;
    lastTickAt = now;
    for (const job of jobs.values()) {
      if (job.busy && isPrompt) expire(job, now, staleAfterMs);
      if (!job.busy && now - job.startedAt > intervalOf(job.group, now) - TICK_MS / 2) void scrape(job);
    }
  }

  /** A server may close a kept connection just as a scrape goes out on it, so a first failure gets a second try. */
  function fetchPage(job: Job): Promise<Buffer> {
    return job.client.fetch().catch((error) => {
      const isWanted = jobs.get(job.target) === job && !job.timedOut;
      if (isWanted && job.target.load) return job.client.fetch();
      throw error;
    });
  }

  async function scrape(job: Job): Promise<void> {
    Object.assign(job, { busy: true, timedOut: false, startedAt: performance.now() });
    let problem: string | undefined;
    try {
      const reading = readPage(await fetchPage(job));
      Object.assign(job.target, { load: reading.load, unreachable: false });
      job.loadedAt = performance.now();
      problem = reading.problem;
    } catch (error) {
      Object.assign(job.target, { load: undefined, unreachable: UNREACHABLE_CODES.includes(codeOf(error) ?? "") });
      problem = job.timedOut ? `no answer in ${staleAfterMs} ms` : messageOf(error);
    }
    if (problem && jobs.has(job.target)) job.group.onProblem(job.target.address, problem, problem !== job.problem);
    Object.assign(job, { busy: false, problem });
    job.group.onScraped?.(job.target.address);
  }

  return {
    add(target, group) {
      const client = createPageClient(target.address, path, group.http2);
      const job = { target, group, client, busy: false, startedAt: 0, loadedAt: 0, timedOut: false };
      jobs.set(target, job);
      timer ??= setInterval(tick, TICK_MS).unref();
      void scrape(job);
    },
    remove(target) {
      jobs.get(target)?.client.disconnect();
      jobs.delete(target);
      if (jobs.size > 0) return;
      clearInterval(timer);
      timer = undefined;
    },
  };
}

/** Forgets a load that has grown stale during a slow scrape, and gives up on the scrape itself in the end. */
function expire(job: Job, now: number, staleAfterMs: number): void {
  if (now - job.loadedAt > staleAfterMs) job.target.load = undefined;
  if (now - job.startedAt <= staleAfterMs) return;
  job.timedOut = true;
  job.client.disconnect();
}
