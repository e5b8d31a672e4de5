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

/** A request whose model has been checked, and that now needs a server. */
export interface Demand {
  /** `model` and `targetModel` are metric labels, not always the names themselves. Both are empty without a model. */
  model: string;
  targetModel: string;
  scheduling: SchedulingRequest;
  /** Its place in a queue: that of its objective, or else 0 if it is critical and -1 if not. */
  priority: number;
  /** Present if the Pod is to get another name for the model. */
  rename?: { body: JsonBody; to: string };
}

/** The servers for a request, best first, or why it has none. */
export type Choice = [ModelServer, ...ModelServer[]] | Answer;

/** In the order in which a chat template lays them out. */
const PROMPT_KEYS = ["tools", "system", "instructions", "messages", "prompt", "input"];
const START_OF_NULL = "n".charCodeAt(0);

/** Applies the pool's rules for models and objectives to one request. */
export function readDemand(
  pool: Pick<Pool, "settings" | "model" | "labelOf">,
  request: PickRequest,
): Demand | { model: string; answer: Answer } {
  const objective = pool.settings.objectives.find(({ name }) => name === request.objective);
  const demand = (rule: { critical: boolean }, prompt: Uint8Array[], model?: string): Demand => {
    const { critical } = objective ?? rule;
    const priority = objective?.priority ?? (critical ? 0 : -1);
    return { model: "", targetModel: "", scheduling: { model, critical, prompt }, priority };
  };
  if (!request.json) return demand({ critical: true }, []);

  const body = readJsonBody(request.json);
  if (!body) return { model: "", answer: Answers.badJson };
  const prompt = PROMPT_KEYS.map((key) => body.raw(key)).filter((value) => value !== undefined);
  if (!body.model) {
    // A server would use its default model, which only a pool that passes undeclared models on may allow.
    const { otherModels } = pool.settings;
    return otherModels && namesNoModel(body) ? demand(otherModels, prompt) : { model: "", answer: Answers.noModel };
  }
  const declared = pool.model(body.model);
  const rule = declared ?? pool.settings.otherModels;
  if (!rule) return { model: OTHER_LABEL, answer: Answers.unknownModel(body.model) };
  const model = declared?.name ?? pool.labelOf(body.model);
  const target = rule.targets.length > 0 ? drawTarget(rule.targets, Math.random()) : body.model;
  if (target === undefined) return { model, answer: Answers.noTarget };
  if (target === body.model) return { ...demand(rule, prompt, target), model, targetModel: model };
  return { ...demand(rule, prompt, target), model, targetModel: target, rename: { body, to: target } };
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

/** Picks at once, without a queue. */
export function pick(pool: Pool, { subset, fallbacks }: PickRequest, { scheduling }: Demand): Choice {
  const allowed = subset ? inSubset(pool.servers, new Set(subset)) : pool.servers;
  if (allowed.length === 0) return Answers.noEndpoint;
  const chosen = pool.scheduler.schedule(scheduling, pool.usable(allowed), 1 + fallbacks);
  if (chosen === "shed") return Answers.shed;
  const [first, ...others] = chosen;
  return first ? [first, ...others] : Answers.noEndpoint;
}

function inSubset(servers: readonly ModelServer[], subset: ReadonlySet<string>): ModelServer[] {
  return servers.filter(({ address }) => subset.has(address) || subset.has(address.replace(/^\[|\]?:\d+$/g, "")));
}
