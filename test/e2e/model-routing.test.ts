import { once } from "node:events";
import { createServer } from "node:http";
import { connect, createServer as createHttp2Server } from "node:http2";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import { expect } from "chai";
import OpenAI from "openai";
import { WebSocket, WebSocketServer } from "ws";
import { enableFilter, HeaderMutationSchema, httpFilter } from "../../lib/envoy.js";
import { aiBackend, member } from "../support/ai-backends.js";
import { startEchoServer } from "../support/echo-server.js";
import { startGateway } from "../support/gateway.js";
import { freePort, listen, send } from "../support/http.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { MODEL_HEADER, modelMatch, modelRoute, pathRoute } from "../support/model-routes.js";
import { startModelServer } from "../support/model-server.js";
import {
  backend,
  backendRef,
  gateway as gatewayObject,
  object,
  route,
  service,
  staticBackend,
} from "../support/objects.js";
import { llmService, podsOf, serverPool } from "../support/pools.js";
import { startProvider } from "../support/provider.js";

/** A kind of backend that shares the cluster of the Backend `web`, and whose filter only a first route can switch on. */
const eagerPlugin = {
  group: "example.com",
  kind: "Eager",
  resolve: (_, context) => context.reference({ ...backendRef("web"), field: "spec" })?.cluster,
  route: (cluster) => ({ cluster, filterConfig: { eager: enableFilter() } }),
  filters: () => [{ stage: "OutAuth", filter: httpFilter("eager", HeaderMutationSchema) }],
};

