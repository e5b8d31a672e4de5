import { once } from "node:events";
import { request } from "node:http";
import { connect, createServer } from "node:http2";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { create, toJson } from "@bufbuild/protobuf";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { expect } from "chai";
import { Registry } from "prom-client";
import * as envoy from "../../lib/envoy.js";
import { createProcessor } from "../../lib/ext-proc/index.js";
import { createHostTranslator, Kinds, orderFilters, routeByModel } from "../../lib/index.js";
import { ExternalProcessor } from "../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { startEchoServer } from "../support/echo-server.js";
import { startEnvoy } from "../support/envoy.js";
import { eventually } from "../support/eventually.js";
import { startExtensionServices } from "../support/extension-services.js";
import { startGateway } from "../support/gateway.js";
import { bearer, issuer } from "../support/guards.js";
import { freePort, listen, send } from "../support/http.js";
import { gatewayExtension, trafficPolicy } from "../support/kgateway-policies.js";
import { FORM_TYPE, form, MODEL_HEADER, modelRoute, pathRoute } from "../support/model-routes.js";
import { backendRef, gateway as gatewayObject, secret, staticBackend } from "../support/objects.js";

const KIB = 1024;
const MAX_BODY_BYTES = 4096 * KIB;
const KEY = { "api-key": "key-of-ada" };
const keys = secret("keys", { ada: KEY["api-key"] });
const NEEDS_KEY = { apiKeyAuth: { secretRef: { name: "keys" } } };
const onGateway = (spec) => trafficPolicy("all", [gatewayObject("gateway", [])], spec);

