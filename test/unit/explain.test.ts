import { createHash } from "node:crypto";
import { expect } from "chai";
import { explain, parseManifests } from "../../lib/index.js";
import { aiBackend, inline, llmPolicy, member, PASSTHROUGH, secretRef, tokenSecret } from "../support/ai-backends.js";
import { basic, bearer } from "../support/guards.js";
import { backendConfigPolicy, extensionRefTo, trafficPolicy } from "../support/kgateway-policies.js";
import { modelRoute } from "../support/model-routes.js";
import { backendRef, gateway, object, route, routeTo, rule, secret, staticBackend } from "../support/objects.js";
import { policy, tagPlugin } from "../support/policies.js";
import { llmService, serverPool } from "../support/pools.js";

const edge = gateway("gateway", [{}]);
const [web, next] = ["web", "next"].map((name) => staticBackend(name, { host: "192.0.2.1", port: 80 }));
const site = route("site", [{ name: "all", backendRefs: [backendRef(web)] }]);
const id = (name, kind = "Backend") => ({ kind, namespace: "default", name });
const sha1 = (text) => createHash("sha1").update(text).digest("base64");
const chat = (model) => JSON.stringify({ model, max_tokens: 5, messages: [{ role: "user", content: "Hi" }] });

const ask = (objects, path = "/", request = {}, options = {}) =>
  explain([edge, web, next, ...objects], { url: `http://a.test${path}`, ...request }, options);
const refusalOf = (promise) => promise.then(expect.fail, (error) => error);

