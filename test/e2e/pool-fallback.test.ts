import { expect } from "chai";
import { Registry } from "prom-client";
import { silentLogger } from "../../lib/runtime/logger.js";
import { aiBackend, member, PASSTHROUGH } from "../support/ai-backends.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort } from "../support/http.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { startModelServer } from "../support/model-server.js";
import { mountPicker } from "../support/mounted-picker.js";
import { backendRef, route, routeTo, rule } from "../support/objects.js";
import { metricValue } from "../support/picker-client.js";
import { inferenceModel, llmPolicy, namesPicker, pickerService, podsOf, serverPool, v1Pool } from "../support/pools.js";
import { failWith, startProvider } from "../support/provider.js";
import { startSteeredPicker } from "../support/steered-picker.js";

const MEMBER = "x-envoy-backends-member";
const CHAT = { model: "chat", max_tokens: 50, messages: [{ role: "user", content: "Hi" }] };

const failPod = (status, headers?) => (_request, response) => response.writeHead(status, headers).end("{}");
const spillsTo = (pool, { metadata: { name } }, failover = {}, more = {}) =>
  llmPolicy(pool, { failover: { fallbackRef: { name }, ...failover }, ...more });
const modelsOf = (pool) => [
  inferenceModel(`${pool.metadata.name}-chat`, pool, { modelName: "chat" }),
  inferenceModel(`${pool.metadata.name}-old`, pool, { modelName: "old", targetModels: [{ name: "much-newer" }] }),
];

/** The servers of a suite, which forget their requests and misbehaviour after each test. */
function useServers() {
  const rig = { registry: new Registry(), warnings: [], others: [] };
  before(async () => {
    rig.pod = await startModelServer({ name: "pod" });
    rig.providers = await Promise.all(
      ["openai", "openai", "anthropic"].map((kind, index) => startProvider({ kind, token: `key-${index}` })),
    );
  });
  afterEach(() => {
    for (const server of [rig.pod, ...rig.providers]) {
      Object.assign(server, { requests: [], onRequest: undefined, intercept: undefined });
    }
    rig.registry.resetMetrics();
  });
  after(async () => {
    await rig.gateway?.stop();
    await Promise.all([rig.pod, ...rig.providers, ...rig.others].map((server) => server.close()));
  });
  return Object.assign(rig, {
    async start(objects, translate?) {
      rig.objects = objects;
      const logger = { ...silentLogger, warn: (fields) => rig.warnings.push(fields) };
      rig.gateway = await startGateway(objects, { processor: { registry: rig.registry, logger }, translate });
    },
    ask: (pool, body = CHAT, { call = "chat/completions", ...more } = {}) =>
      rig.gateway.send({ path: `/${pool}/v1/${call}`, body, ...more }),
    counts: () => [rig.pod, ...rig.providers].map(({ requests }) => requests.length),
    spills: (cause, count = 1) =>
      eventually(async () => expect(await metricValue(rig.registry, "pool_spills_total", { cause })).to.equal(count)),
  });
}

