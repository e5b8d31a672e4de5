import { once } from "node:events";
import { createServer } from "node:http";
import { expect } from "chai";
import { aiBackend, member } from "../support/ai-backends.js";
import { startEchoServer } from "../support/echo-server.js";
import { startGateway } from "../support/gateway.js";
import { freePort, listen, send } from "../support/http.js";
import { backend, backendRef, gateway as gatewayObject, route, routeTo, staticBackend } from "../support/objects.js";
import { llmPolicy, podsOf, v1Pool } from "../support/pools.js";
import { startProvider } from "../support/provider.js";
import { serveObjects } from "../support/serve-objects.js";

const modifier = (side, changes) => ({
  type: `${side === "request" ? "Request" : "Response"}HeaderModifier`,
  [`${side}HeaderModifier`]: changes,
});
const chat = { model: "m", messages: [] };

describe("what clients send and routes ask for, through Envoy", () => {
  let gateway;
  let server;
  let web;

  before(async () => {
    server = await startEchoServer();
    web = staticBackend("web", server);
    gateway = await startGateway([]);
  });
  after(() => Promise.all([gateway?.stop(), server?.close()]));

  const warnings = () => gateway.translation.diagnostics.map(({ severity, field }) => `${severity} ${field}`);

  it("ignores an offer to change the transport", async () => {
    await gateway.update([web, routeTo(web)]);
    for (const upgrade of ["TLS/1.2", "TLS/1.3, TLS/1.2", "tls/1.0, HTTP/1.1", "HTTP/2.0", "h2c"]) {
      const response = await gateway.send({ path: "/web", headers: { upgrade, connection: "Upgrade" } });
      expect(response.status, upgrade).to.equal(200);
      expect(response.json().headers).to.not.have.property("upgrade");
    }
  });

  it("lets a filter set or remove Server", async () => {
    const named = await listen(createServer((_, response) => response.setHeader("server", "origin").end()));
    const filtered = (name, changes) => {
      const target = staticBackend(name, named);
      return [target, routeTo(target, { filters: [modifier("response", changes)] })];
    };
    try {
      await gateway.update([
        ...filtered("set", { set: [{ name: "Server", value: "shop" }] }),
        ...filtered("remove", { remove: ["server"] }),
      ]);
      expect((await gateway.send({ path: "/set" })).headers.server).to.equal("shop");
      expect((await gateway.send({ path: "/remove" })).headers).to.not.have.property("server");
    } finally {
      await named.close();
    }
  });

  it("warns of header changes that cannot be made, and keeps messages whole", async () => {
    const length = { name: "Content-Length", value: "1" };
    const filters = [
      modifier("request", {
        set: [length, { name: "x-envoy-retry-on", value: "5xx" }, { name: "x-kept", value: "1" }],
      }),
      modifier("response", { set: [length], add: [{ name: "Connection", value: "x" }], remove: ["Date"] }),
    ];
    await gateway.update([web, routeTo(web, { filters })]);
    expect(warnings()).to.have.members(
      [
        "[0].requestHeaderModifier.set[0].name",
        "[0].requestHeaderModifier.set[1].name",
        "[1].responseHeaderModifier.set[0].name",
        "[1].responseHeaderModifier.add[0].name",
        "[1].responseHeaderModifier.remove[0]",
      ].map((field) => `warning spec.rules[0].filters${field}`),
    );
    const seen = (await gateway.send({ path: "/web", body: "whole" })).json();
    expect([seen.body, seen.headers["x-kept"]]).to.eql(["whole", "1"]);
  });

  it("warns of header changes that an AI Backend undoes", async () => {
    const ai = aiBackend("ai", member({ host: "127.0.0.1", port: 1, token: "key" }));
    const set = ["Authorization", "OpenAI-Organization"].map((name) => ({ name, value: "x" }));
    const filters = [modifier("request", { set }), { type: "URLRewrite", urlRewrite: { hostname: "a.test" } }];
    await gateway.update([ai, web, routeTo(ai, { filters }), routeTo(web, { filters })]);
    expect(warnings()).to.eql([
      "warning spec.rules[0].filters[0].requestHeaderModifier.set[0].name",
      "warning spec.rules[0].filters[1].urlRewrite.hostname",
    ]);
  });

  it("warns of exactly the matches that no request can meet", async () => {
    const headers = Object.entries({
      "keep-alive": "1",
      connection: "keep-alive",
      te: "gzip",
      TE: "trailers",
      "x-request-id": "1",
      "x-envoy-retry-on": "5xx",
      "x-envoy-own": "1",
      "x-forwarded-client-cert": "1",
      "x-spaced": "1 ",
      "user-agent": "1",
    });
    const rules = headers.map(([name, value], index) => ({
      matches: [{ path: { value: `/${index}` }, headers: [{ name, value }] }],
      backendRefs: [backendRef(web)],
    }));
    await gateway.update([web, route("matches", rules)]);
    for (const [index, [name, value]] of headers.entries()) {
      const { status } = await gateway.send({ path: `/${index}`, headers: { [name]: value } });
      const isWarned = warnings().some((line) => line.startsWith(`warning spec.rules[${index}].`));
      expect(isWarned, name).to.equal(status === 404);
    }
    expect(warnings()).to.have.lengthOf(7);
  });

  it("matches a path as it is written, whatever it percent-encodes", async () => {
    const paths = Array.from({ length: 96 }, (_, index) => `/a%${(index + 33).toString(16)}b`).filter(
      (path) => !/%2f/.test(path),
    );
    const rules = [paths.slice(0, 48), paths.slice(48)].map((some) => ({
      matches: some.map((value) => ({ path: { type: "Exact", value } })),
      backendRefs: [backendRef(web)],
    }));
    await gateway.update([web, route("encoded", rules)]);
    for (const path of paths) expect((await gateway.send({ path })).status, path).to.equal(200);
  });

  it("ranks a route by its own hostname, whatever the listener's", async () => {
    const port = await freePort();
    const redirect = (name, hostnames, year, path = "/") =>
      route(
        name,
        [
          {
            matches: [{ path: { value: path } }],
            filters: [{ type: "RequestRedirect", requestRedirect: { hostname: name, port: 80 } }],
          },
        ],
        { parentRefs: [{ name: "edge" }], hostnames },
        { creationTimestamp: `${year}-01-01T00:00:00Z` },
      );
    const routes = [
      redirect("exact", ["api.shop.test"], 2024),
      redirect("wide", ["*.shop.test"], 2023),
      redirect("wider", ["*.test"], 2022, "/a"),
      redirect("any", [], 2021, "/a"),
    ];
    for (const [index, { metadata }] of routes.entries()) {
      await gateway.update([gatewayObject("edge", [{ port, hostname: "api.shop.test" }]), ...routes.slice(index)]);
      const { headers } = await send({ port, path: "/a", headers: { host: "api.shop.test" } });
      expect(headers.location).to.equal(`http://${metadata.name}/a`);
    }
  });

  describe("backendRequest on a multipool", () => {
    let first;
    let second;

    before(async () => {
      [first, second] = await Promise.all(["first", "second"].map((name) => startProvider({ name, token: name })));
      const ai = aiBackend("ai", [[member(first)], [member(second)]]);
      await gateway.update([ai, routeTo(ai, { timeouts: { request: "20s", backendRequest: "700ms" } })]);
    });
    after(() => Promise.all([first?.close(), second?.close()]));

    it("limits one attempt, and fails over", async () => {
      first.intercept = () => true;
      const { status, text } = await gateway.send({ path: "/ai/v1/chat/completions", body: chat });
      expect([status, first.requests.length]).to.eql([200, 1]);
      expect(text).to.contain("from second");
      expect(Object.keys(second.requests[0].headers).filter((name) => name.startsWith("x-envoy-up"))).to.be.empty;
    });

    it("ends a reply that outlasts it", async () => {
      let ended;
      first.intercept = (_, response) => {
        ended = once(response, "close");
        return response.writeHead(200).write("data: {}\n\n") || true;
      };
      const error = await gateway.send({ path: "/ai/v1/chat/completions", body: chat }).catch((thrown) => thrown);
      await ended;
      expect(error.code).to.equal("ECONNRESET");
      expect(await gateway.envoy.stat("backend_default_ai_0.upstream_rq_max_duration_reached")).to.equal(1);
    });
  });
});

