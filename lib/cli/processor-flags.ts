// Flags of the commands that run a picker. This file loads at every start, so it imports nothing heavy.
import { type Command, InvalidArgumentError } from "commander";
import type { MetricNames } from "../ext-proc/picker/metrics-page.js";
import type { ProcessorOptions } from "../ext-proc/processor.js";
import { parseCount } from "./pool-flags.js";

export interface ProcessorFlags {
  maxBufferedBytes?: number;
  metricsPath?: string;
  metric?: MetricNames;
  scrapeInterval?: number;
  /** Only `serve` has this flag. */
  withoutStreamUsage?: string[];
}

export function addProcessorFlags(command: Command): Command {
  return command
    .option("--max-buffered-bytes <bytes>", "the limit for all bodies in memory (default: 256 MiB)", parseCount)
    .option("--metrics-path <path>", "where model servers serve metrics (default: /metrics)")
    .option("--metric <role=name>", "their gauge for waiting, running or kvCacheUsage (repeatable)", parseMetric)
    .option("--scrape-interval <ms>", "the time between scrapes under traffic (default: by pool size)", parseCount);
}

/** The flags as options of `createProcessor`. */
export function processorOptions(
  flags: ProcessorFlags,
): Pick<ProcessorOptions, "maxBufferedBytes" | "scrape" | "withoutStreamUsage"> {
  return {
    withoutStreamUsage: flags.withoutStreamUsage,
    maxBufferedBytes: flags.maxBufferedBytes,
    scrape: { path: flags.metricsPath, names: flags.metric, intervalMs: flags.scrapeInterval },
  };
}

/** The flags as arguments again, for the pickers that run in Deployments of their own. */
export function processorArgs({
  maxBufferedBytes,
  metricsPath,
  metric = {},
  scrapeInterval,
}: ProcessorFlags): string[] {
  const single = {
    "--max-buffered-bytes": maxBufferedBytes,
    "--metrics-path": metricsPath,
    "--scrape-interval": scrapeInterval,
  };
  return [
    ...Object.entries(single).flatMap(([flag, value]) => (value === undefined ? [] : [flag, String(value)])),
    ...Object.entries(metric).flatMap(([role, name]) => ["--metric", `${role}=${name}`]),
  ];
}

function parseMetric(text: string, names: MetricNames = {}): MetricNames {
  const [, role, name] = /^(waiting|running|kvCacheUsage)=(.+)$/.exec(text) ?? [];
  if (!role) throw new InvalidArgumentError("Write waiting=NAME, running=NAME or kvCacheUsage=NAME.");
  return { ...names, [role]: name };
}
