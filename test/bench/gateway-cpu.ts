// The CPU time that Envoy and the processor together spend on a feature, against an Envoy with one Static route.
import { aiBackend, llmPolicy, member } from "../support/ai-backends.js";
import { eventually } from "../support/eventually.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { modelMatch } from "../support/model-routes.js";
import { secret, staticBackend } from "../support/objects.js";
import { chatBody, MODEL, TARGET_MODEL } from "./ext-proc/chat-body.js";
import { compare, micros, ratioOf } from "./ext-proc/compare.js";
import { EVENTS, USAGE } from "./ext-proc/events.js";
import { call, drive } from "./ext-proc/load.js";
import { hostRoute, type Rig, type Setup, withRigs } from "./ext-proc/rig.js";

const KB = 1024;
const KEY = "bench-key";
const WARM_UP_STREAMS = 3000;

const SMALL = { requests: 2000, connections: 16, rounds: 7, warmUps: 4 };
const LARGE = { requests: 150, connections: 4, rounds: 7, warmUps: 1 };
/** Few enough streams that the processor keeps up. If it fell behind, Envoy would send it several events as one. */
const STREAMED = { requests: 16, connections: 16, rounds: 9, warmUps: 3 };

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
    const budgeted = hostRoute(backend, {}, "budgeted");
    return [
      ...withRoute(provider("converted", "anthropic", servers[0])),
      backend,
      hostRoute(backend, { matches: [modelMatch(MODEL)] }, "by-model"),
      budgeted,
      secret("keys", { team: KEY }),
      trafficPolicy("keys", [budgeted], { apiKeyAuth: { secretRef: { name: "keys" } } }),
      llmPolicy(budgeted, { tokenBudgets: [{ tokens: 1e15, window: "24h" }] }),
    ];
  },
};

/** Throws unless a call is answered, and the processor then counts the tokens that its reply stated. */
async function checkCounted({ port, usage }: Rig, each) {
  const [before, calls] = [(await usage()).tokens, [each]];
  await drive(port, 1, () => calls.pop());
  await eventually(async () => (await usage()).tokens - before === USAGE.input + USAGE.output);
}

/** Streams are too slow to get the code for their requests compiled. These replies come at once. */
function warmUp({ port }: Rig, host: string) {
  const each = call(host, chatBody(KB, { stream: true, stream_options: { include_usage: true } }), {
    headers: { accept: "text/event-stream", "x-at-once": "yes" },
  });
  let left = WARM_UP_STREAMS;
  return drive(port, 16, () => (left-- > 0 ? each : undefined));
}

/** Compares each of some features, given as a rig and a call, with the same request through plain Envoy. */
async function rowsFor(plain: Rig, plainCall, features, { requests, ...plan }) {
  const contenders = Object.entries({ ...features, plain: [plain, plainCall] }).map(([work, [rig, call]]) => [
    work,
    { rig, call, requests },
  ]);
  const samples = await compare(Object.fromEntries(contenders), plan);
  return Object.keys(features).map((work) => ({
    work,
    measured: `${micros(samples[work], "envoy")} µs in Envoy, ${micros(samples[work], "server")} µs in the processor`,
    baseline: `${micros(samples.plain, "envoy")} µs, plain Envoy`,
    ratio: ratioOf(samples[work], samples.plain, "both"),
  }));
}

export function run() {
  return withRigs([PLAIN, COUNTING, FEATURES], 1, async ([plain, counting, features]) => {
    const [small, large] = [chatBody(KB), chatBody(KB * KB)];
    const asking = chatBody(KB, { stream: true, stream_options: { include_usage: true } });
    const events = (host, more = {}) =>
      call(host, asking, {
        headers: { accept: "text/event-stream" },
        shows: `"completion_tokens":${USAGE.output}`,
        ...more,
      });
    const keyed = call("budgeted", small, { headers: { "api-key": KEY } });
    await checkCounted(counting, events("counted"));
    await checkCounted(features, keyed);
    const unconverted = events("static", { path: "/v1/messages", shows: "message_stop" });
    const measure = (...rest) => rowsFor(plain, ...rest);

    for (const [rig, host] of [
      [counting, "counted"],
      [features, "converted"],
    ])
      await warmUp(rig, host);
    const rows = [
      await measure(
        call("static", small),
        {
          "routing by model to a Static Backend, 1 KB": [features, call("by-model", small)],
          "a key and a token budget, 1 KB": [features, keyed],
        },
        SMALL,
      ),
      await measure(
        call("static", large),
        { "routing by model to a Static Backend, 1 MB": [features, call("by-model", large)] },
        LARGE,
      ),
      await measure(
        events("static"),
        { [`${EVENTS} events whose usage is counted and not hidden`]: [counting, events("counted")] },
        STREAMED,
      ),
      await measure(
        unconverted,
        { [`${EVENTS} events converted from Anthropic's format to OpenAI's`]: [features, events("converted")] },
        STREAMED,
      ),
    ];
    return rows.flat();
  });
}
