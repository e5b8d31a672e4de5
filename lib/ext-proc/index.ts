export { decodeProcessorSettings } from "../../translators/output/settings-text.js";
export type { ProcessorSettings } from "../../translators/sdk/processor-settings.js";
export type { Logger } from "../runtime/logger.js";
export type { TokenEndpoints } from "./ai/credentials/cloud-identities.js";
export type { MetricNames } from "./picker/metrics-page.js";
export { type AffinityOptions, createAffinityScheduler } from "./picker/schedulers/affinity.js";
export { createFilterTreeScheduler, type FilterTreeOptions } from "./picker/schedulers/filter-tree.js";
export type { Endpoint, Load, Scheduler, SchedulerOptions, SchedulingRequest } from "./picker/schedulers/scheduler.js";
export type { ScrapeOptions } from "./picker/scraper.js";
export { createProcessor, type Processor, type ProcessorOptions } from "./processor.js";
export {
  PROCESSOR_HTTP2_OPTIONS,
  type ProcessorServer,
  type ProcessorServerOptions,
  startProcessorServer,
} from "./server.js";
export type { LlmRequest } from "./usage/llm-request.js";
