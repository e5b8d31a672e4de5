import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { expect } from "chai";
import { startEchoServer } from "../support/echo-server.js";
import { eventually } from "../support/eventually.js";
import { startExtensionServices } from "../support/extension-services.js";
import { startGateway } from "../support/gateway.js";
import { bearer, guarded, guardedByJwt, issuer } from "../support/guards.js";
import { listen } from "../support/http.js";
import { gatewayExtension } from "../support/kgateway-policies.js";
import { describeWithAddresses } from "../support/loopback.js";
import { startNameServer } from "../support/name-server.js";
import { backendRef, route, routeTo, rule, secret, service, staticBackend } from "../support/objects.js";
import { namesPicker, pickerService, podsOf, v1Pool } from "../support/pools.js";

/** The guard allows 127.0.0.1. The name server puts `second.test` here. */
const REFUSED = "127.0.0.2";
const ADDRESS_HEADER = "x-envoy-backends-upstream-ip";

describeWithAddresses("side calls under untrustedBackends, through Envoy", () => {
  const acme = issuer("acme");
  const seen = { allowed: [], refused: [] };
  let names, echo, allowed, refused, gateway;

  /** It passes for a key server, a token endpoint, an auth service and a mirror. */
  const answerInto = (calls) => (request, response) => {
    calls.push(request);
    const token = { access_token: acme.token({ exp: 2 ** 32 }), expires_in: 60 };
    response.end(request.url.endsWith("/keys") ? acme.jwks : JSON.stringify(token));
  };

  const extension = (type, name, settings, spec = { [type]: { extensionRef: { name } } }) => [
    gatewayExtension(name, { [type]: settings }),
    ...guarded(name, spec),
  ];
  const grpcService = (backendRef) => ({ backendRef, requestTimeout: "10s" });
  const jwt = (more) => (name, backendRef) => {
    const remote = { url: `http://id.test/${name}/keys`, backendRef, ...more };
    return guardedByJwt(name, { providers: [acme.provider({ jwks: { remote } })] });
  };
  const get = (name, more) => {
    const headers = { "x-allow": "allowed", [ADDRESS_HEADER]: "127.0.0.1", ...bearer(acme.token()), ...more };
    return gateway.send({ path: `/${name}`, headers });
  };
  const cookiesOf = (headers) => ({ cookie: headers["set-cookie"].map((line) => line.split(";")[0]).join("; ") });
  async function logIn(name) {
    const { headers } = await get(name);
    const state = new URL(headers.location).searchParams.get("state");
    return get(`${name}/back?${new URLSearchParams({ code: "ada", state })}`, cookiesOf(headers));
  }
  const oauth2 = (name, backendRef, more?) =>
    extension("oauth2", name, {
      backendRef,
      authorizationEndpoint: "https://id.test/authorize",
      tokenEndpoint: `https://id.test/${name}/token`,
      redirectURI: `http://%REQ(:authority)%/${name}/back`,
      credentials: { clientID: "shop", clientSecretRef: { name: "client" } },
      ...more,
    });

  /** `statuses` are the client's when the call is allowed, and when it is refused. */
  const CALLS = {
    jwks: { statuses: [200, 401], objects: jwt() },
    "early-jwks": { statuses: [200, 401], objects: jwt({ asyncFetch: {} }) },
    "http-auth": {
      statuses: [200, 403],
      objects: (name, backendRef) =>
        extension("extAuth", name, { httpService: grpcService(backendRef), headersToForward: [ADDRESS_HEADER] }),
    },
    "open-auth": {
      statuses: [200, 200],
      objects: (name, to) => extension("extAuth", name, { httpService: grpcService(to), failOpen: true }),
    },
    "grpc-auth": {
      isGrpc: true,
      statuses: [200, 403],
      objects: (name, to) =>
        extension("extAuth", name, { grpcService: { ...grpcService(to), retry: { attempts: 1 } } }),
    },
    processor: {
      isGrpc: true,
      statuses: [200, 500],
      objects: (name, to) =>
        extension("extProc", name, { grpcService: grpcService(to), messageTimeout: "10s", failOpen: false }),
    },
    "rate-limit": {
      isGrpc: true,
      statuses: [200, 500],
      objects(name, to) {
        const global = { descriptors: [{ entries: [{ type: "Path" }] }], extensionRef: { name } };
        const settings = { grpcService: grpcService(to), domain: "shop", timeout: "10s", failOpen: false };
        return extension("rateLimit", name, settings, { rateLimit: { global } });
      },
    },
    "oauth2-token": { statuses: [302, 401], send: logIn, objects: oauth2 },
    "oauth2-keys": {
      statuses: [200, 401],
      send: async (name) => get(name, cookiesOf((await logIn(name)).headers)),
      objects: (name, jwksBackendRef) =>
        oauth2(name, backendRef("provider"), {
          tokenEndpoint: "https://id.test/token",
          jwt: { jwksURI: `https://id.test/${name}/keys`, jwksBackendRef, accessToken: {} },
        }),
    },
    mirror: {
      statuses: [200, 200],
      objects(name, to) {
        const filters = [{ type: "RequestMirror", requestMirror: { backendRef: to } }];
        return [route(name, [{ ...rule(`/${name}`, backendRef("echo")), filters }])];
      },
    },
  };

  /** The ways to name a server. Each gives a backend, and the objects that it needs. */
  const TARGETS = {
    allowed: (name, kind, more) => [staticBackend(name, { host: "first.test", port: allowed[kind].port }, more)],
    name: (name, kind, more) => [staticBackend(name, { host: "second.test", port: refused[kind].port }, more)],
    address: (name, kind, more) => [staticBackend(name, refused[kind], more)],
    endpoint: (name, kind, more) => service(name, [refused[kind]], more),
  };

  function objectsOf(call, target) {
    const { isGrpc, objects } = CALLS[call];
    const name = `${call}-${target}`;
    const backend = TARGETS[target](name, isGrpc ? "grpc" : "http", isGrpc ? { appProtocol: "kubernetes.io/h2c" } : {});
    return [...backend, ...objects(name, backendRef(backend[0], target === "endpoint" ? { port: 80 } : {}))];
  }

  function poolObjects(name, picker, more) {
    const pool = v1Pool(name, [echo.port], more);
    return [
      pool,
      routeTo(pool),
      ...podsOf(pool, [echo]),
      ...pickerService(picker, refused.grpc.port, { host: REFUSED }),
    ];
  }

  before(async () => {
    [names, echo] = await Promise.all([startNameServer({ delayMs: 0 }), startEchoServer()]);
    allowed = {
      http: await listen(createServer(answerInto(seen.allowed))),
      grpc: await startExtensionServices("allowed"),
    };
    refused = {
      http: await listen(createServer(answerInto(seen.refused)), { host: REFUSED }),
      grpc: await listen(createHttp2Server(answerInto(seen.refused)), { host: REFUSED }),
    };
    gateway = await startGateway(
      [
        staticBackend("echo", echo),
        staticBackend("provider", allowed.http),
        secret("client", { "client-secret": "open sesame" }),
        ...Object.keys(CALLS).flatMap((call) => Object.keys(TARGETS).flatMap((target) => objectsOf(call, target))),
        ...poolObjects("named", "picker", namesPicker("picker", "FailOpen")),
        ...poolObjects("deployed", "deployed-endpoint-picker"),
      ],
      {
        translate: { untrustedBackends: true, allowCidrs: ["127.0.0.1/32"], hostPickers: "none" },
        bootstrap: names.usedBy({}),
      },
    );
  });
  after(async () => {
    await gateway?.stop();
    await Promise.all([names, echo, ...Object.values(allowed), ...Object.values(refused)].map((one) => one.close()));
  });
  // Every test ends by asking the refused servers what they got.
  afterEach(() => {
    expect(seen.refused.splice(0).map(({ url }) => url)).to.eql([]);
    expect(gateway.envoy.log.join("\n")).not.to.contain("skipping upstream RBAC");
  });

  const stat = (name, counter) => gateway.envoy.stat(`^cluster\\.[^.]*_${name}(_[^.]*)?\\.${counter}$`);
  const problemsOf = (name) =>
    JSON.stringify(gateway.translation.diagnostics.filter((one) => one.object.name === name));

  for (const [call, { statuses, isGrpc, send = get }] of Object.entries(CALLS)) {
    describe(call, () => {
      it("reaches a DNS name at an allowed address", async () => {
        expect((await send(`${call}-allowed`)).status).to.equal(statuses[0]);
        if (isGrpc) return;
        const { headers } = await eventually(
          () => seen.allowed.find(({ url }) => url.includes(`/${call}-allowed`)) ?? false,
        );
        expect(headers).not.to.have.property(ADDRESS_HEADER);
      });

      it("sends nothing to a DNS name at a refused address, whatever address the client claims", async () => {
        const name = `${call}-name`;
        expect((await send(name)).status).to.equal(statuses[1]);
        // The connection shows that the name was resolved, and the call came as far as the guard.
        await eventually(async () => (await stat(name, "upstream_cx_total")) > 0);
        await eventually(async () => (await stat(name, "upstream_rq_(pending_)?active")) === 0);
      });

      it("does not connect to a refused address of a Backend or a Service", async () => {
        for (const name of [`${call}-address`, `${call}-endpoint`]) {
          expect((await send(name)).status).to.equal(statuses[1]);
          expect(await stat(name, "upstream_cx_total")).to.equal(0);
          if (name !== "mirror-endpoint")
            expect(problemsOf(name)).to.match(/guard lets no (call|copy) go to 127\.0\.0\.2/);
        }
      });
    });
  }

  it("neither calls nor checks a pool's picker at a refused address", async () => {
    for (const [name, status] of Object.entries({ named: 200, deployed: 503 })) {
      expect((await gateway.send({ path: `/${name}`, body: { model: "m" } })).status).to.equal(status);
      expect(problemsOf(name)).to.contain(`guard lets no call go to ${REFUSED}`);
    }
    expect(await gateway.envoy.stat("^cluster\\.picker_.*\\.(upstream_cx_total|health_check\\.attempt)$")).to.equal(0);
  });

  it("refuses calls that carry large bodies, while it lets others through", async () => {
    const body = "a".repeat(1_500_000);
    const names = ["mirror-name", "processor-name", "mirror-allowed", "processor-allowed"];
    const responses = await Promise.all([...names, ...names].map((name) => gateway.send({ path: `/${name}`, body })));
    expect(responses.map(({ status }) => status)).to.eql([200, 500, 200, 200, 200, 500, 200, 200]);
  });
});