describe("a pool with a fallback, through Envoy", () => {
  const rig = useServers();
  const { ask, counts, spills } = rig;
  let pod;
  let hosted;

  before(async () => {
    pod = rig.pod;
    const [first, second, anthropic] = rig.providers;
    hosted = first;
    rig.others.push(await startModelServer({ name: "busy", load: { waiting: 50, kvCacheUsage: 1 } }));
    rig.others.push(await startModelServer({ name: "sound", load: { waiting: 3, kvCacheUsage: 0.5 } }));
    const single = aiBackend("hosted", member(first));
    const own = aiBackend("own", member(first, { authToken: PASSTHROUGH }));
    const keyless = aiBackend(
      "keyless",
      member(first, { authToken: { kind: "SecretRef", secretRef: { name: "no" } } }),
    );
    const claude = aiBackend("claude", member(anthropic));
    const tiers = aiBackend("tiers", [[member(first)], [member(second)], [member(anthropic)]]);
    const wide = aiBackend("wide", [[member(first), member(second)], [member(anthropic)]]);
    const pool = (name, server, fallback, failover?, more?) => {
      const object = serverPool(name, server?.port);
      const pods = podsOf(object, server ? [server] : []);
      return [object, ...pods, ...modelsOf(object), spillsTo(object, fallback, failover, more), routeTo(object)];
    };
    const [main, empty] = [pool("main", pod, single, { statusCodes: [404] }), pool("empty", undefined, single)];
    const uneven = v1Pool("uneven", [pod.port, rig.others[1].port]);
    const limited = pool("limited", pod, single);
    const tokenBucket = { maxTokens: 1, tokensPerFill: 1, fillInterval: "1h" };
    const limit = trafficPolicy("limit", [limited.at(-1)], { rateLimit: { local: { tokenBucket } } });
    const changes = [
      {
        type: "URLRewrite",
        urlRewrite: { path: { type: "ReplacePrefixMatch", replacePrefixMatch: "/changed/again" } },
      },
      { type: "RequestHeaderModifier", requestHeaderModifier: { add: [{ name: "x-added", value: "once" }] } },
    ];
    await rig.start([
      ...[single, own, claude, tiers, wide, ...main, ...empty],
      ...pool("full", rig.others[0], single),
      ...pool("dead", { ...pod, port: await freePort() }, single),
      ...pool("slow", pod, single, { attemptTimeout: "1s" }),
      ...pool("to-own", pod, own),
      ...pool("to-claude", pod, claude, {}, { formats: ["OpenAIChat"] }),
      ...pool("to-tiers", pod, tiers, { statusCodes: [404] }),
      ...pool("to-wide", pod, wide),
      ...pool("empty-to-wide", undefined, wide),
      ...[uneven, ...podsOf(uneven, [pod]), spillsTo(uneven, single), routeTo(uneven)],
      ...[...limited, limit],
      ...pool("alone", pod, { metadata: { name: "missing" } }),
      ...[keyless, ...pool("to-keyless", pod, keyless), ...pool("misfit", pod, single, {}, { identity: "Gateway" })],
      route("more", [
        { ...rule("/changed", backendRef(main[0])), filters: changes },
        rule("/split", backendRef(main[0]), backendRef(empty[0])),
      ]),
    ]);
  });

  it("leaves a sound Pod its request, and names the pool", async () => {
    const { status, headers } = await ask("main", CHAT, { headers: { authorization: "Bearer mine" } });
    expect([status, headers[MEMBER]]).to.eql([200, "LLMServerPool/default/main"]);
    expect(Object.keys(headers).filter((name) => name.startsWith("x-envoy-backends"))).to.eql([MEMBER]);
    expect(counts()).to.eql([1, 0, 0, 0]);
    const [sent] = pod.requests;
    expect(sent.body.toString()).to.equal(JSON.stringify(CHAT));
    expect(sent.headers).to.include({ authorization: "Bearer mine", "x-forwarded-proto": "http" });
    expect(Object.keys(sent.headers).filter((name) => name.startsWith("x-envoy-backends"))).to.eql([]);
  });

  for (const [pool, cause] of [
    ["empty", "no_pods"],
    ["full", "full"],
    ["dead", "no_reply"],
  ]) {
    it(`spills from a pool that is ${pool}, counts each request, and logs the first`, async () => {
      const spilled = async () => expect((await ask(pool)).headers[MEMBER]).to.equal("Backend/default/hosted/openai");
      await eventually(spilled);
      await spilled();
      await spills(cause, 2);
      const logged = rig.warnings.filter((line) => line.fallback && line.pool.includes(`_${pool}_`));
      expect(logged.map((line) => [line.fallback, line.cause])).to.eql([["default/hosted", cause]]);
    });
  }

  for (const status of [429, 500, 404]) {
    it(`spills after a Pod's ${status}`, async () => {
      pod.onRequest = failPod(status, { "x-envoy-ratelimited": "true" });
      expect((await ask("main")).json().choices[0].message.content).to.equal("Hello from openai");
      expect(counts()).to.eql([1, 1, 0, 0]);
      await spills("status");
    });
  }

  it("spills after a reset, and after the attempt's timeout", async () => {
    pod.onRequest = (request) => request.socket.destroy();
    expect((await ask("main")).status).to.equal(200);
    pod.onRequest = () => {};
    expect((await ask("slow")).status).to.equal(200);
    expect(counts()).to.eql([2, 2, 0, 0]);
    await spills("no_reply", 2);
  });

  it("does not spill the client's own errors", async () => {
    pod.onRequest = failPod(400);
    const replies = [await ask("empty", { model: "unknown" }), await ask("empty", "{"), await ask("main")];
    expect(replies.map(({ status }) => status)).to.eql([404, 400, 400]);
    expect(counts()).to.eql([1, 0, 0, 0]);
  });

  it("renames the model for the Pod alone, and tells the fallback nothing of the Pod", async () => {
    pod.onRequest = failPod(503);
    const body = { ...CHAT, model: "old" };
    expect((await ask("main", body, { headers: { "x-envoy-backends-host": "member:" } })).status).to.equal(200);
    expect(JSON.parse(pod.requests[0].body)).to.eql({ ...CHAT, model: "much-newer" });
    expect(JSON.stringify(pod.requests[0].headers)).not.to.include("key-0");
    expect(hosted.requests[0].body.toString()).to.equal(JSON.stringify(body));
    expect(Object.keys(hosted.requests[0].headers).filter((name) => /^x-(gateway|envoy-backends)/.test(name))).to.eql(
      [],
    );
  });

  it("gives a Passthrough fallback the client's key", async () => {
    pod.onRequest = failPod(503);
    expect((await ask("to-own", CHAT, { headers: { authorization: "Bearer key-0" } })).status).to.equal(200);
  });

  it("converts for the Pod, and gives a fallback of the client's format the client's bytes", async () => {
    const hello = async () => (await ask("to-claude", CHAT, { call: "messages" })).json().content[0].text;
    expect(await hello()).to.equal("Hello from pod");
    pod.onRequest = failPod(503);
    expect(await hello()).to.equal("Hello from anthropic");
    expect(rig.providers[2].requests[0].body.toString()).to.equal(JSON.stringify(CHAT));
  });

  it("converts for a fallback that lacks the client's format", async () => {
    const { text } = await ask("empty", { ...CHAT, stream: true }, { call: "messages" });
    expect(text).to.include('"text":" from openai"').and.to.include("event: message_stop");
  });

  it("gives the client the failure of a lone fallback, which is asked once", async () => {
    hosted.intercept = failWith(500);
    expect((await ask("empty")).json().error.message).to.equal("failing with 500");
    expect(counts()).to.eql([0, 1, 0, 0]);
  });

  for (const [pool, atPod] of [
    ["to-tiers", 1],
    ["to-wide", 1],
    ["empty-to-wide", 0],
  ]) {
    it(`tries each member of a multipool once and in order (${pool})`, async () => {
      pod.onRequest = failPod(503);
      rig.providers[0].intercept = rig.providers[1].intercept = failWith(500);
      const { status, headers } = await ask(pool);
      expect([status, headers["x-envoy-ratelimited"]]).to.eql([200, undefined]);
      expect(headers[MEMBER]).to.include("/anthropic-");
      expect(counts()).to.eql([atPod, 1, 1, 1]);
      await spills(atPod ? "status" : "no_pods");
    });
  }

  it("begins at a multipool's first priority, and keeps the pool's status codes from it", async () => {
    pod.onRequest = failPod(404);
    hosted.intercept = failWith(404);
    expect((await ask("to-tiers")).json().error.message).to.equal("failing with 404");
    expect(counts()).to.eql([1, 1, 0, 0]);
  });

  it("gives the client the last member's failure when all fail", async () => {
    pod.onRequest = failPod(503);
    for (const [index, provider] of rig.providers.entries()) provider.intercept = failWith(500 + index);
    const { status, headers } = await ask("to-tiers");
    expect([status, headers["x-envoy-ratelimited"], counts()]).to.eql([502, undefined, [1, 1, 1, 1]]);
  });

  it("leaves out a failing Pod, though the fallback answers well", async () => {
    pod.onRequest = failPod(500);
    await eventually(async () => {
      expect((await ask("uneven")).status).to.equal(200);
      expect(await metricValue(rig.registry, "picker_ejected_endpoints", { endpoint: pod.address })).to.equal(1);
    });
  });

  it("meets the route's guards once", async () => {
    pod.onRequest = failPod(503);
    expect([(await ask("limited")).status, (await ask("limited")).status]).to.eql([200, 429]);
    expect(counts()).to.eql([1, 1, 0, 0]);
  });

  it("applies the route's changes once", async () => {
    pod.onRequest = failPod(503);
    expect((await ask("changed")).status).to.equal(200);
    expect(pod.requests[0].url).to.equal("/changed/again/v1/chat/completions");
    expect([pod, hosted].map(({ requests }) => requests[0].headers["x-added"])).to.eql(["once", "once"]);
  });

  it("spills for one share of a weighted rule", async () => {
    const replies = await Promise.all(Array.from({ length: 40 }, () => ask("split")));
    const members = new Set(replies.map(({ status, headers }) => `${status} ${headers[MEMBER]}`));
    expect([...members]).to.have.members(["200 LLMServerPool/default/main", "200 Backend/default/hosted/openai"]);
  });

  for (const [pool, code] of [
    ["alone", "ReferenceNotFound"],
    ["to-keyless", "SecretNotFound"],
  ]) {
    it(`serves alone, with a warning, when its fallback is missing or broken (${pool})`, async () => {
      expect((await ask(pool)).headers[MEMBER]).to.equal(`LLMServerPool/default/${pool}`);
      pod.onRequest = failPod(503);
      expect([(await ask(pool)).status, counts()]).to.eql([503, [2, 0, 0, 0]]);
      const found = rig.gateway.translation.diagnostics.filter(({ object }) => object.name === pool);
      expect(found.map(({ severity, code }) => [severity, code])).to.eql([["warning", code]]);
    });
  }

  it("answers 500 while its policy has an error", async () => {
    expect([(await ask("misfit")).status, counts()]).to.eql([500, [0, 0, 0, 0]]);
  });
});

