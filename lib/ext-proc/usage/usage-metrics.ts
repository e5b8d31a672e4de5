import { Counter, Histogram, type Registry } from "prom-client";
import { boundedLabels, OTHER_LABEL } from "../../runtime/bounded-labels.js";
import type { Charge } from "./estimate.js";
import type { LlmRequest } from "./llm-request.js";

/** The Prometheus metrics of tokens and of LLM requests. Every series has the label `backend`. */
export interface UsageMetrics {
  countTokens(source: { backend: string; model?: string; consumer?: string }, charge: Charge): void;
  /** A successful reply stated no usage. */
  countUnstated(backend: string): void;
  observe(request: LlmRequest): void;
  /** Removes the series of each backend that `isGone` names, given how long it has been idle, and those of idle consumers. */
  sweep(isGone: (backend: string, idleMs: number) => boolean): void;
}

type Labels = Record<string, string>;

/** The series of one backend that share their labels, but for the type of token. */
interface Group {
  labels: Labels;
  usedAt: number;
}

interface BackendSeries {
  usedAt: number;
  responseModels: (model: string) => string;
  requestModels: (model: string) => string;
  /** The models that a server has taken. No other that a client names becomes a label. */
  served: Set<string>;
  counters: Map<string, Group>;
  histograms: Map<string, Group>;
}

/** For one backend: pairs of a model and a consumer, and sets of a histogram's labels. */
const MAX_COUNTER_GROUPS = 2000;
const MAX_HISTOGRAM_GROUPS = 256;
const MAX_CONSUMER_LENGTH = 128;
/** Nothing tells the processor that a key was revoked or a user has left. */
const CONSUMER_IDLE_MS = 24 * 60 * 60 * 1000;

const SIDES = ["input", "output"] as const;
const PARTS = { cache_read: "cacheRead", cache_write: "cacheWrite", reasoning: "reasoning" } as const;

const GEN_AI_LABELS = [
  ...["backend", "gen_ai_operation_name", "gen_ai_provider_name"],
  ...["gen_ai_request_model", "gen_ai_response_model"],
];

function createCounters(registry: Registry) {
  const counter = (name: string, help: string, labelNames = ["backend", "model", "consumer", "type"]) =>
    new Counter({ name: `envoy_backends_${name}_total`, help, labelNames, registers: [registry] });
  return {
    tokens: counter("tokens", "Tokens, as replies state them, or else as estimated."),
    details: counter("token_details", "The cached and reasoning tokens among envoy_backends_tokens_total."),
    estimated: counter("estimated_tokens", "The tokens among envoy_backends_tokens_total that no reply stated."),
    uncounted: counter(
      "uncounted_replies",
      "Successful JSON and event-stream replies whose tokens were not stated, or could not be read.",
      ["backend"],
    ),
  };
}

/** The names, attributes and buckets are those of OpenTelemetry's conventions for generative AI. */
function createHistograms(registry: Registry) {
  const histogram = (name: string, help: string, buckets: number[], ...labels: string[]) =>
    new Histogram({ name, help, buckets, labelNames: [...GEN_AI_LABELS, ...labels], registers: [registry] });
  const powers = (first: number, factor: number) => Array.from({ length: 14 }, (_, index) => first * factor ** index);
  return {
    usage: histogram("gen_ai_client_token_usage", "Tokens that a reply stated.", powers(1, 4), "gen_ai_token_type"),
    duration: histogram(
      "gen_ai_server_request_duration_seconds",
      "The time from an LLM request's arrival to the end of its reply.",
      powers(0.01, 2),
      "error_type",
    ),
    firstToken: histogram(
      "gen_ai_server_time_to_first_token_seconds",
      "The time to the first token of a successful stream.",
      [0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10],
    ),
    perToken: histogram(
      "gen_ai_server_time_per_output_token_seconds",
      "The mean time for each token after the first of a successful stream.",
      [0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5],
    ),
  };
}

