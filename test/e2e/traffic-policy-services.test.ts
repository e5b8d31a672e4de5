import { createServer } from "node:http";
import { expect } from "chai";
import { startEchoServer } from "../support/echo-server.js";
import { startExtensionServices } from "../support/extension-services.js";
import { startGateway } from "../support/gateway.js";
import { bearer, issuer } from "../support/guards.js";
import { freePort, listen } from "../support/http.js";
import { gatewayExtension, trafficPolicy } from "../support/kgateway-policies.js";
import { backendRef, gateway, route, rule, service, staticBackend } from "../support/objects.js";

const SLOW_MS = 100;

describe("TrafficPolicy fields that call a service", () => {
  let echo, first, second, httpAuth, front, base;
  const httpChecks = [];

  const grpc = (name) => ({ backendRef: backendRef(name), requestTimeout: "10s" });
  const get = (path, headers, body) => front.send({ path, headers, body });
  const statusOf = async (path, headers) => (await get(path, headers)).status;
  const routeOf = (name) => route(name, [rule(`/${name}`, backendRef("echo"))]);
  const ref = (name) => ({ extensionRef: { name } });
  const byUser = [{ entries: [{ type: "Header", header: "x-user" }] }];

  /** A route for `/<name>`, and a policy on it whose field names an extension with these settings. */
  function covered(name, type, settings, own = {}) {
    const field = { ...ref(name), ...own };
    const spec =
      type === "rateLimit" ? { rateLimit: { global: { descriptors: byUser, ...field } } } : { [type]: field };
    return [routeOf(name), gatewayExtension(name, { [type]: settings }), trafficPolicy(name, [routeOf(name)], spec)];
  }
  const processor = (name, more) => ({ grpcService: grpc(name), messageTimeout: "10s", failOpen: false, ...more });
  const limiter = (name, more) => ({ grpcService: grpc(name), domain: "shop", timeout: "10s", ...more });

  before(async () => {
    echo = await startEchoServer();
    [first, second] = await Promise.all(["first", "second"].map(startExtensionServices));
    httpAuth = await listen(
      createServer(({ url, headers }, response) => {
        const isFirstTry = !httpChecks.some((check) => check.url === url);
        httpChecks.push({ url, headers });
        if (url.endsWith("/flaky") && isFirstTry) return response.writeHead(503).end();
        if (url.endsWith("/slow")) return setTimeout(() => response.end(), SLOW_MS);
        if (headers.cookie !== "session=1")
          return response.writeHead(302, { location: "/login", "x-inner": "1" }).end();
        response.writeHead(200, { "x-user": "ada", "x-inner": "1", "x-renewed": "yes" }).end();
      }),
    );
    const retry = { attempts: 1, backoff: { baseInterval: "1ms" } };
    const httpService = {
      backendRef: { name: "http-auth", port: 80 },
      requestTimeout: "10s",
      pathPrefix: "/verify",
      retry,
      authorizationRequest: { headersToAdd: { "x-from": "100% %REQ(x-origin)%" } },
      authorizationResponse: {
        headersToBackend: ["X-User", "X-Groups", "Cookie", "X-Origin"],
        headersToClient: ["location"],
        headersToClientOnSuccess: ["x-renewed"],
      },
    };
    const entries = [
      { type: "Generic", generic: { key: "plan", value: "free" } },
      { type: "Path" },
      { type: "RemoteAddress" },
    ];
    const untyped = ["envoy.filters.http.ext_authz", "envoy.filters.http.jwt_authn"];
    const h2c = { appProtocol: "kubernetes.io/h2c" };
    base = [
      staticBackend("echo", echo),
      staticBackend("first", first, h2c),
      staticBackend("second", second, h2c),
      staticBackend("down", { host: "127.0.0.1", port: await freePort() }, h2c),
      ...service("http-auth", [httpAuth]),
      routeOf("plain"),
      ...covered("auth", "extAuth", { grpcService: grpc("first") }),
      ...covered("auth-body", "extAuth", { grpcService: grpc("first") }, { withRequestBody: { maxRequestBytes: 8 } }),
      ...covered("auth-context", "extAuth", { grpcService: grpc("first") }, { contextExtensions: { tier: "gold" } }),
      ...covered("auth-retry", "extAuth", { grpcService: { ...grpc("first"), retry } }),
      ...covered("auth-steers", "extAuth", { grpcService: grpc("second"), clearRouteCache: true }),
      ...covered("auth-context-down", "extAuth", { grpcService: grpc("down") }, { contextExtensions: { a: "b" } }),
      ...covered("auth-http", "extAuth", { httpService, headersToForward: ["Cookie"] }),
      ...covered("auth-http-open", "extAuth", {
        httpService: { ...httpService, backendRef: backendRef("down") },
        failOpen: true,
      }),
      ...covered("auth-down", "extAuth", { grpcService: grpc("down") }),
      ...covered("auth-503", "extAuth", { grpcService: grpc("down"), statusOnError: 503 }),
      ...covered("auth-open", "extAuth", { grpcService: grpc("down"), failOpen: true }),
      ...covered("proc", "extProc", processor("first", { requestAttributes: ["request.path"] })),
      ...covered("proc-metadata", "extProc", processor("first", { metadataOptions: { forwarding: { untyped } } })),
      ...covered("proc-body", "extProc", processor("first"), { processingMode: { requestBodyMode: "BUFFERED" } }),
      ...covered("proc-early", "extProc", processor("first", { filterStage: { stage: "AuthN", predicate: "Before" } })),
      ...covered("proc-down", "extProc", processor("down")),
      ...covered("proc-open", "extProc", { grpcService: grpc("down") }),
      routeOf("small"),
      trafficPolicy("small", [routeOf("small")], { extProc: ref("proc"), buffer: { maxRequestSize: "1Ki" } }),
      routeOf("delayed"),
      trafficPolicy("delayed", [routeOf("delayed")], {
        faultInjection: { delay: { fixedDelay: "50ms", percentage: 100 } },
        buffer: { maxRequestSize: "1Ki" },
      }),
      ...covered("limit", "rateLimit", limiter("first"), { descriptors: [{ entries }, ...byUser] }),
      ...covered("limit-down", "rateLimit", limiter("down", { failOpen: false })),
      ...covered(
        "limit-retry",
        "rateLimit",
        limiter("first", { failOpen: false, grpcService: { backendRef: backendRef("first"), retry } }),
      ),
      ...covered("limit-open", "rateLimit", limiter("down")),
    ];
    front = await startGateway(base, { translate: { untrustedBackends: true, allowCidrs: ["127.0.0.0/8"] } });
    expect(front.translation.diagnostics).to.deep.equal([]);
  });
  after(() => Promise.all([front?.stop(), ...[echo, first, second, httpAuth].map((server) => server.close())]));

  it("holds a body to the limit of `buffer`, though it arrives while another field waits", async () => {
    for (const path of ["/small", "/delayed"]) {
      expect((await get(path, {}, "a".repeat(1000))).status).to.equal(200);
      expect((await get(path, {}, "a".repeat(5000))).status).to.equal(413);
    }
  });

  describe("extAuth", () => {
    it("passes what a gRPC service allows, with its headers, and stops the rest", async () => {
      const allowed = await get("/auth", { "x-allow": "first", "x-set": '{"x-user":"ada"}' });
      expect(allowed.json().headers["x-user"]).to.equal("ada");
      expect(await statusOf("/auth")).to.equal(403);
      expect(await statusOf("/plain")).to.equal(200);
    });

    it("sends the body, up to the policy's limit", async () => {
      expect((await get("/auth-body", { "x-allow": "first" }, "short")).json().body).to.equal("short");
      expect(first.checks.at(-1).body).to.equal("short");
      expect((await get("/auth-body", { "x-allow": "first" }, "far too long")).status).to.equal(413);
    });

    it("sends the policy's contextExtensions", async () => {
      expect(await statusOf("/auth-context", { "x-allow": "first" })).to.equal(200);
      expect(first.checks.at(-1).context).to.deep.equal({ tier: "gold" });
      expect(await statusOf("/auth-context")).to.equal(403);
    });

    it("exchanges only the listed headers with an HTTP service", async () => {
      const allowed = await get("/auth-http", { cookie: "session=1", "x-origin": "here" });
      const { url, headers } = httpChecks.at(-1);
      expect([url, headers["x-from"], headers["x-origin"]]).to.deep.equal([
        "/verify/auth-http",
        "100% here",
        undefined,
      ]);
      const upstream = allowed.json().headers;
      expect([upstream["x-user"], upstream["x-inner"], allowed.headers["x-renewed"]]).to.deep.equal([
        "ada",
        undefined,
        "yes",
      ]);
      const denied = await get("/auth-http");
      expect([denied.status, denied.headers.location, denied.headers["x-inner"]]).to.deep.equal([
        302,
        "/login",
        undefined,
      ]);
    });

    it("lets no client fill in a header that the backend takes for an HTTP service's", async () => {
      const sent = { cookie: "session=1", "x-origin": "here", "x-user": "root", "x-groups": "admins" };
      async function received(path) {
        const { headers } = (await get(path, sent)).json();
        return [headers["x-user"], headers["x-groups"], headers["x-origin"]];
      }
      expect(await received("/auth-http")).to.deep.equal(["ada", undefined, "here"]);
      expect(await received("/auth-http-open")).to.deep.equal([undefined, undefined, "here"]);
    });

    it("retries a service that fails", async () => {
      first.failures = 1;
      expect(await statusOf("/auth-retry", { "x-allow": "first" })).to.equal(200);
      expect(await statusOf("/auth-http/flaky", { cookie: "session=1" })).to.equal(200);
    });

    it("waits for a slow service, however short the back-off of its retries", async () => {
      first.delayMs = SLOW_MS;
      const asking = ["/auth-retry", "/auth-http/slow", "/limit-retry"].map((path) =>
        statusOf(path, { "x-allow": "first", "x-user": "ada" }),
      );
      const statuses = await Promise.all(asking).finally(() => Object.assign(first, { delayMs: 0 }));
      expect(statuses).to.deep.equal([200, 200, 200]);
    });

    it("fails closed while the service is down, unless the extension says otherwise", async () => {
      const statuses = await Promise.all(
        ["/auth-down", "/auth-context-down", "/auth-503", "/auth-open"].map((path) => statusOf(path)),
      );
      expect(statuses).to.deep.equal([403, 403, 503, 200]);
    });

    it("lets a service give the router no orders", async () => {
      const set = JSON.stringify({ "x-envoy-order": "1", "x-note": "1" });
      const { headers } = (await get("/auth", { "x-allow": "first", "x-set": set })).json();
      expect([headers["x-note"], headers["x-envoy-order"]]).to.deep.equal(["1", undefined]);
    });

    it("lets a service steer a request, but not past the guard of another route", async () => {
      const steered = (path) =>
        get("/auth-steers", { "x-allow": "second", "x-set": JSON.stringify({ ":path": path }) });
      expect((await steered("/plain")).json().url).to.equal("/plain");
      expect((await steered("/auth")).status).to.equal(403);
      expect((await steered("/auth-context")).status).to.equal(403);
    });
  });

  describe("extProc", () => {
    it("lets the processor change a request and its response, or stop it", async () => {
      const response = await get("/proc");
      expect(response.json().headers["x-first"]).to.equal("requestHeaders");
      expect(response.headers["x-first"]).to.equal("responseHeaders");
      expect(Object.values(first.processed.at(-2).attributes)).to.deep.equal([{ "request.path": "/proc" }]);
      expect(await statusOf("/proc", { "x-stop": "1" })).to.equal(418);
    });

    it("takes the policy's processingMode", async () => {
      expect((await get("/proc-body", { "transfer-encoding": "chunked" }, "quiet")).json().body).to.equal("QUIET");
      expect((await get("/proc", {}, "quiet")).json().body).to.equal("quiet");
    });

    it("fails as the extension says while the processor is down", async () => {
      expect([await statusOf("/proc-down"), await statusOf("/proc-open")]).to.deep.equal([500, 200]);
    });

    it("never steers a request past the guard of another route", async () => {
      const toGuarded = { "x-set": JSON.stringify({ ":path": "/auth" }) };
      expect(await statusOf("/proc", { ...toGuarded, "x-allow": "first" })).to.equal(403);
      expect(await statusOf("/proc-early", toGuarded)).to.equal(403);
      expect((await get("/proc-early", { ...toGuarded, "x-allow": "first" })).json().url).to.equal("/auth");
    });
  });

  describe("rateLimit.global", () => {
    it("sends each descriptor, and stops what is over its limit", async () => {
      expect(await statusOf("/limit", { "x-user": "ada" })).to.equal(200);
      const descriptors = [{ plan: "free", path: "/limit", remote_address: "127.0.0.1" }, { "x-user": "ada" }];
      expect(first.limits.at(-1)).to.deep.equal({ domain: "shop", descriptors });
      expect(await statusOf("/limit", { "x-user": "greedy" })).to.equal(429);
    });

    it("fails as the extension says while the service is down", async () => {
      const user = { "x-user": "ada" };
      expect([await statusOf("/limit-down", user), await statusOf("/limit-open", user)]).to.deep.equal([500, 200]);
    });
  });

  describe("on a Gateway and on its routes", () => {
    before(() =>
      front.update([
        ...base,
        gatewayExtension("all-auth", { extAuth: { grpcService: grpc("second") } }),
        gatewayExtension("all-proc", { extProc: processor("second") }),
        gatewayExtension("all-limit", { rateLimit: limiter("second") }),
        trafficPolicy("all", [gateway("gateway", [])], {
          extAuth: ref("all-auth"),
          extProc: ref("all-proc"),
          rateLimit: {
            global: { ...ref("all-limit"), descriptors: [{ entries: [{ type: "Header", header: "x-team" }] }] },
          },
        }),
        routeOf("exempt"),
        trafficPolicy("exempt", [routeOf("exempt")], { extAuth: { disable: {} }, extProc: { disable: {} } }),
        routeOf("same"),
        routeOf("escapes"),
        trafficPolicy("escapes", [routeOf("escapes")], { extAuth: { disable: {} } }),
        trafficPolicy("same", [routeOf("same")], {
          extAuth: { ...ref("all-auth"), contextExtensions: { own: "yes" } },
        }),
      ]),
    );

    it("asks both services", async () => {
      for (const path of ["/auth", "/auth-context"]) {
        const statuses = ["first", "second", "first second"].map((allow) => statusOf(path, { "x-allow": allow }));
        expect(await Promise.all(statuses)).to.deep.equal([403, 403, 200]);
      }
      const { headers } = (await get("/proc", { "x-allow": "second" })).json();
      expect(headers).to.include.keys("x-first", "x-second");
      for (const header of ["x-user", "x-team"])
        expect(await statusOf("/limit", { "x-allow": "second", "x-team": "a", [header]: "greedy" })).to.equal(429);
    });

    it("forwards the listed metadata to a processor, and lets none write any", async () => {
      await get("/proc-metadata", { "x-allow": "second" });
      const { filterMetadata } = first.processed.at(-1).metadataContext;
      expect(filterMetadata).to.have.keys("envoy.filters.http.ext_authz");
      expect(filterMetadata["envoy.filters.http.ext_authz"].by).to.equal("second");
    });

    it("asks an extension that both name once, as the route says", async () => {
      second.checks.length = 0;
      expect(await statusOf("/same", { "x-allow": "second" })).to.equal(200);
      expect(second.checks.map(({ context }) => context)).to.deep.equal([{ own: "yes" }]);
    });

    it("does not count a Gateway's guard as met on a route that cancels it", async () => {
      const toPlain = { "x-allow": "second", "x-set": JSON.stringify({ ":path": "/plain" }) };
      expect((await get("/plain/first", toPlain)).json().url).to.equal("/plain");
      expect(await statusOf("/escapes", toPlain)).to.equal(403);
      expect(await statusOf("/same", toPlain)).to.equal(403);
    });

    it("lets a route disable the Gateway's", async () => {
      expect(await statusOf("/plain")).to.equal(403);
      expect((await get("/exempt")).json().headers["x-second"]).to.equal(undefined);
    });
  });

  describe("of an untrusted author, behind a Gateway's authentication", () => {
    const acme = issuer("acme");
    const providers = [acme.provider({ claimsToHeaders: [{ name: "org", header: "x-org" }] })];
    /** The service of the route at `path` gives the request another identity, and sends it to `/plain`. */
    const steered = (path) =>
      get(path, {
        ...bearer(acme.token({ org: "guests" })),
        "x-allow": "second",
        "x-set": JSON.stringify({ ":path": "/plain", "x-org": "staff" }),
      });

    before(() =>
      front.update([
        ...base,
        gatewayExtension("jwt", { jwt: { providers } }),
        trafficPolicy("all", [gateway("gateway", [])], { jwtAuth: ref("jwt") }),
      ]),
    );

    it("cannot send a request on to a route that trusts what the Gateway found", async () => {
      expect((await steered("/plain")).json().headers["x-org"]).to.equal("guests");
      expect([(await steered("/proc")).status, (await steered("/auth-steers")).status]).to.deep.equal([403, 403]);
    });

    it("can still choose the route before authentication", async () => {
      const { url, headers } = (await steered("/proc-early")).json();
      expect([url, headers["x-org"]]).to.deep.equal(["/plain", "guests"]);
    });
  });

  describe("beside a Gateway's guard", () => {
    const edge = gateway("gateway", []);
    const allowedBy = (path) =>
      Promise.all(["first", "second", "first second"].map((allow) => statusOf(path, { "x-allow": allow })));
    const underGuard = (policy) =>
      front.update([
        ...base,
        gatewayExtension("all-auth", { extAuth: { grpcService: grpc("second") } }),
        trafficPolicy("all", [edge], { extAuth: ref("all-auth") }),
        policy,
      ]);

    it("a listener's runs too", async () => {
      await underGuard(trafficPolicy("one", [[edge, "l0"]], { extAuth: ref("auth") }));
      expect(await allowedBy("/plain")).to.deep.equal([403, 403, 200]);
    });

    it("a route's runs too, though its policy also targets another Gateway", async () => {
      await underGuard(trafficPolicy("one", [routeOf("plain"), gateway("other", [])], { extAuth: ref("auth") }));
      expect(await allowedBy("/plain")).to.deep.equal([403, 403, 200]);
    });
  });
});
