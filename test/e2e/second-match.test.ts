// A host's filter sends a request to the path in its header `x-to`, and has Envoy match it again.
import { create, toJson } from "@bufbuild/protobuf";
import { expect } from "chai";
import { createHostTranslator, decodeProcessorSettings, encodeProcessorSettings, orderFilters } from "envoy-backends";
import * as envoy from "envoy-backends/envoy";
import { createProcessor, startProcessorServer } from "envoy-backends/ext-proc";
import rateLimitPlugin from "../../docs/examples/rate-limit.js";
import { aiBackend, member, PASSTHROUGH } from "../support/ai-backends.js";
import { startEchoServer } from "../support/echo-server.js";
import { startEnvoy } from "../support/envoy.js";
import { startGateway } from "../support/gateway.js";
import { freePort, send } from "../support/http.js";
import { startModelServer } from "../support/model-server.js";
import { backend, backendRef, gateway as gatewayObject, object, routeTo, staticBackend } from "../support/objects.js";
import { policy, tagPlugin } from "../support/policies.js";
import { llmService, podsOf, serverPool } from "../support/pools.js";
import { startProvider } from "../support/provider.js";

function rerouting(stage, header) {
  const script = `function envoy_on_request(handle)
    local path = handle:headers():get("${header}")
    if path then handle:headers():replace(":path", path) handle:clearRouteCache() end
  end`;
  const defaultSourceCode = { specifier: { case: "inlineString", value: script } };
  return { stage, filter: envoy.httpFilter(header, envoy.LuaSchema, { defaultSourceCode }) };
}
const HOST_FILTERS = [rerouting("Fault", "x-to"), rerouting("Accepted", "x-late-to")];

/** A backend whose listener filter is not idle: it gives a key to every request that it meets. */
const vaultPlugin = {
  group: "example.com",
  kind: "Vault",
  resolve: () => ({}),
  filters() {
    const requestMutations = [{ action: { case: "append", value: { header: { key: "x-vault", value: "key" } } } }];
    const filter = envoy.httpFilter("vault", envoy.HeaderMutationSchema, { mutations: { requestMutations } });
    return [{ stage: "OutAuth", filter }];
  },
  route: () => ({ cluster: "backend_default_open_0", filterConfig: { vault: envoy.enableFilter() } }),
};
const plugins = [rateLimitPlugin, tagPlugin, vaultPlugin];

/** Our listeners, where a policy on the Gateway switches the host's filters on. */
async function ourListeners(targets, others) {
  const slots = HOST_FILTERS.map(({ stage, filter }) => ({ stage, filter: envoy.filterSlot(filter.name) }));
  const filterConfig = Object.fromEntries(HOST_FILTERS.map(({ filter }) => [filter.name, envoy.runInSlot(filter)]));
  const reroute = { ...tagPlugin, kind: "Reroute", filters: () => slots, applyToRoute: () => ({ filterConfig }) };
  const everywhere = policy("Reroute", "all", [gatewayObject("gateway", [])]);
  const objects = [...targets, ...targets.map((target) => routeTo(target)), ...others, everywhere];
  return startGateway(objects, { translate: { plugins: [...plugins, reroute] } });
}

/** A host's own listener, with a processor that gets its settings as text. */
async function ownListener(targets, others) {
  const processor = createProcessor({ serveTokens: true });
  const server = await startProcessorServer(processor, { address: "127.0.0.1:0" });
  const translator = createHostTranslator({ plugins, processorAddress: server.address, hostPickers: "all" });
  const hostRoutes = targets.map((target) => ({
    route: create(envoy.RouteSchema, {
      match: { pathSpecifier: { case: "prefix", value: `/${target.metadata.name}` } },
    }),
    backends: [{ ...backendRef(target), namespace: "default" }],
    policyTargets: [{ ...backendRef(routeTo(target)), namespace: "default" }],
  }));
  const { clusters, filters, routes, processor: settings } = translator.translate([...targets, ...others], hostRoutes);
  processor.update(decodeProcessorSettings(encodeProcessorSettings(settings)));
  const virtualHosts = [{ name: "all", domains: ["*"], routes: routes.map(({ route }) => route) }];
  const configType = envoy.typedConfig(envoy.HttpConnectionManagerSchema, {
    statPrefix: "host",
    routeSpecifier: { case: "routeConfig", value: { virtualHosts } },
    httpFilters: [...orderFilters([...filters, ...HOST_FILTERS]), envoy.httpFilter("router", envoy.RouterSchema)],
  });
  const port = await freePort();
  const listeners = [
    { address: envoy.socketAddress("127.0.0.1", port), filterChains: [{ filters: [{ name: "http", configType }] }] },
  ];
  const bootstrap = create(envoy.BootstrapSchema, { staticResources: { listeners, clusters } });
  const proxy = await startEnvoy(toJson(envoy.BootstrapSchema, bootstrap, { registry: envoy.registry }));
  return {
    send: (options) => send({ port, ...options }),
    async stop() {
      await proxy.stop();
      await server.close();
      processor.close();
    },
  };
}