export function createUsageMetrics(registry: Registry, now = () => performance.now()): UsageMetrics {
  const { tokens, details, estimated, uncounted } = createCounters(registry);
  const { usage, duration, firstToken, perToken } = createHistograms(registry);
  const backends = new Map<string, BackendSeries>();

  function seriesOf(backend: string): BackendSeries {
    const series = backends.get(backend) ?? newSeries();
    backends.set(backend, series);
    series.usedAt = now();
    return series;
  }

  /** The labels, with those of `overflow` in their place if the backend has no room for another group. */
  function admit(groups: Map<string, Group>, limit: number, wanted: Labels, overflow: Labels): Labels {
    const labels = groups.size < limit || groups.has(JSON.stringify(wanted)) ? wanted : { ...wanted, ...overflow };
    groups.set(JSON.stringify(labels), { labels, usedAt: now() });
    return labels;
  }

  function removeCounters({ labels }: Group): void {
    for (const type of SIDES) for (const metric of [tokens, estimated]) metric.remove({ ...labels, type });
    for (const type of Object.keys(PARTS)) details.remove({ ...labels, type });
  }

  function removeHistograms({ labels }: Group): void {
    duration.remove(labels);
    if (labels.error_type) return;
    for (const type of SIDES) usage.remove({ ...labels, gen_ai_token_type: type });
    for (const metric of [firstToken, perToken]) metric.remove(labels);
  }

  return {
    countTokens({ backend, model = "", consumer = "" }, charge) {
      const series = seriesOf(backend);
      const name = consumer.length > MAX_CONSUMER_LENGTH ? OTHER_LABEL : consumer;
      const wanted = { backend, model: series.responseModels(model), ...(name && { consumer: name }) };
      const labels = admit(series.counters, MAX_COUNTER_GROUPS, wanted, name ? { consumer: OTHER_LABEL } : {});
      for (const type of SIDES) {
        tokens.inc({ ...labels, type }, charge[type]);
        if (charge.estimated) estimated.inc({ ...labels, type }, charge.estimated[type]);
      }
      for (const [type, key] of Object.entries(PARTS)) if (charge[key]) details.inc({ ...labels, type }, charge[key]);
    },
    countUnstated(backend) {
      seriesOf(backend);
      uncounted.inc({ backend });
    },
    observe(request) {
      const series = seriesOf(request.backend ?? "");
      const overflow = { gen_ai_request_model: OTHER_LABEL, gen_ai_response_model: OTHER_LABEL };
      const labels = admit(series.histograms, MAX_HISTOGRAM_GROUPS, genAiLabels(request, series), overflow);
      const { outcome, durationMs = 0, timeToFirstTokenMs: firstMs, outputTokens } = request;
      duration.observe(labels, durationMs / 1000);
      if (outcome !== "complete") return;
      if (firstMs !== undefined) firstToken.observe(labels, firstMs / 1000);
      if (request.estimated || request.inputTokens + outputTokens === 0) return;
      for (const type of SIDES) usage.observe({ ...labels, gen_ai_token_type: type }, request[`${type}Tokens`]);
      if (firstMs !== undefined && outputTokens > 1) {
        perToken.observe(labels, (durationMs - firstMs) / 1000 / (outputTokens - 1));
      }
    },
    sweep(isGone) {
      for (const [backend, { usedAt, counters, histograms }] of backends) {
        const gone = isGone(backend, now() - usedAt);
        for (const [key, group] of counters) {
          if (!(gone || (group.labels.consumer && now() - group.usedAt > CONSUMER_IDLE_MS))) continue;
          removeCounters(group);
          counters.delete(key);
        }
        if (!gone) continue;
        for (const group of histograms.values()) removeHistograms(group);
        uncounted.remove({ backend });
        backends.delete(backend);
      }
    },
  };
}

function newSeries(): BackendSeries {
  const [responseModels, requestModels] = [boundedLabels(), boundedLabels()];
  return { usedAt: 0, responseModels, requestModels, served: new Set(), counters: new Map(), histograms: new Map() };
}

function genAiLabels(request: LlmRequest, { served, requestModels, responseModels }: BackendSeries): Labels {
  const {
    backend = "",
    operation,
    provider = "other",
    requestModel = "",
    responseModel = "",
    outcome,
    status,
  } = request;
  if (outcome === "complete") served.add(requestModels(requestModel));
  return {
    backend,
    gen_ai_operation_name: operation,
    gen_ai_provider_name: provider,
    gen_ai_request_model: served.has(requestModel) || !requestModel ? requestModel : OTHER_LABEL,
    gen_ai_response_model: responseModels(responseModel),
    ...(outcome !== "complete" && { error_type: outcome === "error" ? String(status) : outcome }),
  };
}
