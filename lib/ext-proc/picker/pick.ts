import type { ModelTarget } from "../../../translators/sdk/processor-settings.js";
import { OTHER_LABEL } from "../../runtime/bounded-labels.js";
import { type JsonBody, readJsonBody } from "../json/json-body.js";
import { type Answer, Answers } from "./answers.js";
import type { ModelServer, Pool } from "./pool.js";
import type { SchedulingRequest } from "./schedulers/scheduler.js";

export interface PickRequest {
  /** Absent if the request has no body that should name a model. */
  json?: Uint8Array;
  /** The name of an InferenceObjective. */
  objective?: string;
  /** The proxy's limit on the endpoints, each as `ip:port` or a bare IP address. */
  subset?: readonly string[];
  /** How many endpoints to name after the first. */
  fallbacks: number;
  /** Whether the pool has a fallback. The body then stays the client's, and a new name for the model goes beside it. */
  spills?: boolean;
}

/** The names in it are metric labels, not always the names themselves. Both are empty if there is no model. */
export type Decision = { model: string } & (
  | { answer: Answer }
  | {
      answer?: undefined;
      targetModel: string;
      servers: [ModelServer, ...ModelServer[]];
      rewritten?: Uint8Array;
      renameTo?: string;
    }
);

/** In the order in which a chat template lays them out. */
const PROMPT_KEYS = ["tools", "system", "instructions", "messages", "prompt", "input"];
const START_OF_NULL = "n".charCodeAt(0);

/** Decides where one request goes, and under which model name. */
export function pick(pool: Pool, request: PickRequest): Decision {
  const objective = pool.settings.objectives.find(({ name }) => name === request.objective);
  if (!request.json) return pickWithoutModel(pool, request, { critical: objective?.critical ?? true, prompt: [] });

  const body = readJsonBody(request.json);
  if (!body) return { model: "", answer: Answers.badJson };
  const prompt = PROMPT_KEYS.map((key) => body.raw(key)).filter((value) => value !== undefined);
  if (!body.model) {
    // A server would use its default model, which only a pool that passes undeclared models on may allow.
    const { otherModels } = pool.settings;
    if (!otherModels || !namesNoModel(body)) return { model: "", answer: Answers.noModel };
    return pickWithoutModel(pool, request, { critical: (objective ?? otherModels).critical, prompt });
  }
  const declared = pool.model(body.model);
  const rule = declared ?? pool.settings.otherModels;
  if (!rule) return { model: OTHER_LABEL, answer: Answers.unknownModel(body.model) };
  const model = declared?.name ?? pool.labelOf(body.model);
  const target = rule.targets.length > 0 ? drawTarget(rule.targets, Math.random()) : body.model;
  if (target === undefined) return { model, answer: Answers.noTarget };

  const servers = schedule(pool, request, { model: target, critical: (objective ?? rule).critical, prompt });
  if (!Array.isArray(servers)) return { model, answer: servers };
  if (target === body.model) return { model, targetModel: model, servers };
  if (request.spills) return { model, targetModel: target, servers, renameTo: target };
  return { model, targetModel: target, servers, rewritten: body.withModel(target) };
}

function pickWithoutModel(pool: Pool, request: PickRequest, wants: Omit<SchedulingRequest, "model">): Decision {
  const servers = schedule(pool, request, { ...wants, model: undefined });
  return Array.isArray(servers) ? { model: "", targetModel: "", servers } : { model: "", answer: servers };
}

/** Whether `model` is absent, null or empty. The value is not decoded, as it may be as large as the body. */
function namesNoModel(body: JsonBody): boolean {
  return body.model === "" || (body.raw("model")?.[0] ?? START_OF_NULL) === START_OF_NULL;
}

/** The target at `position`, which is in [0, 1), of the summed weights. There is none if they are all 0. */
export function drawTarget(targets: readonly ModelTarget[], position: number): string | undefined {
  let rest = Math.floor(position * targets.reduce((total, { weight }) => total + weight, 0));
  for (const { name, weight } of targets) {
    if (rest < weight) return name;
    rest -= weight;
  }
  return undefined;
}

function schedule(
  pool: Pool,
  { subset, fallbacks }: PickRequest,
  request: SchedulingRequest,
): [ModelServer, ...ModelServer[]] | Answer {
  const allowed = subset ? inSubset(pool.servers, new Set(subset)) : pool.servers;
  if (allowed.length === 0) return Answers.noEndpoint;
  // A dead server has the fewest requests in flight. If all look dead, the fault may lie on our side.
  const reachable = allowed.filter(({ unreachable }) => !unreachable);
  const usable = pool.failing.usable(reachable.length > 0 ? reachable : allowed, performance.now());
  const chosen = pool.scheduler.schedule(request, usable, 1 + fallbacks);
  if (chosen === "shed") return Answers.shed;
  const [first, ...others] = chosen;
  return first ? [first, ...others] : Answers.noEndpoint;
}

function inSubset(servers: readonly ModelServer[], subset: ReadonlySet<string>): ModelServer[] {
  return servers.filter(({ address }) => subset.has(address) || subset.has(address.replace(/^\[|\]?:\d+$/g, "")));
}