for (const [name, start] of Object.entries({ "our listeners": ourListeners, "a host's own listener": ownListener })) {
  describe(`a request that is matched again, on ${name}`, () => {
    let gateway;
    let web;
    let grpc;
    let pod;
    let provider;

    before(async () => {
      [web, grpc, pod, provider] = await Promise.all([
        startEchoServer(),
        startEchoServer({ h2c: true }),
        startModelServer(),
        startProvider({ token: ["client's", "gateway's"] }),
      ]);
      const pool = serverPool("pool", pod.port);
      const [open, tagged, twin, limited] = ["open", "tagged", "twin", "limited"].map((each) =>
        staticBackend(each, web),
      );
      const lambda = { functionName: "f", endpointURL: `http://127.0.0.1:${web.port}`, payloadTransformMode: "None" };
      const targets = [
        ...[open, tagged, twin, limited, pool],
        ...["vault", "safe"].map((each) => object("example.com/v1", "Vault", each)),
        staticBackend("grpc", grpc, { appProtocol: "grpc" }),
        aiBackend("ai", member(provider, { authToken: PASSTHROUGH })),
        aiBackend("keyed", member({ ...provider, token: "gateway's" })),
        backend("lambda", { type: "AWS", aws: { accountId: "123456789012", lambda } }),
      ];
      gateway = await start(targets, [
        ...podsOf(pool, [pod]),
        llmService("models", [{ name: "pool" }], [{ name: "bot", targetModels: [{ name: "lora", weight: 1 }] }]),
        policy(
          "Tag",
          "tag",
          [tagged, twin, pool].map((target) => routeTo(target)),
          { headers: { "x-tag": "yes" } },
        ),
        policy("RateLimit", "limit", [routeTo(limited)], { perMinute: 1 }),
      ]);
    });
    after(() => Promise.all([gateway?.stop(), ...[web, grpc, pod, provider].map((server) => server?.close())]));

    const move = (path, to, { headers, ...more } = {}) =>
      gateway.send({ path, headers: { "x-to": to, ...headers }, ...more });
    const chat = { model: "bot", messages: [] };

    it("meets its final route's policy and picker, whether or not it had a first route", async () => {
      for (const from of ["/open", "/absent"]) {
        expect((await move(from, "/pool/v1/chat/completions", { body: chat })).status).to.equal(200);
        const { body, headers } = pod.requests.pop();
        expect([JSON.parse(body).model, headers["x-tag"]]).to.eql(["lora", "yes"]);
      }
      expect([(await move("/open", "/limited")).status, (await move("/absent", "/limited")).status]).to.eql([200, 429]);
    });

    it("meets none of its first route's filters", async () => {
      for (const from of ["/pool", "/limited", "/lambda", "/grpc", "/ai"]) {
        const headers = { "x-amz-log-type": "Tail", "openai-project": "p", "content-type": "application/grpc-web" };
        const seen = (await move(from, "/open", { body: "not JSON", headers })).json();
        expect(seen.headers, from).to.include(headers).and.not.have.property("x-tag");
      }
    });

    it("keeps its own key for Passthrough, and chooses no account for the gateway's", async () => {
      const headers = { authorization: "Bearer client's", "openai-project": "p" };
      const seen = async (to) => {
        expect((await move("/open", `${to}/v1/chat/completions`, { body: chat, headers })).status).to.equal(200);
        const sent = provider.requests.at(-1).headers;
        return [sent.authorization, sent["openai-project"]];
      };
      expect(await seen("/ai")).to.eql(["Bearer client's", "p"]);
      expect(await seen("/keyed")).to.eql(["Bearer gateway's", undefined]);
    });

    it("gives Lambda no parameter, and reaches a gRPC backend as gRPC", async () => {
      await move("/open", "/lambda", { headers: { "x-amz-log-type": "Tail" } });
      expect(web.requests.at(-1).url).to.contain("/invocations");
      expect(web.requests.at(-1).headers).to.not.have.property("x-amz-log-type");
      await move("/open", "/grpc", { body: "", headers: { "content-type": "application/grpc-web" } });
      expect(grpc.requests.at(-1).headers["content-type"]).to.equal("application/grpc");
    });

    it("is refused if a filter that is not idle has run for another route, or has not run for its own", async () => {
      for (const reply of [await gateway.send({ path: "/vault" }), await move("/safe", "/vault")])
        expect(reply.json().headers["x-vault"]).to.equal("key");
      expect([(await move("/open", "/vault")).status, (await move("/vault", "/open")).status]).to.eql([403, 403]);
    });

    it("is refused if it has passed its final route's guards by, and served if it has met them", async () => {
      const late = async (path, to) => (await gateway.send({ path, headers: { "x-late-to": to } })).status;
      expect([await late("/open", "/tagged"), await late("/tagged", "/limited")]).to.eql([403, 403]);
      expect([await late("/tagged", "/twin"), await late("/tagged", "/open")]).to.eql([200, 200]);
    });
  });
}
