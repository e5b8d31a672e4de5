import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { aiBackend, member, PASSTHROUGH, PROVIDER_KINDS, withRoutes } from "../support/ai-backends.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort } from "../support/http.js";
import { backendRef, route, staticBackend } from "../support/objects.js";
import { failWith, startProvider } from "../support/provider.js";

const BODY = '{ "model" : "the-client-model", "messages": [{"role": "user", "content": "héllo"}] }';
const CLIENT_CREDENTIALS = { authorization: "Bearer client-key", "x-api-key": "client-key", cookie: "client-key" };

describe("a multipool, through Envoy", () => {
  let gateway;
  let started = [];
  let count = 0;
  let name;

  async function provider(label, { kind, intercept, token = `${label}-token` } = {}) {
    started.push(Object.assign(await startProvider({ kind, name: label, token }), { intercept }));
    return started.at(-1);
  }

  const failing = (label, status, options) => provider(label, { ...options, intercept: failWith(status) });
  const deploy = (pools) => gateway.update(withRoutes([aiBackend(name, pools)]));
  const chat = (path = "/v1/chat/completions?key=client-key", headers = CLIENT_CREDENTIALS) =>
    gateway.send({ path: `/${name}${path}`, body: BODY, headers });
  const textOf = (reply) => reply.json().choices?.[0].message.content ?? reply.text;
  const many = (length) => Promise.all(Array.from({ length }, () => chat()));
  const counts = (...providers) => providers.map(({ requests }) => requests.length);

  async function inTurn(length) {
    const replies = [];
    while (replies.length < length) replies.push(await chat());
    return replies;
  }

  /** Every stand-in checks the path, credential, body and length of every request, even one that it then fails. */
  function expectNoProblems() {
    const problems = started.flatMap(({ name, requests }) =>
      requests.map(({ problem }) => problem && `${name}: ${problem}`),
    );
    expect(problems.filter(Boolean)).to.deep.equal([]);
  }

  before(async () => {
    gateway = await startGateway([]);
  });

  beforeEach(() => {
    name = `pool${++count}`;
  });

  afterEach(async () => {
    await Promise.all(started.map((server) => server.close()));
    started = [];
  });

  after(() => gateway?.stop());

  it("gives each of five providers its own credential, host, path, model and length", async () => {
    const providers = [];
    for (const [index, kind] of PROVIDER_KINDS.entries()) {
      providers.push(await failing(kind, [429, 500, 529, 503, 502][index], { kind }));
    }
    const last = await provider("last");
    await deploy([
      [member(providers[0], { model: "a-long-name-for-a-model" })],
      ...[...providers.slice(1), last].map((each) => [member(each)]),
    ]);

    expect(textOf(await chat())).to.equal("Hello from last");
    expectNoProblems();
    expect(started.map(({ requests }) => requests.map(({ url, model }) => `${url} ${model}`))).to.deep.equal([
      ["/v1/chat/completions a-long-name-for-a-model"],
      ["/v1/chat/completions the-client-model"],
      ["/openai/deployments/deployment/chat/completions?api-version=2024-10-21 deployment"],
      ["/v1beta/openai/chat/completions gemini-model"],
      ["/v1/projects/project/locations/us-east1/endpoints/openapi/chat/completions google/vertex-model"],
      ["/v1/chat/completions the-client-model"],
    ]);
    for (const { port, requests } of started) expect(requests[0].headers.host).to.equal(`127.0.0.1:${port}`);
    expect(providers[0].requests[0].body.toString()).to.equal(
      BODY.replace("the-client-model", "a-long-name-for-a-model"),
    );
    expect(last.requests[0].body.toString()).to.equal(BODY);
  });

  it("keeps the client's call, version and token for a later member, whatever the earlier ones changed", async () => {
    const first = await failing("first", 429, { kind: "anthropic" });
    const second = await provider("second", { kind: "anthropic", token: "client-key" });
    const overrides = { pathOverride: { fullPath: "/other" }, authHeaderOverride: { headerName: "X-Own" } };
    await deploy([
      [member(first, { apiVersion: "2026-10-21" }, overrides)],
      [member(second, { authToken: PASSTHROUGH })],
    ]);

    const headers = { authorization: "Bearer client-key", "anthropic-version": "2023-01-01" };
    expect((await chat("/v1/messages/count_tokens?beta=true", headers)).json()).to.deep.equal({ input_tokens: 7 });
    expect(first.requests[0].headers).to.include({ "x-own": "first-token", "anthropic-version": "2026-10-21" });
    expect(JSON.stringify(first.requests[0].headers)).not.to.include("client-key");
    expect(second.requests[0].url).to.equal("/v1/messages/count_tokens?beta=true");
    expect(second.requests[0].headers).to.include({ "anthropic-version": "2023-01-01" }).and.not.have.property("x-own");
  });

  it("moves on after a refused connection and after a reset", async () => {
    const dead = { host: "127.0.0.1", port: await freePort(), token: "dead-token" };
    const resetting = await provider("resetting", { intercept: (_request, response) => response.destroy() });
    const good = await provider("good", { kind: "azureopenai" });
    await deploy([[member(dead, { model: "m" })], [member(resetting)], [member(good)]]);
    expect(textOf(await chat())).to.equal("Hello from good");
    expect(counts(resetting, good)).to.deep.equal([1, 1]);
  });

  it("moves on after a 429 from a provider's own Envoy", async () => {
    const intercept = (_request, response) => response.writeHead(429, { "x-envoy-ratelimited": "true" }).end();
    await deploy([[member(await provider("limited", { intercept }))], [member(await provider("good"))]]);
    expect(textOf(await chat())).to.equal("Hello from good");
  });

  it("moves on from a silent member after the attempt timeout, which binds no begun reply and no other Backend", async () => {
    const timeoutMs = 1000;
    const outlast = () => sleep(timeoutMs + 200);
    const silent = await provider("silent", { intercept: () => true });
    const good = Object.assign(await provider("good"), { betweenEvents: outlast });
    const slow = await provider("slow", { intercept: outlast });
    await gateway.update([
      aiBackend(name, [[member(silent)], [member(good)]], { "envoy-backends/attempt-timeout": `${timeoutMs}ms` }),
      aiBackend("slow", member(slow)),
      route(name, [{ backendRefs: [backendRef(name), backendRef("slow")] }]),
    ]);

    const replies = await Promise.all(
      Array.from({ length: 24 }, () => gateway.send({ body: { model: "m", stream: true } })),
    );
    const servers = replies.map(({ text }) => / from (\w+).*\[DONE\]/s.exec(text)?.[1]);
    expect([...new Set(servers)]).to.have.members(["good", "slow"]);
    expect(silent.requests).to.have.length(good.requests.length);
    expect(good.requests[0].headers).not.to.have.property("x-envoy-upstream-rq-per-try-timeout-ms");
  });

  it("takes an unlisted path for OpenAI chat if the providers differ, and for their own if not", async () => {
    const anthropic = await failing("anthropic", 429, { kind: "anthropic" });
    const gemini = await provider("gemini", { kind: "gemini" });
    await deploy([[member(anthropic)], [member(gemini)]]);
    expect(textOf(await chat("/anything"))).to.equal("Hello from gemini");
    await deploy([[member(anthropic)], [member(anthropic, { model: "other" })]]);
    await chat("/anything");
    expect(anthropic.requests.map(({ url }) => url)).to.deep.equal([
      "/v1/chat/completions",
      "/v1/messages",
      "/v1/messages",
    ]);
  });

  for (const host of ["127.0.0.1", "localhost"]) {
    it(`tells apart the members on one port of ${host}, and tries a whole pool before the next`, async () => {
      const server = await provider("shared", {
        token: ["a", "b", "c", "d"],
        intercept: (request, response) => request.model !== "d" && failWith(429)(request, response),
      });
      const at = (token) => member({ ...server, host, token }, { model: token });
      await deploy([[at("a"), at("b"), at("c")], [at("d")]]);

      expect((await many(4)).map(textOf)).to.deep.equal(Array(4).fill("Hello from shared"));
      const idOf = ({ headers }) => headers["x-request-id"];
      for (const id of new Set(server.requests.map(idOf))) {
        const models = server.requests.filter((request) => idOf(request) === id).map(({ model }) => model);
        expect([...models.slice(0, 3).sort(), ...models.slice(3)]).to.deep.equal(["a", "b", "c", "d"]);
      }
      for (const { headers, model } of server.requests) expect(headers.authorization).to.equal(`Bearer ${model}`);
    });
  }

  it("stops at the cap, and gives the client the last answer", async () => {
    const [first, second] = [await failing("first", 500), await failing("second", 429)];
    await deploy([["a", "b", "c", "d", "e"].map((model) => member(first, { model })), [member(second)]]);
    const reply = await chat();
    expect([reply.status, reply.json().error.message]).to.deep.equal([429, "failing with 429"]);
    expect(counts(first, second)).to.deep.equal([3, 1]);
    expect(Object.keys(reply.headers).filter((header) => header.startsWith("x-envoy"))).to.deep.equal([
      "x-envoy-backends-member",
    ]);
  });

  it("tries no member twice, though another priority has a larger pool", async () => {
    const [first, second, third] = [await failing("first", 429), await failing("second", 500), await provider("third")];
    await deploy([[member(first)], ["a", "b", "c"].map((model) => member(second, { model })), [member(third)]]);
    expect(textOf(await chat())).to.equal("Hello from third");
    expect(counts(first, second, third)).to.deep.equal([1, 3, 1]);
  });

  describe("with a member that asks for a rest", () => {
    const asking = (label, headers, status = 429) =>
      provider(label, { intercept: (_request, response) => response.writeHead(status, headers).end("wait") });

    for (const [form, status, headers] of [
      ["seconds", 429, () => ({ "retry-after": "30" })],
      ["a date", 429, () => ({ "retry-after": new Date(Date.now() + 30_000).toUTCString() })],
      ["milliseconds", 429, () => ({ "retry-after-ms": "30000" })],
      ["a 503", 503, () => ({ "retry-after": "30" })],
    ]) {
      it(`calls it once, when it asks with ${form}`, async () => {
        const [limited, good] = [await asking("limited", headers(), status), await provider("good")];
        await deploy([[member(limited)], [member(good), member(good, { model: "m" })]]);
        expect((await inTurn(3)).map(textOf)).to.deep.equal(Array(3).fill("Hello from good"));
        expect(counts(limited, good)).to.deep.equal([1, 3]);
        expectNoProblems();
      });
    }

    it("passes it over for a body that is large, or still arriving", async () => {
      const [limited, good] = [await asking("limited", { "retry-after": "30" }), await provider("good")];
      await deploy([[member(limited)], [member(good)]]);
      await chat();
      const body = { model: "m", pad: "x".repeat(5_000_000) };
      expect(textOf(await gateway.send({ path: `/${name}`, body }))).to.equal("Hello from good");
      expect([limited.requests.length, good.requests[1].json.pad.length]).to.deep.equal([1, 5_000_000]);
    });

    it("reaches the one member of a pool that is not resting, past the cap on attempts", async () => {
      const [limited, good] = [await asking("limited", { "retry-after": "30" }), await provider("good")];
      await deploy([[...["a", "b", "c", "d", "e"].map((model) => member(limited, { model })), member(good)]]);
      await inTurn(4);
      expect((await many(12)).map(textOf)).to.deep.equal(Array(12).fill("Hello from good"));
      expect(limited.requests).to.have.length(5);
    });

    it("takes it back after that time, however many requests met its limit", async () => {
      const [limited, good] = [await asking("limited", { "retry-after": "1" }), await provider("good")];
      await deploy([[member(limited)], [member(good)]]);
      await many(10);
      limited.intercept = undefined;
      await eventually(async () => textOf(await chat()) === "Hello from limited");
      expect(await gateway.envoy.stat(`${name}_0.outlier_detection.ejections_enforced_total`)).to.equal(0);
    });

    it("answers 429 itself while all rest, with a wait of at most a minute", async () => {
      const limited = await asking("limited", { "retry-after": "86400" });
      await deploy([[member(limited)], [member(limited, { model: "m" })]]);
      expect((await chat()).text).to.equal("wait");
      const { status, headers, json } = await chat("/v1/messages");
      expect([status, json().type, json().error.type]).to.deep.equal([429, "error", "rate_limit_error"]);
      expect(Number(headers["retry-after"])).to.be.within(30, 60);
      expect(limited.requests).to.have.length(2);
    });

    it("gives a whole answer, and keeps no connection busy, if Envoy's last pick is a member to pass over", async () => {
      const [down, limited] = [await failing("down", 500), await asking("limited", { "retry-after": "30" })];
      await deploy([[member(down)], [member(limited)]]);
      const replies = await inTurn(8);
      expect(replies.slice(1).map(({ json }) => json().error.code ?? json().error.message)).to.deep.equal([
        ...Array(4).fill("failing with 500"),
        ...Array(3).fill("rate_limited"),
      ]);
      await eventually(async () => (await gateway.envoy.stat(`${name}_0.upstream_rq_active`)) === 0);
    });

    it("neither rests nor ejects it for the limit of one client's own token", async () => {
      const [limited, good] = [await asking("limited", { "retry-after": "30" }), await provider("good")];
      await deploy([[member(limited, { authToken: PASSTHROUGH })], [member(good)]]);
      await inTurn(7);
      expect(counts(limited, good)).to.deep.equal([7, 7]);
    });
  });

  it("does not retry a client's mistake", async () => {
    const [first, second] = [await failing("first", 400), await provider("second")];
    await deploy([[member(first)], [member(second)]]);
    expect((await inTurn(8)).map(({ status }) => status)).to.deep.equal(Array(8).fill(400));
    expect(counts(first, second)).to.deep.equal([8, 0]);
  });

  it("shares load evenly, even between members that differ only in their token", async () => {
    const [twins, other, spare] = [
      await provider("twins", { token: ["a", "b"] }),
      await provider("other"),
      await provider("spare"),
    ];
    await deploy([
      [member({ ...twins, token: "a" }), member({ ...twins, token: "b" }), member(other)],
      [member(spare)],
    ]);
    await many(30);
    expect(counts(twins, other, spare)).to.deep.equal([20, 10, 0]);
    expect(twins.requests.filter(({ headers }) => headers.authorization === "Bearer a")).to.have.length(10);
  });

  it("leaves out members that keep answering 429, and sends their share to the rest of their pool", async () => {
    const [a, b, good, spare] = [
      await failing("a", 429),
      await failing("b", 429),
      await provider("good"),
      await provider("spare"),
    ];
    await deploy([[member(a), member(b), member(good)], [member(spare)]]);
    await inTurn(40);
    expect(counts(a, b, good, spare)).to.deep.equal([5, 5, 40, 0]);
  });

  it("serves every request while one priority after another is left out, and tries them all once none is left", async () => {
    const [first, second, third] = [await failing("first", 503), await failing("second", 429), await provider("third")];
    await deploy([[member(first), member(first, { model: "m" })], [member(second)], [member(third)]]);
    expect((await inTurn(8)).map(textOf)).to.deep.equal(Array(8).fill("Hello from third"));

    third.intercept = failWith(500);
    await inTurn(8);
    for (const each of started) each.intercept = undefined;
    expect((await inTurn(8)).map(({ status }) => status)).to.deep.equal(Array(8).fill(200));
  });

  it("fails 200 requests over at once", async () => {
    let release;
    const allArrived = new Promise((resolve) => {
      release = resolve;
    });
    const first = await provider("first", {
      async intercept(request, response) {
        if (first.requests.length === 200) release();
        await allArrived;
        return failWith(429)(request, response);
      },
    });
    const second = await failing("second", 503, { kind: "gemini" });
    const third = await provider("third", { kind: "anthropic" });
    await deploy([[member(first, { model: "a" }), member(first, { model: "bb" })], [member(second)], [member(third)]]);

    expect((await many(200)).map(textOf)).to.deep.equal(Array(200).fill("Hello from third"));
    expectNoProblems();
    expect(new Set(third.requests.map(({ body }) => body.toString()))).to.deep.equal(new Set([BODY]));
  });

  it("mixes nothing up while its members are reordered and replaced", async () => {
    const bad = await failing("bad", 429, { kind: "gemini" });
    const [one, two] = [await provider("one", { kind: "anthropic" }), await provider("two")];
    const reorder = (round) => {
      const pools = [bad, one, two].map((each) => [member(each, { model: `${each.name}-${round}` })]);
      return deploy([...pools.slice(round % 3), ...pools.slice(0, round % 3)]);
    };
    await reorder(0);

    let running = true;
    const statuses = new Set();
    const clients = Array.from({ length: 4 }, async () => {
      while (running) statuses.add((await chat()).status);
    });
    for (let round = 1; round <= 12; round++) {
      await reorder(round);
      await inTurn(2);
    }
    running = false;
    await Promise.all(clients);

    expect([...statuses]).to.deep.equal([200]);
    expectNoProblems();
    for (const { name, requests } of started) {
      expect(new Set(requests.map(({ model }) => model.split("-")[0]))).to.deep.equal(new Set([name]));
    }
  });

  it("shares a rule with a second AI Backend and a Static one, whose POSTs are never retried", async () => {
    const [busy, good, plain] = [await failing("busy", 429), await provider("good"), await failing("plain", 503)];
    const own = await provider("own", { kind: "anthropic", token: "client-key" });
    const weights = Object.entries({ failover: 2, own: 1, plain: 1 });
    await gateway.update([
      aiBackend("failover", [[member(busy)], [member(good)]]),
      aiBackend("own", member(own, { authToken: PASSTHROUGH })),
      staticBackend("plain", plain),
      route(name, [{ backendRefs: weights.map(([backend, weight]) => backendRef(backend, { weight })) }]),
    ]);

    const replies = await many(200);
    const share = (text) => replies.filter((reply) => textOf(reply).includes(text)).length;
    expect([share("from good"), share("from own"), share("503")]).to.deep.equal(counts(good, own, plain));
    expect(counts(good, own, plain).reduce((a, b) => a + b)).to.equal(200);
    // Envoy draws at random. These bounds are five standard deviations wide.
    expect(good.requests.length).to.be.within(65, 135);
    for (const { requests } of [own, plain]) expect(requests.length).to.be.within(19, 81);
    expect(plain.requests[0].url).to.equal(`/${name}/v1/chat/completions?key=client-key`);
    expect(plain.requests[0].headers).to.include(CLIENT_CREDENTIALS);
  });
});
