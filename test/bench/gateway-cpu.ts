// The CPU time that Envoy and the processor together spend on a feature, against an Envoy with one Static route.
import { aiBackend, llmPolicy, member } from "../support/ai-backends.js";
import { eventually } from "../support/eventually.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { modelMatch } from "../support/model-routes.js";
import { secret, staticBackend } from "../support/objects.js";
import { chatBody, MODEL, TARGET_MODEL } from "./ext-proc/chat-body.js";
import { compare, micros, ratioOf } from "./ext-proc/compare.js";
import { ANTHROPIC_ID, EVENTS, USAGE } from "./ext-proc/events.js";
import { type Call, call, drive, times } from "./ext-proc/load.js";
import { hostRoute, type Rig, type Setup, withRigs } from "./ext-proc/rig.js";

const KB = 1024;
const KEY = "bench-key";
const WARM_UP_STREAMS = 2000;

const SMALL = { requests: 500, connections: 16, rounds: 36, warmUps: 12 };
const LARGE = { requests: 50, connections: 4, rounds: 36, warmUps: 4 };
/** Few enough streams that the processor keeps up. If it fell behind, Envoy would send it several events as one. */
const STREAMED = { requests: 16, connections: 16, rounds: 15, warmUps: 3 };

const withRoute = (target) => [target, hostRoute(target)];
const provider = (name, kind, server) =>
  aiBackend(name, member({ ...server, kind, token: "t" }, { model: TARGET_MODEL }));

const PLAIN: Setup = { objects: ({ servers }) => withRoute(staticBackend("static", servers)) };

const COUNTING: Setup = {
  server: "processor",
  objects: ({ servers }) => withRoute(provider("counted", "openai", servers[0])),
  options: { countTokens: true },
};

const FEATURES: Setup = {
  server: "processor",
  objects({ servers }) {
    const backend = staticBackend("static", servers);
    const converted = provider("converted", "anthropic", servers[0]);
    const budgeted = hostRoute(backend, {}, "budgeted");
    return [
      ...withRoute(converted),
      llmPolicy(converted, { formats: ["AnthropicMessages"] }),
      backend,
      hostRoute(backend, { matches: [modelMatch(MODEL)] }, "by-model"),
      budgeted,
      secret("keys", { team: KEY }),
      trafficPolicy("keys", [budgeted], { apiKeyAuth: { secretRef: { name: "keys" } } }),
      llmPolicy(budgeted, { tokenBudgets: [{ tokens: 1e15, window: "24h" }] }),
    ];
  },
};

/** A request for events. It asks for their usage itself, so the gateway has no event to hide. */
function streamCall(host: string, { headers = {}, ...options } = {}) {
  const body = chatBody(KB, { stream: true, stream_options: { include_usage: true } });
  const shows = [`"completion_tokens":${USAGE.output}`];
  return call(host, body, { headers: { accept: "text/event-stream", ...headers }, shows, ...options });
}

/** Throws unless a call is answered, and the processor then counts the tokens that its reply stated. */
async function checkCounted({ port, usage }: Rig, each: Call) {
  const before = (await usage()).tokens;
  await drive(port, 1, times(each, 1));
  await eventually(async () => (await usage()).tokens - before === USAGE.input + USAGE.output);
}

/** Streams are too slow to get the code for their requests compiled. These replies come at once. */
function warmUp({ port }: Rig, host: string) {
  return drive(port, 16, times(streamCall(host, { headers: { "x-at-once": "yes" } }), WARM_UP_STREAMS));
}

/** Compares features, each given as a rig and a call, with the same request through plain Envoy. */
async function rowsFor(features, plain, { requests, ...plan }) {
  const contenders = Object.entries({ ...features, plain }).map(([work, [rig, call]]) => [
    work,
    { rig, call, requests },
  ]);
  const samples = await compare(Object.fromEntries(contenders), plan);
  return Object.keys(features).map((work) => ({
    work,
    measured: `${micros(samples[work], "envoy")} µs in Envoy, ${micros(samples[work], "server")} µs in the processor`,
    baseline: `${micros(samples.plain, "envoy")} µs, plain Envoy`,
    ...ratioOf(samples[work], samples.plain, "both"),
  }));
}

async function requestRows(plain: Rig, features: Rig) {
  const [small, large] = [chatBody(KB), chatBody(KB * KB)];
  const keyed = call("budgeted", small, { headers: { "api-key": KEY } });
  await checkCounted(features, keyed);
  const ofSmall = {
    "a key and a token budget, 1 KB": [features, keyed],
    "routing by model to a Static Backend, 1 KB": [features, call("by-model", small)],
  };
  const ofLarge = { "routing by model to a Static Backend, 1 MB": [features, call("by-model", large)] };
  return [
    ...(await rowsFor(ofSmall, [plain, call("static", small)], SMALL)),
    ...(await rowsFor(ofLarge, [plain, call("static", large)], LARGE)),
  ];
}

async function streamRows(plain: Rig, counting: Rig, features: Rig) {
  await checkCounted(counting, streamCall("counted"));
  await warmUp(counting, "counted");
  await warmUp(features, "converted");
  const counted = { [`${EVENTS} events whose usage is counted and not hidden`]: [counting, streamCall("counted")] };
  // Only a conversion has Anthropic's id beside OpenAI's usage.
  const converting = streamCall("converted", { shows: [ANTHROPIC_ID, `"completion_tokens":${USAGE.output}`] });
  const converted = { [`${EVENTS} events converted from Anthropic's format to OpenAI's`]: [features, converting] };
  const unconverted = streamCall("static", { path: "/v1/messages", shows: ["message_stop"] });
  return [
    ...(await rowsFor(counted, [plain, streamCall("static")], STREAMED)),
    ...(await rowsFor(converted, [plain, unconverted], STREAMED)),
  ];
}

export function run() {
  return withRigs([PLAIN, COUNTING, FEATURES], 1, async ([plain, counting, features]) => [
    ...(await streamRows(plain, counting, features)),
    ...(await requestRows(plain, features)),
  ]);
}
