import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { createServer } from "node:net";
import { expect } from "chai";
import { aiBackend, member, PASSTHROUGH } from "../support/ai-backends.js";
import { startEchoServer } from "../support/echo-server.js";
import { DUMMY_AWS_KEYS } from "../support/envoy.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort, listen } from "../support/http.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { startLambda } from "../support/lambda.js";
import { describeWithAddresses } from "../support/loopback.js";
import { startModelServers } from "../support/model-server.js";
import { backend, backendRef, route, rule, secret, service, staticBackend } from "../support/objects.js";
import { podsOf, v1Pool } from "../support/pools.js";
import { startProvider } from "../support/provider.js";

const MIB = 1024 * 1024;
const CHAT = { model: "chat", messages: [{ role: "user", content: "Hi" }] };

const mirror = (to, more) => ({ type: "RequestMirror", requestMirror: { backendRef: backendRef(to), ...more } });
const setHeaders = (headers) => ({
  type: "RequestHeaderModifier",
  requestHeaderModifier: { set: Object.entries(headers).map(([name, value]) => ({ name, value })) },
});
const at = (name, filters, ref = backendRef("main")) => route(name, [{ ...rule(`/${name}`, ref), filters }]);

describeWithAddresses("RequestMirror filters, through Envoy", () => {
  let gateway, main, shadow, other, guarded, stalled, provider, lambda, pods;

  before(async () => {
    [main, shadow, other] = await Promise.all(["main", "shadow", "other"].map((name) => startEchoServer({ name })));
    guarded = await startEchoServer({ host: "127.0.0.2" });
    stalled = await listen(createServer({ pauseOnConnect: true }));
    provider = await startProvider({ token: ["provider-key", "client-key"] });
    lambda = await startLambda({ keys: [DUMMY_AWS_KEYS], handler: () => ({ status_code: 200, body: "" }) });
    pods = await startModelServers(1);
    const [otherService, ...slices] = service("other", [other]);
    const toService = (more) => mirror(otherService, { backendRef: backendRef(otherService, { port: 80 }), ...more });
    const local = service("local", [guarded]);
    const endpointURL = `http://127.0.0.1:${lambda.port}`;
    const pool = v1Pool("pool", [pods[0].port]);
    const signing = [
      aiBackend("ai", member(provider)),
      aiBackend("passthrough", member(provider, { authToken: PASSTHROUGH })),
      backend("lambda", {
        type: "AWS",
        aws: { accountId: "123456789012", lambda: { functionName: "f", endpointURL } },
      }),
      pool,
    ];
    const ownRef = backendRef("main", { filters: [setHeaders({ "x-share": "hidden" })] });
    const ruleHeaders = setHeaders({ "x-rule": "shown", Authorization: "hidden" });
    const headers = at("headers", [toService(), ruleHeaders, mirror("shadow")], ownRef);
    const set = [{ name: "x-policy", secretRef: { name: "key" } }];
    const translate = {
      untrustedBackends: true,
      allowCidrs: ["127.0.0.1/32"],
      awsIdentityNamespaces: ["default"],
    };
    gateway = await startGateway(
      [
        ...Object.entries({ main, shadow, guarded, stalled }).map(([name, server]) => staticBackend(name, server)),
        staticBackend("dead", { host: "127.0.0.1", port: await freePort() }),
        otherService,
        ...slices,
        ...local,
        ...signing,
        ...podsOf(pool, pods),
        ...signing.map((target) => at(target.metadata.name, [mirror("shadow")], backendRef(target))),
        at("both", [mirror("shadow"), toService()]),
        at("some", [mirror("shadow", { fraction: { numerator: 1, denominator: 2 } }), toService({ percent: 0 })]),
        at("broken", [
          mirror(local[0], { backendRef: backendRef(local[0], { port: 80 }) }),
          ...["dead", "stalled", "guarded", "absent", "ai", "shadow"].map((name) => mirror(name)),
        ]),
        headers,
        secret("key", { "x-policy": "hidden" }),
        trafficPolicy("policy", [headers], { headerModifiers: { request: { set } } }),
      ],
      { translate },
    );
  });
  after(async () => {
    await gateway?.stop();
    await Promise.all([main, shadow, other, guarded, stalled, provider, lambda, ...pods].map((one) => one.close()));
  });
  beforeEach(() => {
    for (const server of [main, shadow, other, provider]) server.requests.length = 0;
  });

  const copyAt = (server) => eventually(() => server.requests[0] ?? false);

  it("copies a request to each mirror, and answers with the backend's reply", async () => {
    const headers = { host: "shop.example.com", authorization: "Bearer client" };
    const response = await gateway.send({ path: "/both/a?key=1", headers, body: "order" });
    expect(response.json().name).to.equal("main");
    for (const copy of [await copyAt(shadow), await copyAt(other)]) {
      expect(copy).to.include({ method: "POST", url: "/both/a?key=1", body: "order" });
      expect(copy.headers).to.include(headers).and.not.to.have.property("x-envoy-internal");
    }
  });

  it("copies only a share of the requests", async () => {
    await Promise.all(Array.from({ length: 60 }, () => gateway.send({ path: "/some" })));
    await eventually(async () => (await gateway.envoy.stat("~mirror.upstream_rq_(pending_)?active$")) === 0);
    expect(shadow.requests.length).to.be.within(5, 55);
    expect(other.requests).to.be.empty;
  });

  it("keeps from a mirror the headers that are written for the backend, or after the mirror", async () => {
    const { headers } = (await gateway.send({ path: "/headers" })).json();
    expect(headers).to.include({
      "x-rule": "shown",
      authorization: "hidden",
      "x-share": "hidden",
      "x-policy": "hidden",
    });
    const [after, before] = [await copyAt(shadow), await copyAt(other)];
    expect([after.headers["x-rule"], before.headers["x-rule"]]).to.eql(["shown", undefined]);
    expect(JSON.stringify([after, before])).not.to.include("hidden");
  });

  for (const name of ["ai", "passthrough"]) {
    it(`gives a mirror no key of the AI Backend "${name}"`, async () => {
      const headers = { authorization: "Bearer client-key", "x-api-key": "client-key", "x-goog-api-key": "client-key" };
      const path = `/${name}/v1/chat/completions`;
      const { status } = await gateway.send({ path: `${path}?key=client-key&a=x%20y%26z`, headers, body: CHAT });
      expect([status, provider.requests[0].headers.authorization]).to.eql([
        200,
        `Bearer ${name === "ai" ? "provider" : "client"}-key`,
      ]);
      const copy = await copyAt(shadow);
      expect(copy).to.include({ url: `${path}?a=x%20y%26z`, body: JSON.stringify(CHAT) });
      expect(JSON.stringify(copy)).not.to.match(/(provider|client)-key/);
    });
  }

  it("gives a mirror the request as it was before Lambda's envelope and signature", async () => {
    for (const body of [undefined, "order"]) {
      shadow.requests.length = 0;
      expect((await gateway.send({ path: "/lambda", body })).status).to.equal(200);
      const copy = await copyAt(shadow);
      expect(copy).to.include({ url: "/lambda", body: body ?? "" });
      expect(Object.keys(copy.headers).filter((name) => /authorization|x-amz/.test(name))).to.be.empty;
    }
  });

  it("gives a mirror no key for a pool's servers", async () => {
    const send = () =>
      gateway.send({ path: "/pool/v1/chat/completions", headers: { authorization: "key" }, body: CHAT });
    await eventually(async () => (await send()).status === 200);
    const copy = await copyAt(shadow);
    expect(JSON.parse(copy.body)).to.eql(CHAT);
    expect(copy.headers).not.to.have.property("authorization");
  });

  it("serves a request whose mirrors are dead, stalled, guarded, absent or of the wrong kind", async () => {
    expect((await gateway.send({ path: "/broken", body: "order" })).json().body).to.equal("order");
    await copyAt(shadow);
    expect(await gateway.envoy.stat("local.*~mirror.upstream_cx_none_healthy$")).to.equal(1);
    expect(await gateway.envoy.stat("(guarded|local).*upstream_cx_total$")).to.equal(0);
    expect([guarded.requests, provider.requests]).to.eql([[], []]);
  });

  it("copies a body of 4 MiB, and serves a larger one without a copy and without waiting for a stalled mirror", async () => {
    for (const size of [16 * MIB, 4 * MIB]) {
      expect((await gateway.send({ path: "/broken", body: "a".repeat(size) })).json().body.length).to.equal(size);
    }
    await copyAt(shadow);
    expect(shadow.requests.map(({ body }) => body.length)).to.eql([4 * MIB]);
  });

  it("copies a streamed body once it has ended", async () => {
    const request = httpRequest({ host: "127.0.0.1", port: gateway.port, path: "/both", method: "POST", agent: false });
    request.write("first,");
    await eventually(async () => (await gateway.envoy.stat("_main_.*upstream_rq_active$")) === 1);
    request.end("last");
    (await once(request, "response"))[0].resume();
    expect((await copyAt(shadow)).body).to.equal("first,last");
  });
});
