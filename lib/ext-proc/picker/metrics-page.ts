import type { Load } from "./schedulers/scheduler.js";
import { hasKnownLoad } from "./schedulers/selection.js";

/** The names of a model server's gauges. Each may demand labels, as in `request_metrics{request_type=waiting}`. */
export interface MetricNames {
  /** Requests in the queue. */
  waiting?: string;
  /** Requests in the batch. */
  running?: string;
  /** The share of the KV cache in use, from 0 to 1. */
  kvCacheUsage?: string;
}

/** What a page says, and what on it could not be read. */
export interface PageReading {
  load: Load;
  problem?: string;
}

interface Family {
  name: string;
  labels: [string, string][];
}

interface Sample {
  /** The text between the braces. */
  labels: string;
  value: number;
  timestamp: number;
}

/**
 * Those of vLLM, SGLang, trtllm-serve and llama.cpp. The first that a page has counts. The KV gauge of older llama.cpp
 * is left out: it counts cached prompts too, so an idle server would look full.
 */
const KNOWN_NAMES = {
  waiting: [
    "vllm:num_requests_waiting",
    "sglang:num_queue_reqs",
    "trtllm_num_requests_waiting",
    "llamacpp:requests_deferred",
  ],
  running: [
    "vllm:num_requests_running",
    "sglang:num_running_reqs",
    "trtllm_num_requests_running",
    "llamacpp:requests_processing",
  ],
  kvCacheUsage: [
    "vllm:kv_cache_usage_perc",
    "vllm:gpu_cache_usage_perc",
    "sglang:token_usage",
    "trtllm_kv_cache_utilization",
  ],
};
const LORA = parseFamily("vllm:lora_requests_info");

/** The problem of a page that has no gauge of load. */
export const NO_GAUGES =
  "the page has no known gauge of load; turn on the server's metrics, or set --metrics-path or --metric";

/** The label that tells apart the engines of one server, each of which has a queue of its own. */
const ENGINE_LABEL = /(?:^|[,\s])(?:engine|dp_rank)="([^"]*)"/;
/** SGLang can report one engine's figures from each of the GPUs that the engine spans. */
const SHARD_LABELS = /\b(?:tp|pp|moe_ep)_rank="[^"]*"/g;

const AFTER_NAME = /^(?:[ \t]*\{(.*)\}|[ \t])[ \t]*(\S+)(?:[ \t]+(\S+))?/;
const LABEL = /(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"/g;

/**
 * Creates a reader of Prometheus text. A page is tens of kilobytes of histograms, so it finds the few names that it
 * wants in one pass, and decodes only their lines. Throws a RangeError for a name that is not valid.
 */
export function createPageReader(names: MetricNames = {}): (page: Buffer) => PageReading {
  const familiesOf = (key: keyof MetricNames) =>
    [...(names[key] === undefined ? [] : [names[key]]), ...KNOWN_NAMES[key]].map(parseFamily);
  const [waiting, running, kvCache] = [familiesOf("waiting"), familiesOf("running"), familiesOf("kvCacheUsage")];
  const wanted = [...waiting, ...running, ...kvCache, LORA].map(({ name }) => name);
  const pattern = new RegExp(`^(?:${wanted.join("|")}).*`, "gm");
  return (page) => {
    const found = page.toString("latin1").match(pattern) ?? [];
    const lines = found.map((line) => Buffer.from(line, "latin1").toString());
    const usages = seriesOf(lines, kvCache);
    const queues = seriesOf(lines, waiting);
    const engines = new Set(queues.map(({ labels }) => ENGINE_LABEL.exec(labels)?.[1])).size;
    const { problem, ...adapters } = readAdapters(lines);
    // A server with several engines has a series for each. Their queues add up, and their caches are of one size.
    const load = {
      waiting: sum(queues),
      running: sum(seriesOf(lines, running)),
      kvCacheUsage: sum(usages, 1 / usages.length),
      ...(engines > 1 && { engines }),
      ...adapters,
    };
    return { load, problem: hasKnownLoad({ load }) ? problem : NO_GAUGES };
  };
}

function parseFamily(selector: string): Family {
  const [, name, labels] = /^([a-zA-Z_:][\w:]*)(?:\{(\w+=[^,]+(?:,\s*\w+=[^,]+)*)\})?$/.exec(selector) ?? [];
  if (!name) throw new RangeError(`"${selector}" does not name a metric; write NAME or NAME{LABEL=VALUE}`);
  const pairs = [...(labels ?? "").matchAll(/(\w+)="?([^,"]*)/g)];
  return { name, labels: pairs.map(([, key = "", value = ""]) => [key, value]) };
}

/** The newest sample of each series of the first family that the page has. */
function seriesOf(lines: readonly string[], families: readonly Family[]): Sample[] {
  for (const family of families) {
    const newest = new Map<string, Sample>();
    for (const sample of samplesOf(lines, family)) {
      if (sample.timestamp >= (newest.get(sample.labels) ?? sample).timestamp) newest.set(sample.labels, sample);
    }
    if (newest.size > 0) return countedOnce([...newest.values()]);
  }
  return [];
}

/** Leaves out the series that repeat others. Beside one for each priority, SGLang has their total as `priority=""`. */
function countedOnce(series: Sample[]): Sample[] {
  if (series.length === 1) return series;
  const totals = series.filter(({ labels }) => !parseLabels(labels).get("priority"));
  const highest = new Map<string, Sample>();
  for (const sample of totals.length > 0 ? totals : series) {
    const key = sample.labels.replace(SHARD_LABELS, "");
    if (sample.value >= (highest.get(key) ?? sample).value) highest.set(key, sample);
  }
  return [...highest.values()];
}

function samplesOf(lines: readonly string[], { name, labels: wanted }: Family): Sample[] {
  const samples: Sample[] = [];
  for (const line of lines) {
    if (!line.startsWith(name)) continue;
    const [, labels = "", text, timestamp = 0] = AFTER_NAME.exec(line.slice(name.length)) ?? [];
    const value = Number(text);
    if (!Number.isFinite(value) || value < 0) continue;
    if (wanted.some(([key, expected]) => parseLabels(labels).get(key) !== expected)) continue;
    samples.push({ labels, value, timestamp: Number(timestamp) });
  }
  return samples;
}

/** vLLM leaves a series behind for every set of adapters that it has had. The value is the time of each. */
function readAdapters(lines: readonly string[]): Load & { problem?: string } {
  const samples = samplesOf(lines, LORA);
  if (samples.length === 0) return {};
  const labels = parseLabels(samples.reduce((newest, next) => (next.value >= newest.value ? next : newest)).labels);
  const adapters = {
    runningAdapters: parseList(labels.get("running_lora_adapters")),
    waitingAdapters: parseList(labels.get("waiting_lora_adapters")),
  };
  const max = labels.get("max_lora");
  if (max === undefined) return adapters;
  if (/^\d+$/.test(max)) return { ...adapters, maxAdapters: Number(max) };
  return { ...adapters, problem: "the label max_lora is not a whole number" };
}

function parseLabels(text: string): Map<string, string> {
  const unescaped = (value: string) => value.replace(/\\(.)/g, (_, next) => (next === "n" ? "\n" : next));
  return new Map([...text.matchAll(LABEL)].map(([, key = "", value = ""]) => [key, unescaped(value)]));
}

function parseList(text = ""): Set<string> {
  return new Set(text.split(",").flatMap((item) => item.trim() || []));
}

function sum(samples: readonly Sample[], weight = 1): number | undefined {
  return samples.length > 0 ? samples.reduce((total, { value }) => total + value * weight, 0) : undefined;
}