describe("explain", () => {
  it("gives the whole answer as plain JSON, with the lines of the listener and the rule", async () => {
    const text = [edge, web, site].map((one) => `---\n${JSON.stringify(one)}\n`).join("");
    const { objects } = parseManifests(text, { file: "all.yaml" });
    expect(await explain(objects, { url: "http://a.test/x/../y?z=1" })).to.eql({
      request: { method: "GET", host: "a.test", path: "/y" },
      gateway: { namespace: "default", name: "gateway" },
      listener: { name: "l0", file: "all.yaml", line: 2 },
      route: { namespace: "default", name: "site", rule: 0, ruleName: "all", file: "all.yaml", line: 6 },
      policies: [],
      backends: [{ ...id("web"), weight: 1 }],
      shares: [{ ...id("web"), weight: 1, policies: [] }],
      mirrors: [],
      otherRoutes: [],
      assumptions: [],
    });
  });

  it("lists as backends only the shares that can be reached, and says what becomes of the others", async () => {
    const refs = [backendRef(web, { weight: 3 }), backendRef(next, { weight: 0 }), backendRef("absent")];
    const filters = [{ type: "RequestMirror", requestMirror: { backendRef: backendRef(next), percent: 5 } }];
    const { status, backends, shares, mirrors } = await ask([route("split", [{ backendRefs: refs, filters }])]);
    expect(status).to.equal(undefined);
    expect(backends).to.eql([{ ...id("web"), weight: 3 }]);
    expect(shares.map(({ name, weight, status }) => [name, weight, status])).to.eql([
      ["web", 3, undefined],
      ["next", 0, undefined],
      ["absent", 1, 500],
    ]);
    expect(shares[2].reason).to.contain("Backend default/absent does not exist");
    expect(mirrors).to.eql([{ ...id("next"), percent: 5 }]);
  });

  it("says which listeners there are if none takes the URL", async () => {
    const { status, listener, reason } = await ask([site], "", { url: "https://a.test" });
    expect([status, listener]).to.eql([undefined, undefined]);
    expect(reason).to.equal("no listener takes HTTPS on port 443 for a.test; the listeners take http://*:80");
  });

  it("finds a listener by the Gateway's port, wherever Envoy binds it", async () => {
    expect((await ask([site], "/", {}, { ports: { 80: 8080 } })).backends).to.have.length(1);
  });

  describe("on policies", () => {
    it("names each at its level, in order of precedence", async () => {
      const timeouts = { timeouts: { request: "5s" } };
      const named = trafficPolicy("named", [], timeouts);
      const own = route("site", [{ name: "all", filters: [extensionRefTo(named)], backendRefs: [backendRef(web)] }]);
      const targets = { gateway: edge, listener: [edge, "l0"], route: own, rule: [own, "all"] };
      const attached = Object.entries(targets).map(([name, target]) => trafficPolicy(name, [target], timeouts));
      const config = backendConfigPolicy("config", [web], { connectTimeout: "1s" });
      const { policies, shares } = await ask([own, named, ...attached, config]);
      expect(policies.map(({ name, level }) => `${name} ${level}`)).to.eql([
        "named rule",
        ...["rule rule", "route route", "listener listener", "gateway gateway"],
      ]);
      expect(shares[0].policies).to.eql([
        { ...id("config", "BackendConfigPolicy"), level: "backend", fields: ["connectTimeout"] },
      ]);
    });

    for (const target of [site, edge]) {
      it(`blames the one that fails closed on its ${target.kind}`, async () => {
        const broken = trafficPolicy("broken", [target], { jwtAuth: { extensionRef: { name: "absent" } } });
        const { status, reason, backends, policies } = await ask([site, broken]);
        expect({ status, backends }).to.eql({ status: 500, backends: [] });
        expect(reason).to.contain("TrafficPolicy default/broken");
        expect(policies[0].error).to.contain("absent");
      });
    }

    it("answers 403 where a guard leads to a route whose own guard has had its turn", async () => {
      const claimed = route("claimed", [{ matches: [{ headers: [{ name: "x-client", value: "ada" }] }] }]);
      const guards = [
        trafficPolicy("keys", [claimed], { apiKeyAuth: { secretRef: { name: "keys" }, clientIdHeader: "x-client" } }),
        trafficPolicy("users", [site], { basicAuth: { secretRef: { name: "users" } } }),
      ];
      const answer = await ask([site, claimed, ...guards], "/", { headers: { "x-client": "ada", "api-key": "any" } });
      expect([answer.route.name, answer.status]).to.eql(["site", 403]);
    });

    it("says which it has not evaluated", async () => {
      const rateLimit = { local: { tokenBucket: { maxTokens: 1, fillInterval: "1s" } } };
      const limited = trafficPolicy("limited", [site], { rateLimit, timeouts: { request: "5s" } });
      const { assumptions } = await ask(
        [site, limited, policy("Tag", "own", [site])],
        "/",
        {},
        { plugins: [tagPlugin] },
      );
      expect(assumptions).to.have.members([
        "TrafficPolicy default/limited lets the request pass: rateLimit",
        "Tag default/own lets the request pass",
      ]);
    });
  });

  describe("on a repository", () => {
    const toService = route("site", [rule("/", { name: "helm", port: 8080 })]);
    const keys = trafficPolicy("keys", [site], { apiKeyAuth: { secretRef: { name: "keys" } } });

    it("takes an absent Service to exist, unless told not to", async () => {
      const { backends, assumptions } = await ask([toService]);
      expect(backends).to.eql([{ ...id("helm", "Service"), weight: 1 }]);
      expect(assumptions).to.eql(["Service default/helm exists, though it is not in the input"]);
      expect(await ask([toService], "/", {}, { stubServices: false })).to.deep.include({ status: 500, backends: [] });
    });

    it("points out a Backend that has the name of an absent Service", async () => {
      const { assumptions } = await ask([route("site", [rule("/", { name: "web", port: 80 })])]);
      expect(assumptions[0]).to.contain("for the Backend of that name");
    });

    it("demands a key, and trusts any whose Secret is absent or encrypted", async () => {
      const sealed = object("v1", "Secret", "keys", { data: { ada: "ENC[AES256_GCM,data:a]" }, sops: { mac: "a" } });
      const headers = { "api-key": "any" };
      for (const secrets of [[], [sealed]]) {
        expect((await ask([site, keys, ...secrets])).status).to.equal(401);
        const { backends, assumptions } = await ask([site, keys, ...secrets], "/", { headers });
        expect(backends).to.have.length(1);
        expect(assumptions).to.include("the request's API key is valid");
      }
      expect((await ask([site, keys], "/", { headers }, { stubSecrets: false })).status).to.equal(500);
    });

    it("trusts any password whose Secret is absent", async () => {
      const users = trafficPolicy("users", [site], { basicAuth: { secretRef: { name: "users" } } });
      const { assumptions } = await ask([site, users], "/", { headers: basic("ada", "any") });
      expect(assumptions).to.include("the request's password is valid");
    });

    it("reads a URL's user and password as curl sends them", async () => {
      const users = trafficPolicy("users", [site], { basicAuth: { users: [`ada:{SHA}${sha1("p@ss=é")}`] } });
      const statusOf = async (password) =>
        (await ask([site, users], "", { url: `http://ada:${password}@a.test` })).status;
      expect([await statusOf("p%40ss=é"), await statusOf("other")]).to.eql([undefined, 401]);
    });

    it("says so when the Gateway is of another implementation's class", async () => {
      const theirs = { ...edge, spec: { ...edge.spec, gatewayClassName: "istio" } };
      for (const options of [{}, { gateways: ["default/gateway"] }]) {
        const { assumptions } = await explain([theirs, web, site], { url: "http://a.test" }, options);
        expect(assumptions).to.eql([
          "envoy-backends serves the Gateway default/gateway, though its class is another implementation's",
        ]);
      }
    });

    it("follows the Gateway that has a route, of two that would clash in one Envoy", async () => {
      const inner = route("inner", [rule("/admin", backendRef(next))], { parentRefs: [{ name: "internal" }] });
      const objects = [gateway("internal", [{}]), inner];
      const { gateway: chosen, backends, assumptions } = await ask(objects, "/admin");
      expect([chosen.name, backends[0].name]).to.eql(["internal", "next"]);
      expect(assumptions.join()).to.contain("own address").and.contain("default/gateway");
      expect((await ask([...objects, site], "/admin")).gateway.name).to.equal("gateway");
      expect((await ask(objects, "/admin", {}, { gateways: ["default/gateway"] })).status).to.equal(404);
    });

    it("refuses to choose among more than 16 Gateways", async () => {
      const many = Array.from({ length: 16 }, (_, index) => gateway(`g${index}`, [{}]));
      expect((await refusalOf(ask(many))).message).to.contain("--gateway");
    });

    it("points at the route whose Gateway is not in the input", async () => {
      const { otherRoutes } = await explain([site, web], { url: "http://a.test" });
      expect(otherRoutes[0].reason).to.contain("Gateway default/gateway does not exist");
    });
  });

  describe("on why another rule lost", () => {
    const match = (name, fields, spec, metadata) =>
      route(name, [{ matches: [{ path: { value: "/cart" }, ...fields }] }], spec, metadata);
    const header = (name, value) => ({ headers: [{ name, value }] });
    const at = (year) => ({ creationTimestamp: `${year}-01-01T00:00:00Z` });
    const plain = match("a");

    for (const [reason, winner, loser] of [
      ["more specific hostname", match("a", {}, { hostnames: ["*.test"] }), match("b", { method: "GET" })],
      ["an exact path comes before", match("a", { path: { type: "Exact", value: "/cart" } }), match("b")],
      ["a longer path", plain, match("b", { path: { value: "/" } })],
      ["also matches the method", match("a", { method: "GET" }), match("b", header("x-team", "red"))],
      ["more headers", match("a", header("x-team", "red")), match("b")],
      ["more query parameters", match("a", { queryParams: [{ name: "q", value: "1" }] }), match("b")],
      ["is older", match("b", {}, {}, at(2020)), match("a", {}, {}, at(2021))],
      ["first by namespace and name", plain, match("b")],
      ["needs the host b.test", plain, match("b", {}, { hostnames: ["b.test"] })],
      ["needs a path under /carts", plain, match("b", { path: { value: "/carts" } })],
      ["needs the method POST", plain, match("b", { method: "POST" })],
      ['needs the header x-team to be "blue"', plain, match("b", header("x-team", "blue"))],
      ["has no listener of this", plain, match("b", {}, { parentRefs: [{ name: "gateway", sectionName: "x" }] })],
      ["not an RE2", plain, match("b", { path: { type: "RegularExpression", value: "/(" } })],
      ["not served: spec.hostnames[0]", plain, match("b", {}, { hostnames: ["SET_BY_AN_OVERLAY"] })],
      ["not served: spec.rules[0].matches[0].method", plain, match("b", { method: "FETCH" })],
    ]) {
      it(`says "${reason}"`, async () => {
        const { route, otherRoutes } = await ask([winner, loser], "/cart?q=1", { headers: { "x-team": "red" } });
        expect([route, ...otherRoutes].map(({ name }) => name)).to.eql([winner.metadata.name, loser.metadata.name]);
        expect(otherRoutes[0].reason).to.contain(reason);
      });
    }

    it("lists five at most, the nearest first", async () => {
      const far = ["b", "c", "d", "e", "f"].map((name) => match(name, {}, { hostnames: ["b.test"] }));
      const { otherRoutes } = await ask([...far, match("z", { method: "PUT" })], "/cart");
      expect(otherRoutes.map(({ name }) => name)).to.eql(["z", "b", "c", "d", "e"]);
    });
  });

  describe("on models", () => {
    const hosted = aiBackend("hosted", [
      [member({ kind: "anthropic", token: "t" }, { model: "claude" })],
      [member({ token: "t" })],
    ]);
    const steps = ({ attempts }) => attempts.map(({ name: _, ...attempt }) => attempt);

    it("lists an AI Backend's attempts in order, with what each provider would get", async () => {
      const { request, shares } = await ask([hosted, modelRoute("m", hosted)], "/v1/messages", { body: chat("m") });
      expect(request.model).to.equal("m");
      expect(steps(shares[0])).to.eql([
        { priority: 0, provider: "anthropic", host: "api.anthropic.com", path: "/v1/messages", model: "claude" },
        {
          ...{ priority: 1, provider: "openai", host: "api.openai.com", path: "/v1/chat/completions" },
          ...{ model: "m", convertedTo: "OpenAIChat" },
        },
      ]);
    });

    it("answers 503 where a guard leads to a model's route once the model can no longer be read", async () => {
      const keys = { secretRef: { name: "keys" }, clientIdHeader: "x-client" };
      const claimed = route("claimed", [
        { matches: [{ path: { value: "/v1/x" }, headers: [{ name: "x-client", value: "ada" }] }] },
      ]);
      const objects = [claimed, modelRoute("m", web), trafficPolicy("keys", [claimed], { apiKeyAuth: keys })];
      const { status } = await ask(objects, "/v1/x", { headers: { "x-client": "ada", "api-key": "any" } });
      expect(status).to.equal(503);
    });

    it("marks the member that lacks a call", async () => {
      const { status, shares } = await ask([hosted, routeTo(hosted)], "/hosted/embeddings", { body: chat("m") });
      expect([status, ...shares[0].attempts.map(({ skipped }) => skipped)]).to.eql([undefined, true, undefined]);
    });

    it("shows a pool's target models, its policy and its fallback", async () => {
      const pool = serverPool("pool");
      const targetModels = [
        { name: "m-v1", weight: 3 },
        { name: "m-v2", weight: 1 },
      ];
      const objects = [
        ...[pool, hosted, routeTo(pool), llmService("models", [{ name: "pool" }], [{ name: "m", targetModels }])],
        llmPolicy(pool, { failover: { fallbackRef: { name: "hosted" } } }),
      ];
      const [share] = (await ask(objects, "/pool/v1/chat/completions", { body: chat("m") })).shares;
      expect(share.targetModels).to.eql(targetModels);
      expect(share.policies.map(({ kind }) => kind)).to.eql(["LLMPolicy"]);
      expect(share.fallback.attempts.map(({ provider }) => provider)).to.eql(["anthropic", "openai"]);
    });
  });

  it("shows no secret, whether it is in the manifests or in the request", async () => {
    const tokens = [inline("hush-1"), secretRef("token"), PASSTHROUGH];
    const ai = aiBackend("ai", [
      tokens.map((authToken, at) => member({ host: `h${at}.test`, port: 443 }, { authToken })),
    ]);
    const guarded = routeTo(ai);
    const keySources = [{ header: "x-k" }, { query: "k" }];
    const objects = [
      ...[ai, guarded, tokenSecret("token", "hush-2"), secret("keys", { ada: "hush-3" })],
      trafficPolicy("keys", [guarded], { apiKeyAuth: { secretRef: { name: "keys" }, keySources } }),
      route("moved", [{ filters: [{ type: "RequestRedirect", requestRedirect: { scheme: "https" } }] }]),
      route("by-key", [{ matches: [{ headers: [{ name: "x-api-key", value: "hush-4" }] }] }]),
    ];
    const answers = await Promise.all([
      ask(objects, "/ai", { body: chat("m"), headers: { "x-k": "hush-3", ...bearer("hush-5") } }),
      ask(objects, "/ai?k=hush-6", { headers: { cookie: "a=hush-7" } }),
      ask(objects, "", { url: "http://ada:hush-8@a.test/?k=hush-3" }),
    ]);
    expect(answers.map(({ status }) => status)).to.eql([undefined, 401, 302]);
    expect(JSON.stringify(answers)).to.contain("x-api-key").and.not.contain("hush");
  });

  for (const [cause, request] of [
    ["scheme", { url: "ftp://a.test/?hush" }],
    ["no valid host", { url: "http://:hush" }],
    ["no valid host", { url: undefined }],
    ["a space", { url: "http://a.test/a hush" }],
    ["%00", { url: "http://a.test/%00" }],
    ["in capitals", { method: "post" }],
    ["CONNECT", { method: "CONNECT" }],
    ["header's name", { headers: { "Bearer hush": "" } }],
    ["control character", { headers: { authorization: "hush\n" } }],
    ["Host", { headers: { host: ["a.test", "b.test"] } }],
    ["plain object", { headers: new Headers({ a: "hush" }) }],
    ["60 KiB", { headers: { a: "hush".repeat(16_000) } }],
    ["JSON.stringify", { body: { model: "hush" } }],
  ]) {
    it(`refuses a request that could not be sent, and says "${cause}"`, async () => {
      const error = await refusalOf(ask([site], "/", request));
      expect(error).to.be.instanceOf(RangeError);
      expect(error.message).to.contain(cause).and.not.contain("hush");
    });
  }
});