describe("the guards of routes that match on the model", () => {
  const registry = new Registry();
  let gateway;
  let echo;
  let services;
  let web;
  let guarded;
  let open;
  const ask = (body, headers = {}, path = "/v1/chat/completions") => gateway.send({ path, body, headers });
  const statuses = async (...replies) => (await Promise.all(replies)).map(({ status }) => status);
  const sized = (model, bytes) => ({ model, input: "x".repeat(bytes) });
  const serve = (...objects) =>
    gateway.update([
      ...[web, keys, guarded, open, trafficPolicy("guarded", [guarded], NEEDS_KEY)],
      staticBackend("services", services, { appProtocol: "grpc" }),
      gatewayExtension("proc", { extProc: { grpcService: { backendRef: backendRef("services") } } }),
      gatewayExtension("auth", { extAuth: { grpcService: { backendRef: backendRef("services") } } }),
      ...objects,
    ]);

  before(async () => {
    [echo, services] = await Promise.all([startEchoServer(), startExtensionServices("first")]);
    web = staticBackend("web", echo);
    [guarded, open] = [modelRoute("guarded", web), modelRoute("open", web)];
    gateway = await startGateway([], {
      translate: { maxBodyBytes: MAX_BODY_BYTES },
      processor: { registry, maxBufferedBytes: 2 * MAX_BODY_BYTES },
    });
  });
  after(() => Promise.all([gateway?.stop(), echo?.close(), services?.close()]));

  describe("where a guarded model, an open one and a catch-all share a server", () => {
    const json = '{"model":"guarded"}';
    const utf16 = Buffer.from(json, "utf16le");
    const [gzip, urlencoded] = [
      { "content-encoding": "gzip" },
      { "content-type": "application/x-www-form-urlencoded" },
    ];
    const part = (disposition, more = "") =>
      form(`Content-Disposition: form-data; ${disposition}${more}\r\n\r\nguarded`);
    const gemini = (model) => `/v1/models/${model}:generateContent`;

    before(() => {
      const rest = pathRoute("rest", web, "/");
      const libraries = ["Gzip", "Zstd"];
      return serve(rest, trafficPolicy("rest", [rest, open], { compression: { requestDecompression: { libraries } } }));
    });

    it("lets the key through, and asks none for other models", async () => {
      expect(await statuses(ask(json, KEY), ask({ model: "open" }), ask({ model: "other" }))).to.eql([200, 200, 200]);
    });

    for (const [name, expected, body, headers, path] of [
      ["a header that names another model", 401, json],
      ["a repeated header", 401, json, { [MODEL_HEADER]: ["open", "open"] }],
      ["a repeated header alone", /more than once/, "{}", { [MODEL_HEADER]: ["guarded", "open"] }],
      ["an escaped key and value", 401, '{"\\u006dodel":"gu\\u0061rded"}'],
      ["a key in capitals", 401, '{"MODEL":"guarded"}'],
      ["a duplicate key", /more than once/, '{"model":"guarded","model":"open"}'],
      ["an escaped duplicate", /more than once/, '{"model":"open","mod\\u0065l":"guarded"}'],
      ["a duplicate in another case", /more than once/, '{"model":"open","Model":"guarded"}'],
      ["a duplicate that is null", /more than once/, '{"model":"guarded","model":null}'],
      ["a list for a name", /not a string/, '{"model":["guarded"]}'],
      ["a name with a space at its end", /space at one end/, '{"model":"guarded "}'],
      ["a name with a NUL", /control character/, '{"model":"guarded\\u0000"}'],
      ["a name with a line break", /control character/, '{"model":"guarded\\r\\nx: y"}'],
      ["a name too long for a header", /longer than 4096/, { model: "x".repeat(70_000) }],
      ["JSON as plain text", 401, json, { "content-type": "text/plain" }],
      ["JSON as a URL-encoded form", 401, json, urlencoded],
      ["JSON as a multipart form", /does not begin with its boundary/, json, FORM_TYPE],
      ["JSON that is also a form", /different models/, '{"model":"open","x":"&model=guarded&"}', urlencoded],
      ["a byte order mark", /byte order mark/, `\ufeff${json}`],
      ["UTF-16", /UTF-8/, utf16],
      ["big-endian UTF-16", /UTF-8/, Buffer.from(utf16).swap16()],
      ["UTF-7", /UTF-8/, '{"+AG0-odel":"guarded"}', { "content-type": "application/json; charset=utf-7" }],
      ["data after the object", /one valid JSON object/, `${json}{"model":"open"}`],
      ["JSON that only Python takes", /one valid JSON object/, '{"model":"guarded","x":NaN}'],
      ["more keys than the gateway reads", /at most 1000 keys/, `{${'"a":1,'.repeat(1000)}"model":"guarded"}`],
      ["gzip", 401, gzipSync(json), gzip],
      ["gzip in two members", 401, Buffer.concat([gzipSync(" "), gzipSync(json)]), gzip],
      [
        "gzip with padding",
        /must be a JSON object/,
        Buffer.concat([gzipSync(" "), Buffer.alloc(4), gzipSync(json)]),
        gzip,
      ],
      ["stacked encodings", /Content-Encoding/, gzipSync(gzipSync(json)), { "content-encoding": ["gzip", "gzip"] }],
      ["an encoding that only a policy reads", /Content-Encoding/, "(\xb5/\xfd", { "content-encoding": "zstd" }],
      ["an encoding that is not there", /not compressed/, json, { "content-encoding": "br" }],
      ["a Gemini path", 401, "{}", {}, gemini("gu%61rded")],
      ["a Gemini path with an encoded colon", 401, "{}", {}, "/v1/models/guarded%3AgenerateContent"],
      ["a path beside another body", /different models/, '{"model":"open"}', {}, gemini("guarded")],
      ["a body beside another path", /different models/, '{"model":"models/guarded"}', {}, gemini("open")],
      ["a chat that poses as Gemini's", /different models/, { model: "models/x", messages: [] }, {}, gemini("x")],
      ["a Gemini body that repeats its model", 401, { model: "models/guarded", content: {} }, {}, gemini("guarded")],
      ["much white space before a mark", /byte order mark/, `${" ".repeat(2000)}\ufeff${json}`],
      ["a Bedrock path", 401, "{}", {}, "/v1/model/guarded/converse-stream"],
      ["a path with two readings", /more than once/, "{}", {}, gemini("guarded/models/open")],
      ["a query", 401, "{}", {}, "/v1/x?a=b;%6Dodel=guarded"],
      ["a query beside another body", /different models/, '{"model":"open"}', {}, "/v1/x?model=guarded"],
      ["a repeated parameter", /more than once/, "{}", {}, "/v1/x?model=open&model=guarded"],
      ["a parameter that a semicolon ends", /percent-encoded/, "{}", {}, "/v1/x?model=guarded;a=b"],
      ["a URL-encoded form", 401, "a=b&model=guarded", urlencoded],
      ["a multipart form", 401, form(["file", "x"], ["model", "guarded"]), FORM_TYPE],
      ["a duplicate field", /more than once/, form(["model", "open"], ["Model", "guarded"]), FORM_TYPE],
      ["a field with two names", /one plain name/, part('name="x"; name="model"'), FORM_TYPE],
      ["a field with an extended name", /one plain name/, part("name=x; name*=utf-8''model"), FORM_TYPE],
      ["a field with an escaped name", /one plain name/, part('name="mod\\el"'), FORM_TYPE],
      ["a name in a file name", /file name/, part('filename="; name=model; "; name=x'), FORM_TYPE],
      ["a folded header", /folded/, part('\r\n name="model"'), FORM_TYPE],
      [
        "an encoded field",
        /encoding of its own/,
        part("name=model", "\r\nContent-Transfer-Encoding: base64"),
        FORM_TYPE,
      ],
      ["a part after a bare line feed", /CRLF/, form(["x", `\n${form(["model", "guarded"])}`]), FORM_TYPE],
      ["a part after the form's end", /closing/, form(["x", "y"]) + form(["model", "guarded"]), FORM_TYPE],
      [
        "two boundaries",
        /one plain boundary/,
        form(),
        { "content-type": "multipart/form-data; boundary=b; boundary=c" },
      ],
      ["a compressed form", /compressed form/, gzipSync(form(["model", "guarded"])), { ...FORM_TYPE, ...gzip }],
    ]) {
      it(`is not passed by with ${name}`, async () => {
        const before = echo.requests.length;
        const reply = await ask(body, { [MODEL_HEADER]: "open", ...headers }, path);
        if (expected === 401) expect(reply.status).to.equal(401);
        else {
          expect(reply.status).to.be.oneOf([400, 415]);
          expect(reply.json().error.message).to.match(expected);
        }
        expect(echo.requests).to.have.length(before);
      });
    }

    it("is not passed by with JSON that claims to be gRPC", async () => {
      for (const body of [json, Buffer.from(utf16).swap16()]) {
        const reply = await ask(body, { "content-type": "application/grpc", [MODEL_HEADER]: "open" });
        expect(reply.headers).to.not.have.property("x-echo");
      }
      expect(
        echo.requests.filter(({ headers, body }) => headers["content-type"] === "application/grpc" && body),
      ).to.eql([]);
    });

    it("reads a body that trailers follow", async () => {
      const session = connect(`http://127.0.0.1:${gateway.port}`);
      const post = async (model) => {
        const head = { ":method": "POST", ":path": "/v1/x", [MODEL_HEADER]: "open" };
        const call = session.request(head, { waitForTrailers: true }).end(JSON.stringify({ model }));
        call.on("wantTrailers", () => call.sendTrailers({ [MODEL_HEADER]: "open" }));
        const [headers] = await once(call.resume(), "response");
        return headers[":status"];
      };
      expect(await Promise.all([post("guarded"), post("open")]).finally(() => session.destroy())).to.eql([401, 200]);
    });
  });

  it("puts the list, the 404 and the refusals behind the Gateway's guards, which a route can lift", async () => {
    const cors = { allowOrigins: ["https://a.example"] };
    await serve(onGateway({ ...NEEDS_KEY, cors }), trafficPolicy("open", [open], { apiKeyAuth: { disable: {} } }));
    const tries = (headers) => [
      ask(undefined, headers, "/v1/models"),
      ...[{ model: "x" }, "{", sized("open", MAX_BODY_BYTES), { model: "open" }].map((body) => ask(body, headers)),
    ];
    expect(await statuses(...tries({}))).to.eql([401, 401, 401, 401, 200]);
    const replies = await Promise.all(tries({ ...KEY, origin: "https://a.example" }));
    expect(await statuses(...replies)).to.eql([200, 404, 400, 413, 200]);
    for (const { headers } of replies) expect(headers["access-control-allow-origin"]).to.equal("https://a.example");
    const stranger = await ask(undefined, { ...KEY, origin: "https://a-example" }, "/v1/models");
    expect(stranger.headers).to.not.have.property("access-control-allow-origin");
    const headers = { origin: "https://a.example", "access-control-request-method": "GET" };
    const preflights = ["/v1/models", "/v1/x"].map((path) => gateway.send({ method: "OPTIONS", path, headers }));
    expect(await statuses(...preflights)).to.eql([200, 200]);
  });

  it("routes by a model together with a claim, which the Gateway's guard finds later", async () => {
    const idp = issuer("idp");
    const providers = [idp.provider({ claimsToHeaders: [{ name: "sub", header: "x-user" }] })];
    const own = modelRoute("own", web, {
      match: { path: { value: "/own" }, headers: [{ name: "X-User", value: "ada" }] },
    });
    const askOwn = (model, headers) => ask({ model }, { [MODEL_HEADER]: "own", ...headers }, "/own");

    await serve(
      own,
      gatewayExtension("idp", { jwt: { providers } }),
      onGateway({ jwtAuth: { extensionRef: { name: "idp" } } }),
    );
    const [ada, bob] = ["ada", "bob"].map((sub) => bearer(idp.token({ sub })));
    const tries = [
      askOwn("own", ada),
      askOwn("other", ada),
      askOwn("own", { ...bob, "x-user": "ada" }),
      askOwn("own", {}),
    ];
    expect(await statuses(...tries)).to.eql([200, 404, 404, 401]);
  });

  it("lets no model appear in the query when the Gateway's guard takes its token from there", async () => {
    const acme = issuer("acme");
    const jwt = gatewayExtension("jwt", { jwt: { providers: [acme.provider()] } });
    await serve(jwt, onGateway({ jwtAuth: { extensionRef: { name: "jwt" } } }), pathRoute("rest", web, "/v1"));
    const withQuery = (query) => ask("{}", {}, `/v1/x?access_token=${acme.token()}&${query}`);
    const hidden = ["x=1%26model%3Dguarded", "model=gu%2561rded", "model=guarded%26x", "model=guarded%23x"];
    expect(await statuses(...hidden.map(withQuery))).to.eql([400, 400, 400, 400]);
    expect(await statuses(withQuery("model=guarded"), withQuery("model=org%2Fother"))).to.eql([401, 200]);
  });

  it("runs the final route's policies once, and no other route's", async () => {
    const limited = modelRoute("limited", web);
    const rateLimit = { local: { tokenBucket: { maxTokens: 2, fillInterval: "1h" } } };
    await serve(
      limited,
      trafficPolicy("limited", [limited], { rateLimit, extAuth: { extensionRef: { name: "auth" } } }),
    );
    const seen = [];
    for (const model of ["open", "limited", "open", "limited", "limited", "open"])
      seen.push((await ask(sized(model, 2048 * KIB), { "x-allow": "first" })).status);
    expect(seen).to.eql([200, 200, 200, 200, 429, 200]);
    expect(services.checks.map(({ headers }) => headers[MODEL_HEADER])).to.eql(["limited", "limited", "limited"]);
  });

  it("applies the final route's limit on the body", async () => {
    await serve(trafficPolicy("open", [open], { buffer: { maxRequestSize: "1Ki" } }));
    const sizes = [100, 2 * KIB, 200 * KIB];
    expect(await statuses(...sizes.map((bytes) => ask(sized("open", bytes))))).to.eql([200, 413, 413]);
    const chunked = { "transfer-encoding": "chunked" };
    expect(await statuses(...sizes.map((bytes) => ask(sized("open", bytes), chunked)))).to.eql([200, 413, 413]);
  });

  it("applies the Gateway's limit unless a route lifts it, and counts what a policy decompresses", async () => {
    const [lifted, unpacks] = [modelRoute("lifted", web), modelRoute("unpacks", web)];
    await serve(
      ...[lifted, unpacks, onGateway({ buffer: { maxRequestSize: "1Ki" } })],
      trafficPolicy("lifted", [lifted], { buffer: { disable: {} } }),
      trafficPolicy("unpacks", [unpacks], { compression: { requestDecompression: {} } }),
    );
    const zipped = (model) => ask(gzipSync(JSON.stringify(sized(model, 2 * KIB))), { "content-encoding": "gzip" });
    const plain = (model) => ask(sized(model, 2 * KIB));
    expect(await statuses(plain("open"), plain("lifted"), zipped("open"), zipped("unpacks"))).to.eql([
      413, 200, 200, 413,
    ]);
  });

  it("lets a later processor set the header, but not pass a guard by with it", async () => {
    await serve(onGateway({ extProc: { extensionRef: { name: "proc" } } }));
    const setTo = (model) => ask({}, { "x-set": JSON.stringify({ [MODEL_HEADER]: model }) });
    expect(await statuses(setTo("open"), setTo("guarded"))).to.eql([200, 403]);
  });

  it("refuses a body past the limit, however it comes", async () => {
    await serve();
    const large = JSON.stringify(sized("open", MAX_BODY_BYTES));
    for (const [body, headers] of [
      [large, { "transfer-encoding": "chunked" }],
      [gzipSync(large), { "content-encoding": "gzip" }],
    ]) {
      const reply = await ask(body, headers);
      expect([reply.status, reply.json().error.code]).to.eql([413, "request_too_large"]);
    }
  });

  it("serves small bodies while large ones use up their part of the budget", async () => {
    await serve();
    const held = async () =>
      (await registry.getSingleMetric("envoy_backends_routing_buffered_bytes").get()).values[0].value;
    const body = JSON.stringify(sized("open", MAX_BODY_BYTES - 100));
    const upload = () => {
      const headers = { "content-length": body.length };
      const call = request({
        host: "127.0.0.1",
        port: gateway.port,
        method: "POST",
        path: "/v1/x",
        headers,
        agent: false,
      });
      call.on("error", () => {}).flushHeaders();
      return call;
    };
    const slow = upload();
    await eventually(async () => (await held()) === body.length);
    const [refused] = await once(upload(), "response");
    expect([refused.statusCode, JSON.parse(await text(refused)).error.code]).to.eql([503, "too_many_uploads"]);
    expect(refused.headers).to.have.property("x-gateway-error");
    expect((await ask(sized("open", 100 * KIB))).status).to.equal(200);
    const [served] = await once(slow.end(body), "response");
    expect(served.resume().statusCode).to.equal(200);
    await eventually(async () => (await held()) === 0);
  });
});