describe("serve --keep-slashes --access-log", () => {
  let command;
  let port;
  let server;
  let provider;

  before(async () => {
    [port, server, provider] = await Promise.all([freePort(), startEchoServer(), startProvider({ token: "key" })]);
    const ai = aiBackend("ai", member(provider));
    const proxy = backend("proxy", { type: "DynamicForwardProxy", dynamicForwardProxy: {} });
    const lambda = backend("lambda", {
      type: "AWS",
      aws: { accountId: "123456789012", lambda: { functionName: "f", endpointURL: `http://127.0.0.1:${server.port}` } },
    });
    const [pool, empty] = [v1Pool("pool", [server.port]), v1Pool("empty")];
    const objects = [
      ...[ai, proxy, lambda, pool, empty].flatMap((one) => [one, routeTo(one)]),
      ...[pool, empty].map((one) => llmPolicy(one, { failover: { fallbackRef: { name: "ai" } } })),
      ...podsOf(pool, [{ name: "echo", host: "127.0.0.1" }]),
    ];
    const flags = ["--keep-slashes", "--access-log", "--allow-cidr", "127.0.0.1/32"];
    command = await serveObjects([gatewayObject("gateway", [{ port }]), ...objects], flags);
  });
  after(() => Promise.all([command?.stop(), server?.close(), provider?.close()]));

  it("passes repeated slashes through the forward proxy", async () => {
    const response = await send({ port, path: "/proxy/a//b", headers: { host: `127.0.0.1:${server.port}` } });
    expect(response.json().url).to.equal("/proxy/a//b");
  });

  it("logs the client's own method, host and path without the query, and who answered", async () => {
    const requests = [
      { method: "POST", host: "ai.test", path: "/ai/chat", body: chat },
      { method: "POST", host: "pool.test", path: "/pool/chat", body: chat },
      { method: "POST", host: "empty.test", path: "/empty/chat", body: chat },
      { method: "DELETE", host: "lambda.test", path: "/lambda/a" },
      { method: "GET", host: "refused.test", path: "/ai", headers: { upgrade: "websocket", connection: "upgrade" } },
    ];
    for (const { method, host, path, body, headers } of requests) {
      await send({ port, method, body, path: `${path}?key=hunter2`, headers: { ...headers, host } });
    }
    const logged = () => command.stdout.match(/^\{.*\.test".*\}$/gm)?.map((line) => JSON.parse(line)) ?? [];
    // Envoy writes its log in batches, and the last one as it ends.
    await command.stop();
    const line = ({ method, host, path }) => `${method} ${host} ${path}`;
    expect(logged().map(line)).to.have.members(requests.map(line));
    expect(Object.fromEntries(logged().map(({ host, member }) => [host, member]))).to.include({
      "pool.test": "InferencePool/default/pool",
      "empty.test": "Backend/default/ai/openai",
    });
    expect(command.stdout).to.not.contain("hunter2");
  });
});