describe("a pool with a fallback and a picker of its own, through Envoy", () => {
  const rig = useServers();
  const { ask, counts, spills } = rig;
  let picker;

  before(async () => {
    const { pod, providers } = rig;
    const hosted = aiBackend("hosted", member(providers[0]));
    const named = (name, mode?) => v1Pool(name, [pod.port], namesPicker(name, mode));
    const [ours, duplex, bare] = [serverPool("ours", pod.port), named("duplex"), named("bare", "FailOpen")];
    const [theirs, down, open] = [named("theirs"), serverPool("down", pod.port), named("open", "FailOpen")];
    const [closed, none] = [named("closed"), named("none")];
    const withPods = (pool) => [pool, ...podsOf(pool, [pod]), ...modelsOf(pool)];
    picker = await mountPicker([...withPods(ours), ...withPods(duplex), bare]);
    const steered = await startSteeredPicker("theirs", undefined, [pod.address]);
    rig.others.push(picker, steered);
    const nowhere = await freePort();
    const pools = [serverPool("unknown", pod.port), ours, duplex, bare, theirs, down, open, closed];
    await rig.start(
      [
        ...[hosted, none, ...pools.flatMap(withPods)],
        ...[...pools, none].flatMap((pool) => [spillsTo(pool, hosted), routeTo(pool)]),
        ...["ours-endpoint-picker", "unknown-endpoint-picker", "duplex", "bare"].flatMap((name) =>
          pickerService(name, picker.port),
        ),
        ...["theirs", "none"].flatMap((name) => pickerService(name, steered.port)),
        ...["down-endpoint-picker", "open", "closed"].flatMap((name) => pickerService(name, nowhere)),
      ],
      { hostPickers: "none" },
    );
  });

  for (const pool of ["ours", "duplex", "theirs"]) {
    it(`spills when the Pod fails (${pool})`, async () => {
      const body = { ...CHAT, model: "old" };
      expect((await ask(pool, body)).json().model).to.equal(pool === "theirs" ? "old" : "much-newer");
      rig.pod.onRequest = failPod(500);
      expect((await ask(pool, body)).json().model).to.equal("old");
      expect(counts()).to.eql([2, 1, 0, 0]);
    });
  }

  for (const pool of ["down", "closed", "unknown"]) {
    it(`spills while the picker is down or lacks the pool (${pool})`, async () => {
      expect((await ask(pool)).status).to.equal(200);
      expect(counts()).to.eql([0, 1, 0, 0]);
      await spills("no_picker");
    });
  }

  it("fails open to a Pod while the picker is down, and spills when the picker says so", async () => {
    expect((await ask("open")).headers[MEMBER]).to.equal("InferencePool/default/open");
    expect((await ask("bare")).headers[MEMBER]).to.equal("Backend/default/hosted/openai");
  });

  it("spills without asking someone else's picker when there are no Pods", async () => {
    const { status, headers } = await ask("none");
    expect([status, headers["x-picked-by"]]).to.eql([200, undefined]);
    await spills("no_pods");
  });

  it("drops the count of a deleted pool's spills, and keeps that of the others", async () => {
    await Promise.all([ask("none"), ask("down")]);
    await Promise.all([spills("no_pods"), spills("no_picker")]);
    await rig.gateway.update(rig.objects.filter(({ metadata }) => metadata.name !== "none"));
    await Promise.all([spills("no_pods", 0), spills("no_picker")]);
  });
});

describe("a pool with a fallback under untrustedBackends, through Envoy", () => {
  const rig = useServers();

  before(() => {
    const local = aiBackend("local", member({ ...rig.providers[0], host: "localhost" }));
    const pool = v1Pool("pool", [rig.pod.port]);
    const objects = [local, pool, ...podsOf(pool, [rig.pod]), spillsTo(pool, local), routeTo(pool)];
    return rig.start(objects, { untrustedBackends: true, dnsLookupFamily: "V4_ONLY" });
  });

  it("reaches its Pod on loopback, and not a fallback whose name leads there", async () => {
    expect((await rig.ask("pool")).status).to.equal(200);
    rig.pod.onRequest = failPod(503);
    expect((await rig.ask("pool")).status).to.equal(403);
    expect(rig.counts()).to.eql([2, 0, 0, 0]);
  });
});