describe("routing by model on a host's own listener", () => {
  const processor = createProcessor();
  const real = connectNodeAdapter({ routes: processor.routes });
  const silent = connectNodeAdapter({ routes: (router) => router.service(ExternalProcessor, { async *process() {} }) });
  let handle;
  let server;
  let echo;
  let proxy;
  let port;
  const ask = (model, headers = {}) => send({ port, path: "/v1/x", body: { model }, headers });

  before(async () => {
    [echo, server, port] = await Promise.all([
      startEchoServer(),
      listen(createServer((...call) => handle(...call))),
      freePort(),
    ]);
    const named = (value) => ({
      name: "X-Gateway-Model-Name",
      headerMatchSpecifier: { case: "stringMatch", value: { matchPattern: { case: "exact", value } } },
    });
    const under = (value, headers = []) =>
      create(envoy.RouteSchema, { match: { pathSpecifier: { case: "prefix", value }, headers } });
    const backends = [{ ...Kinds.Backend, namespace: "default", name: "web" }];
    const policyTargets = [{ ...Kinds.Gateway, namespace: "default", name: "gateway" }];
    const translation = createHostTranslator({ processorAddress: `127.0.0.1:${server.port}` }).translate(
      [staticBackend("web", echo), keys, gatewayObject("gateway", []), onGateway(NEEDS_KEY)],
      [
        { route: under("/"), policyTargets },
        { route: under("/v1", [named("guarded")]), backends, policyTargets },
        { route: under("/v1", [named("open")]), backends },
      ],
    );
    const [answersUnder, ...routes] = translation.routes.map(({ route }) => route);
    const virtualHosts = [{ name: "all", domains: ["*"], routes: routeByModel(routes, { answersUnder }) }];
    const configType = envoy.typedConfig(envoy.HttpConnectionManagerSchema, {
      statPrefix: "host",
      routeSpecifier: { case: "routeConfig", value: { virtualHosts } },
      httpFilters: [...orderFilters(translation.filters), envoy.httpFilter("router", envoy.RouterSchema)],
    });
    const listeners = [
      { address: envoy.socketAddress("127.0.0.1", port), filterChains: [{ filters: [{ name: "http", configType }] }] },
    ];
    const bootstrap = create(envoy.BootstrapSchema, { staticResources: { listeners, clusters: translation.clusters } });
    proxy = await startEnvoy(toJson(envoy.BootstrapSchema, bootstrap, { registry: envoy.registry }));
  });
  after(async () => {
    await Promise.all([proxy?.stop(), echo?.close(), server?.close()]);
    processor.close();
  });

  it("routes, guards and lists", async () => {
    handle = real;
    const list = (headers) => send({ port, path: "/v1/models", headers });
    const replies = await Promise.all([
      ask("open"),
      ask("guarded"),
      ask("guarded", KEY),
      ask("x"),
      ask("x", KEY),
      list({}),
    ]);
    expect(replies.map(({ status }) => status)).to.eql([200, 401, 200, 401, 404, 401]);
    expect((await list(KEY)).json().data.map(({ id }) => id)).to.eql(["guarded", "open"]);
  });

  it("fails closed if the processor ends its stream without an answer, or is down", async () => {
    const before = echo.requests.length;
    handle = silent;
    const unanswered = await ask("guarded", { [MODEL_HEADER]: "open" });
    expect(unanswered.status).to.equal(503);
    expect(unanswered.headers["x-gateway-error"]).to.contain("did not read the model");
    await server.close();
    const down = await ask("guarded", { [MODEL_HEADER]: "open" });
    expect([down.status, down.headers["x-gateway-error"]]).to.eql([503, unanswered.headers["x-gateway-error"]]);
    expect(echo.requests).to.have.length(before);
  });
});
