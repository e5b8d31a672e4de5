// Flags that several commands share. This file loads at every start, so it imports nothing heavy.
import { type Command, InvalidArgumentError, Option } from "commander";
import { KGATEWAY_RELEASES, type KgatewayRelease } from "../../schemas/kgateway-release.js";
import type { SchedulerName } from "../ext-proc/picker/schedulers/by-name.js";
import { addPoolFlags, type PoolFlags, parseCount } from "./pool-flags.js";

export const repeatable = (value: string, earlier: string[] = []) => [...earlier, value];

export const PATH_HELP = 'a file, a folder or "-" for stdin';

/** The first choice is the default. */
export function choice(flags: string, description: string, choices: string[]): Option {
  return new Option(flags, description).choices(choices).default(choices[0]);
}

export function logLevelOption(): Option {
  return choice("--log-level <level>", "how much to log", ["debug", "info", "warn", "error"]).default("info");
}

export interface InputFlags {
  exclude?: string[];
  namespace?: string;
}

export function addInputFlags(command: Command): Command {
  return command
    .option("--exclude <glob>", "leave out these files and folders (repeatable)", repeatable)
    .option("-n, --namespace <name>", 'the namespace of objects that name none (default: "default")');
}

/** The flag of the commands that read a Flux or Kustomize tree. */
export interface VariableFlags {
  var?: string[];
}

export function addVariableFlag(command: Command): Command {
  return command.option("--var <name=value>", "the value of one of Flux's variables (repeatable)", repeatable);
}

/** The flags that choose which kinds are known, and how they are read. */
export interface ExtensionFlags {
  plugin?: string[];
  crd?: string[];
  kgateway?: KgatewayRelease;
  ignorePolicies?: boolean;
}

export function addExtensionFlags(command: Command): Command {
  const release = "the release whose Backend CRD applies (default: the CRD of June 2025)";
  return command
    .option("--plugin <module>", "load the plugins that this file or package exports (repeatable)", repeatable)
    .option("--crd <path>", "add or replace the kinds that these CRDs define (repeatable)", repeatable)
    .addOption(new Option("--kgateway <release>", release).choices(KGATEWAY_RELEASES))
    .option("--ignore-policies", "leave kgateway's policies to the host, and only warn of them");
}

export interface TranslationFlags extends InputFlags, ExtensionFlags, PoolFlags {
  gateway?: string[];
  listenAddress?: string;
  processorAddress?: string;
  caFile?: string;
  allowCidr?: string[];
  accessLog?: boolean;
  keepSlashes?: boolean;
  countTokens?: boolean;
  requestLog?: boolean;
  otlpEndpoint?: string;
  traceSampleRatio?: number;
  traceServiceName?: string;
  maxBackendRequests?: number;
  overrideHost?: boolean;
  maxAttemptsPerPriority?: number;
}

export function addTranslationFlags(command: Command): Command {
  return addPoolFlags(addExtensionFlags(addInputFlags(command)))
    .option("--override-host", "have Envoy know every pool's Pods, so that it retries on another")
    .option("--max-attempts-per-priority <count>", "before a multipool moves to the next (default: 3)", parseCount)
    .option("--max-backend-requests <count>", "open at once to one backend (default: 100000)", parseCount)
    .option("--gateway <namespace/name>", "serve only this Gateway (repeatable)", repeatable)
    .option("--listen-address <ip>", "the address that listeners bind")
    .option("--processor-address <address>", "where Envoy finds the ext_proc service, such as unix:PATH")
    .option("--ca-file <path>", "the CA bundle, on Envoy's machine, that backends are verified against")
    .option("--allow-cidr <cidr>", "let Backends reach this loopback or link-local range (repeatable)", repeatable)
    .option("--access-log", "have Envoy write one line of JSON for each request")
    .option("--request-log", "log one line for each LLM request, with its consumer, tokens and times")
    .option("--otlp-endpoint <url>", "send traces to this collector: HOST:4317 for gRPC, or http://HOST:4318")
    .option("--trace-sample-ratio <ratio>", "the share of new traces to keep, from 0 to 1 (default: 1)", parseRatio)
    .option("--trace-service-name <name>", "the service.name of the spans (default: envoy-backends)")
    .option("--keep-slashes", "leave repeated slashes in a path as they are")
    .option("--count-tokens", "count the tokens in replies from AI Backends and pools");
}

function parseRatio(text: string): number {
  if (!/^\d*\.?\d+$/.test(text)) throw new InvalidArgumentError("Give a number from 0 to 1, such as 0.05.");
  return Number(text);
}

/** The flags of `EnvoyLimits`, for the commands that write a bootstrap. */
export function addEnvoyLimitFlags(command: Command): Command {
  return command
    .option("--max-heap-bytes <bytes>", "the most heap that Envoy is to use (default: 2 GiB)", parseCount)
    .option("--max-connections <count>", "the most connections from clients to Envoy (default: 50000)", parseCount);
}

const SCHEDULER_NAMES: SchedulerName[] = ["affinity", "filter-tree"];

export function schedulerOption(): Option {
  return new Option("--scheduler <name>", "how pickers choose an endpoint (default: affinity)").choices(
    SCHEDULER_NAMES,
  );
}

export function examples(...lines: string[]): string {
  return `\nExample${lines.length > 1 ? "s" : ""}:\n${lines.map((line) => `  envoy-backends ${line}`).join("\n")}`;
}

/** Refuses each of `dependents` unless `needed` is given too. */
export function onlyWith(command: Command, needed: Option, dependents: readonly Option[]): void {
  const isGiven = (option: Option) => command.getOptionValue(option.attributeName()) !== undefined;
  command.hook("preAction", () => {
    const stray = dependents.find(isGiven);
    if (stray && !isGiven(needed)) command.error(`error: ${stray.long} works only with ${needed.long}; add that`);
  });
}

export function parsePositive(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1.");
}
