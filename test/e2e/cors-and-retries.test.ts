import { createServer } from "node:http";
import { expect } from "chai";
import { aiBackend, member } from "../support/ai-backends.js";
import { startEchoServer } from "../support/echo-server.js";
import { startGateway } from "../support/gateway.js";
import { freePort, listen } from "../support/http.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { modelRoute } from "../support/model-routes.js";
import { backendRef, route, rule, staticBackend } from "../support/objects.js";
import { failWith, startProvider } from "../support/provider.js";

const cors = (rules) => ({ type: "CORS", cors: rules });
const SHOP = "https://shop.example.com";

describe("a rule's CORS filter and retry, through Envoy", () => {
  let gateway, echo, scripted, providers;
  /** What the scripted server does with each request in turn: a status, `reset` or `silence`. Then it answers 200. */
  let script = [];
  let bodies = [];

  before(async () => {
    echo = await startEchoServer();
    providers = await Promise.all(["first", "second"].map((name) => startProvider({ name, token: name })));
    const server = createServer(async (request, response) => {
      bodies.push((await request.toArray()).join(""));
      const step = script.shift() ?? 200;
      if (step === "reset") request.socket.resetAndDestroy();
      else if (step !== "silence") response.writeHead(step).end();
    });
    scripted = await listen(server);
    const at = (name, to, more) => route(name, [{ ...rule(`/${name}`, backendRef(to)), ...more }]);
    const listed = {
      allowOrigins: [SHOP, "https://*.example.org"],
      allowMethods: ["GET", "PUT"],
      allowHeaders: ["x-a", "x-b"],
      exposeHeaders: ["x-c"],
      maxAge: 60,
    };
    const any = { allowOrigins: ["*"], allowMethods: ["*"], allowHeaders: ["*"], allowCredentials: true };
    const both = at("both", "scripted", { filters: [cors({ allowOrigins: [SHOP] })], retry: { codes: [502] } });
    const retry = { codes: [500, 503], attempts: 2, backoff: "1ms" };
    const multipool = aiBackend("multipool", [[member(providers[0])], [member(providers[1])]]);
    gateway = await startGateway([
      staticBackend("echo", echo),
      staticBackend("scripted", scripted),
      staticBackend("half-dead", [{ host: "127.0.0.1", port: await freePort() }, echo]),
      multipool,
      at("listed", "echo", { filters: [cors(listed)] }),
      at("any", "echo", { filters: [cors({ ...any, exposeHeaders: ["*"] })] }),
      at("retried", "scripted", { retry }),
      at("half-dead", "half-dead", { retry: { attempts: 20, backoff: "0s" } }),
      at("each", "scripted", { retry, timeouts: { backendRequest: "500ms" } }),
      at("whole", "scripted", { retry: { ...retry, backoff: "99999h" }, timeouts: { request: "300ms" } }),
      at("multipool", multipool, { retry: { codes: [400, 503], attempts: 5 } }),
      modelRoute("chat", "echo", { filters: [cors({ allowOrigins: [SHOP], allowHeaders: ["content-type"] })] }),
      both,
      trafficPolicy("policy", [both], {
        cors: { allowOrigins: ["https://policy.example.com"] },
        retry: { statusCodes: [503], attempts: 3 },
      }),
    ]);
  });
  after(() => Promise.all([gateway?.stop(), ...[echo, scripted, ...providers].map((server) => server.close())]));

  const corsHeaders = ({ headers }) =>
    Object.fromEntries(
      Object.entries(headers).flatMap(([name, value]) =>
        name.startsWith("access-control-") ? [[name.slice("access-control-".length), value]] : [],
      ),
    );
  async function preflight(path, origin) {
    const headers = { origin, "access-control-request-method": "PUT", "access-control-request-headers": "x-a" };
    const before = echo.requests.length;
    const response = await gateway.send({ method: "OPTIONS", path, headers });
    expect([response.status, echo.requests.length]).to.eql([200, before]);
    return corsHeaders(response);
  }
  /** The client's status, and how many attempts the server saw. */
  async function outcome(path, ...steps) {
    [script, bodies] = [steps, []];
    const { status } = await gateway.send({ path, body: "order" });
    expect(new Set(bodies)).to.have.all.keys("order");
    return [status, bodies.length];
  }

  it("answers preflights, and allows only the listed origins", async () => {
    expect(await preflight("/listed", SHOP)).to.eql({
      "allow-origin": SHOP,
      "allow-methods": "GET, PUT",
      "allow-headers": "x-a, x-b",
      "expose-headers": "x-c",
      "max-age": "60",
    });
    expect(await preflight("/listed", "https://a.b.example.org")).to.include({
      "allow-origin": "https://a.b.example.org",
    });
    expect(await preflight("/listed", "https://notexample.org")).not.to.have.property("allow-origin");
    const get = async (origin) => corsHeaders(await gateway.send({ path: "/listed", headers: { origin } }));
    expect(await get(SHOP)).to.eql({ "allow-origin": SHOP, "expose-headers": "x-c" });
    expect(await get("https://notexample.org")).to.eql({});
  });

  it("sends no wildcard together with credentials", async () => {
    expect(await preflight("/any", "http://localhost:3000")).to.eql({
      "allow-origin": "http://localhost:3000",
      "allow-credentials": "true",
      "allow-methods": "PUT",
      "allow-headers": "x-a",
      "max-age": "5",
    });
  });

  it("answers the preflight for a route by model, which names no model", async () => {
    const path = "/v1/chat/completions";
    expect(await preflight(path, SHOP)).to.include({ "allow-origin": SHOP, "allow-headers": "content-type" });
    const { headers } = await gateway.send({ path, headers: { origin: SHOP }, body: { model: "chat" } });
    expect(headers).to.include({ "x-route": "chat", "access-control-allow-origin": SHOP });
  });

  it("retries the listed codes as often as it is told, and no other", async () => {
    expect(await outcome("/retried", 500, 503)).to.eql([200, 3]);
    expect(await outcome("/retried", 500, 500, 503)).to.eql([503, 3]);
    expect(await outcome("/retried", 502)).to.eql([502, 1]);
  });

  it("retries a connection that is reset or refused", async () => {
    expect(await outcome("/retried", "reset")).to.eql([200, 2]);
    for (let turn = 0; turn < 4; turn++) expect((await gateway.send({ path: "/half-dead" })).status).to.equal(200);
    expect(await gateway.envoy.stat("half-dead.*upstream_cx_connect_fail$")).to.be.above(0);
  });

  it("limits each attempt by backendRequest, and all of them with their waits by request", async () => {
    expect(await outcome("/each", "silence")).to.eql([200, 2]);
    expect(await outcome("/whole", 503)).to.eql([504, 1]);
  });

  it("leaves a multipool's failover as it is", async () => {
    const chat = { path: "/multipool/v1/chat/completions", body: { model: "m", messages: [] } };
    for (const [failure, status] of [
      [400, 400],
      [503, 200],
    ]) {
      providers[0].intercept = failWith(failure);
      expect((await gateway.send(chat)).status).to.equal(status);
    }
    expect(providers.map(({ requests }) => requests.length)).to.eql([2, 1]);
  });

  it("puts both in place of a TrafficPolicy's", async () => {
    expect(await preflight("/both", SHOP)).to.include({ "allow-origin": SHOP });
    expect(await preflight("/both", "https://policy.example.com")).not.to.have.property("allow-origin");
    expect([await outcome("/both", 502, 502), await outcome("/both", 503)]).to.eql([
      [502, 2],
      [503, 1],
    ]);
  });
});