describe("routing by model through Envoy", () => {
  let gateway;
  let echo;
  let web;
  const servers = [];
  const started = async (starting) => servers[servers.push(await starting) - 1];
  const serve = (...objects) => gateway.update([web, ...objects]);
  const ask = (model, more = {}) =>
    gateway.send({ path: "/v1/chat/completions", body: { model, messages: [] }, ...more });
  const routeOf = async (reply) => (await reply).headers["x-route"] ?? (await reply).status;
  const routesOf = (...replies) => Promise.all(replies.map(routeOf));
  const url = (path = "") => `http://127.0.0.1:${gateway.port}${path}`;
  const openAi = (path = "/v1") => new OpenAI({ baseURL: url(path), apiKey: "k", maxRetries: 0 });
  const anthropic = (path) => new Anthropic({ baseURL: url(path), apiKey: "k", maxRetries: 0 });
  const gemini = (path) => new GoogleGenAI({ apiKey: "k", vertexai: false, httpOptions: { baseUrl: url(path) } });

  before(async () => {
    echo = await started(startEchoServer());
    web = staticBackend("web", echo);
    const translate = { allowCidrs: ["127.0.0.1/32"], dnsLookupFamily: "V4_ONLY", plugins: [eagerPlugin] };
    gateway = await startGateway([], { translate });
  });
  after(() => Promise.all([gateway?.stop(), ...servers.map((server) => server.close())]));

  it("serves a first model route without draining the listener, with only Static Backends", async () => {
    await serve(pathRoute("site", web, "/site"));
    await serve(modelRoute("a", web), modelRoute("b", web), modelRoute("llama", web, { model: /llama-.*/ }));
    expect(await routesOf(ask("a"), ask("b"), ask("llama-3"), ask("llama"))).to.eql(["a", "b", "llama", 404]);
    expect(await gateway.envoy.stat("listener_manager.listener_modified")).to.equal(0);
  });

  it("takes the body's model over the header, and the header if the request names none", async () => {
    await serve(modelRoute("a", web), modelRoute("b", web), modelRoute("unicode", web, { model: "模型 100%" }));
    const headers = { [MODEL_HEADER]: "b" };
    expect((await ask("a", { headers })).json().headers[MODEL_HEADER]).to.equal("a");
    const bodies = [{ model: "a" }, { model: "模型 100%" }, { model: "c" }, {}, { model: null }, "", "text", undefined];
    expect(await routesOf(...bodies.map((body) => ask("", { headers, body })))).to.eql([
      ...["a", "unicode", 404],
      ...["b", "b", "b", "b", "b"],
    ]);
  });

  it("keeps Gateway API's precedence, and sends the processor no request that a model route cannot take", async () => {
    await serve(
      modelRoute("a", web),
      modelRoute("team", web, { model: "a", match: { headers: [{ name: "x-team", value: "red" }] } }),
      modelRoute("embed", web, { model: "e", match: { path: { type: "Exact", value: "/v1/embeddings" } } }),
      pathRoute("files", web, "/v1/files"),
      pathRoute("rest", web, "/"),
    );
    const streams = () => gateway.envoy.stat("ext_proc.*streams_started");
    const before = await streams();
    expect(await routesOf(ask("a", { path: "/v1/files" }), ask("a", { path: "/healthz" }))).to.eql(["files", "rest"]);
    expect(await streams()).to.equal(before);
    const embed = (model) => ask(model, { path: "/v1/embeddings" });
    expect(
      await routesOf(ask("a"), ask("a", { headers: { "x-team": "red" } }), embed("e"), embed("a"), ask("e"), ask()),
    ).to.eql(["a", "team", "embed", "a", "rest", "rest"]);
    expect(await streams()).to.equal(before + 6);
  });

  it("keeps the models of hostnames and listeners apart", async () => {
    const port = await freePort();
    await serve(
      gatewayObject("second", [{ port }]),
      modelRoute("all", web),
      modelRoute("own", web, { hostnames: ["a.example"] }),
      modelRoute("far", web, { parentRefs: [{ name: "second" }] }),
    );
    const places = [{ headers: { host: "a.example" } }, { headers: { host: "b.example" } }, { port }];
    const served = places.map((place) => routesOf(...["all", "own", "far"].map((model) => ask(model, place))));
    expect(await Promise.all(served)).to.eql([
      ["all", "own", 404],
      ["all", 404, 404],
      [404, 404, "far"],
    ]);
    const lists = await Promise.all(places.map((place) => send({ port: gateway.port, path: "/v1/models", ...place })));
    expect(lists.map((list) => list.json().data.map(({ id }) => id))).to.eql([["all", "own"], ["all"], ["far"]]);
  });

  it("reaches every kind of backend, with that backend's filters alone", async () => {
    const [pod, provider] = await Promise.all([started(startModelServer()), started(startProvider({ token: "t" }))]);
    const pool = serverPool("pool", pod.port);
    const lambda = { functionName: "f", endpointURL: `http://127.0.0.1:${echo.port}`, payloadTransformMode: "None" };
    const targets = [
      pool,
      aiBackend("ai", member(provider)),
      backend("lambda", { type: "AWS", aws: { accountId: "123456789012", lambda } }),
      backend("proxy", { type: "DynamicForwardProxy", dynamicForwardProxy: {} }),
    ];
    const [own, slice] = service("service", [echo]);
    const shares = [backendRef(pool, { weight: 1 }), backendRef("ai", { weight: 1 })];
    const redirect = { type: "RequestRedirect", requestRedirect: { hostname: "other.example", statusCode: 302 } };
    await serve(
      ...[...targets, own, slice, ...podsOf(pool, [pod])],
      ...targets.map((target) => modelRoute(target.metadata.name, target)),
      llmService(
        "models",
        [{ name: "pool" }],
        ["pool", "split"].map((name) => ({ name, targetModels: [{ name: "lora", weight: 1 }] })),
      ),
      route("others", [
        { matches: [modelMatch("service")], backendRefs: [backendRef(own, { port: 80 })] },
        { matches: [modelMatch("split")], backendRefs: shares },
        { matches: [modelMatch("moved")], filters: [redirect] },
        { matches: [modelMatch("broken")], backendRefs: [backendRef("absent")] },
      ]),
      pathRoute("rest", web, "/"),
    );
    expect((await ask("pool")).status).to.equal(200);
    expect(JSON.parse(pod.requests.pop().body).model).to.equal("lora");
    expect((await ask("ai")).status).to.equal(200);
    expect(provider.requests.pop().headers.authorization).to.equal("Bearer t");
    await ask("lambda", { headers: { "x-amz-log-type": "Tail" } });
    expect(echo.requests.at(-1).url).to.contain("/invocations");
    expect(echo.requests.at(-1).headers).to.not.have.property("x-amz-log-type");
    expect((await ask("proxy", { headers: { host: `localhost:${echo.port}` } })).status).to.equal(200);
    const plain = (await ask("service", { headers: { "x-amz-log-type": "Tail", "openai-project": "p" } })).json();
    expect(plain.headers).to.include({ "x-amz-log-type": "Tail", "openai-project": "p" });
    expect(await routesOf(ask("moved"), ask("broken"))).to.eql([302, 500]);
    const split = await Promise.all(Array.from({ length: 30 }, () => ask("split")));
    expect(split.map(({ status }) => status)).to.eql(Array(30).fill(200));
    expect(new Set(pod.requests.map(({ body }) => JSON.parse(body).model))).to.eql(new Set(["lora"]));
    expect(provider.requests).to.not.be.empty;
  });

  it("does not reach a plugin's backend without a filter that it needs", async () => {
    const eager = object("example.com/v1", "Eager", "eager");
    await serve(eager, modelRoute("a", web), pathRoute("rest", eager, "/"));
    expect(await routesOf(ask("a"), ask("b", { path: "/other" }), ask("b"))).to.eql(["a", "rest", 500]);
    expect((await ask("b")).json().error.message).to.contain("make the filter idle");
  });

  it("reads compressed JSON, forms and Gemini paths, and passes the bytes on as they came", async () => {
    const received = [];
    const raw = createServer(async (request, response) => {
      received.push(Buffer.concat(await request.toArray()));
      response.setHeader("content-type", "application/json").end("{}");
    });
    const target = staticBackend("raw", await started(listen(raw)));
    await serve(target, modelRoute("a", target, { model: "org/a:1", match: { path: { value: "/" } } }));
    const text = Buffer.from(' { "seed": 12345678901234567890,\n"mod\\u0065l" : "org\\/a:1" } ');
    const encodings = {
      identity: text,
      gzip: gzipSync(text),
      deflate: deflateSync(text),
      br: brotliCompressSync(text),
    };
    for (const [encoding, body] of Object.entries(encodings)) {
      expect(await routeOf(ask("", { body, headers: { "content-encoding": encoding } })), encoding).to.equal("a");
      expect(received.pop()).to.eql(body);
    }
    await openAi().audio.transcriptions.create({ file: new File(["\r\n--\0"], 'a "b".wav'), model: "org/a:1" });
    await gemini().models.generateContent({ model: "org/a:1", contents: "Hi" });
    await gemini().models.embedContent({ model: "org/a:1", contents: "Hi" });
    expect(received).to.have.length(3);
  });

  it("answers 404 for an unknown model in each client's shape", async () => {
    await serve(modelRoute("a", web, { match: { path: { value: "/" } } }));
    const [model, messages] = ['no "such" %REQ(host)%', []];
    const message = `The model ${JSON.stringify(model)} does not exist, or is not served at this path.`;
    const failure = (call) => call.then(expect.fail, (error) => error);
    const first = await failure(openAi().chat.completions.create({ model, messages }));
    expect(first).to.be.instanceOf(OpenAI.NotFoundError).and.to.include({ code: "model_not_found" });
    expect([first.error.message, first.headers.get("content-type")]).to.eql([message, "application/json"]);
    const second = await failure(anthropic().messages.create({ model, messages, max_tokens: 1 }));
    expect(second).to.be.instanceOf(Anthropic.NotFoundError);
    expect(second.error.error).to.eql({ type: "not_found_error", message });
    const third = await failure(gemini().models.generateContent({ model: "other", contents: "Hi" }));
    expect(JSON.parse(third.message).error).to.include({ code: 404, status: "NOT_FOUND" });
    expect((await ask()).json().error.message).to.contain("names no model");
    expect((await failure(openAi().files.list())).message).to.contain("has no route for this request");
  });

  describe("the list of models", () => {
    const idsOf = async (pages) => {
      const ids = [];
      for await (const { id, name } of await pages) ids.push(id ?? name);
      return ids;
    };

    it("has the names that are matched exactly, for each SDK and under each prefix", async () => {
      const odd = 'b "%REQ(host)%" \\ 100% é';
      const many = Array.from({ length: 60 }, (_, index) => `m${index + 10}`);
      await serve(
        modelRoute("a", web, { match: { path: { type: "Exact", value: "/v1/chat/completions" } } }),
        modelRoute("odd", web, { model: odd, match: { path: { value: "/llm/" } } }),
        modelRoute("any", web, { model: /x.*/, match: { path: { value: "/v1beta" } } }),
        route("many", [{ matches: many.map((model) => modelMatch(model)), backendRefs: [backendRef(web)] }]),
        pathRoute("rest", web, "/"),
      );
      const names = ["a", odd, ...many];
      for (const client of [openAi(), openAi("/llm"), openAi("/llm/v1"), anthropic(), anthropic("/llm")])
        expect(await idsOf(client.models.list())).to.eql(names);
      for (const client of [gemini(), gemini("/llm")])
        expect(await idsOf(client.models.list())).to.eql(names.map((name) => `models/${name}`));
    });

    it("gives way to the user's own route for it, and to a client that names a model", async () => {
      const list = (headers = {}) => gateway.send({ path: "/v1/models", headers });
      await serve(modelRoute("a", web), pathRoute("rest", web, "/v1"));
      expect(await routesOf(list(), list({ [MODEL_HEADER]: "a" }))).to.eql([200, "a"]);
      const exact = modelRoute("a", web, { match: { path: { type: "Exact", value: "/v1/messages" } } });
      await serve(exact, pathRoute("own", web, "/v1/models"));
      expect(await routeOf(list())).to.equal("own");
    });
  });

  it("answers a preflight by the CORS policy of a model route that allows its origin", async () => {
    const [a, b] = [modelRoute("a", web), modelRoute("b", web)];
    const cors = (origin) => ({ cors: { allowOrigins: [origin], allowMethods: ["POST"] } });
    await serve(
      a,
      b,
      trafficPolicy("a", [a], cors("https://a.example")),
      trafficPolicy("b", [b], cors("https://*.b.example")),
    );
    const allowed = async (origin, model?) => {
      const preflight = {
        method: "OPTIONS",
        body: undefined,
        headers: { origin, "access-control-request-method": "POST" },
      };
      const { status, headers } = await ask(model, model ? { headers: { origin } } : preflight);
      return [status, headers["access-control-allow-origin"] === origin];
    };
    expect(await allowed("https://a.example")).to.eql([200, true]);
    expect(await allowed("https://x.b.example")).to.eql([200, true]);
    expect(await allowed("https://c.example")).to.eql([404, false]);
    expect(await allowed("https://a.example", "a")).to.eql([200, true]);
    expect(await allowed("https://a.example", "b")).to.eql([200, false]);
  });

  it("carries a WebSocket by its query or header, and only to a backend that declares it", async () => {
    const http = createServer();
    new WebSocketServer({ server: http }).on("connection", (socket) =>
      socket.on("message", (text) => socket.send(text)),
    );
    const server = await started(listen(http));
    const [ws, noWs] = [
      staticBackend("ws", server, { appProtocol: "kubernetes.io/ws" }),
      staticBackend("no-ws", server),
    ];
    await serve(ws, noWs, modelRoute("live", ws), modelRoute("plain", noWs));
    async function talk(query, headers = {}) {
      const socket = new WebSocket(url(`/v1/realtime${query}`), { headers });
      socket.on("open", () => socket.send("ping"));
      const [reply] = await once(socket, "message").catch(({ message }) => [message.slice(-3)]);
      socket.terminate();
      return String(reply);
    }
    const tries = [talk("?model=live"), talk("", { [MODEL_HEADER]: "live" }), talk("?model=plain"), talk("?model=x")];
    expect(await Promise.all(tries)).to.eql(["ping", "ping", "403", "404"]);
    const upgrade = { connection: "upgrade", upgrade: "websocket", [MODEL_HEADER]: "live" };
    expect((await ask("plain", { headers: upgrade })).status).to.equal(400);
  });

  it("routes a gRPC stream by its header, without waiting for its end", async () => {
    const mirror = createHttp2Server((request, response) => request.pipe(response));
    const grpc = staticBackend("grpc", await started(listen(mirror)), { appProtocol: "grpc" });
    await serve(grpc, modelRoute("a", grpc));
    const session = connect(url());
    const call = session.request({
      ...{ ":method": "POST", ":path": "/v1/Infer" },
      ...{ "content-type": "application/grpc", [MODEL_HEADER]: "a" },
    });
    try {
      for (const frame of [Buffer.from("\0\0\0\0\x02hi"), Buffer.from(`\0\0\0\0{${"x".repeat(123)}`)]) {
        call.write(frame);
        expect((await once(call, "data"))[0]).to.eql(frame);
      }
      await once(call.end().resume(), "end");
    } finally {
      session.destroy();
    }
  });
});
