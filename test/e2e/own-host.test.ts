// A host that has its own listener and its own Connect server, and a plugin of its own. It uses public exports only.
import { createServer } from "node:http2";
import { create, toJson } from "@bufbuild/protobuf";
import { anyPack } from "@bufbuild/protobuf/wkt";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { expect } from "chai";
import { applyBackends, orderFilters, translateBackend } from "envoy-backends";
import * as envoy from "envoy-backends/envoy";
import { createProcessor, PROCESSOR_HTTP2_OPTIONS } from "envoy-backends/ext-proc";
import { Registry } from "prom-client";
import { aiBackend, member, secretRef, tokenSecret } from "../support/ai-backends.js";
import { startEchoServer } from "../support/echo-server.js";
import { startEnvoy } from "../support/envoy.js";
import { eventually } from "../support/eventually.js";
import { freePort, listen, send } from "../support/http.js";
import { startModelServer } from "../support/model-server.js";
import { backend, object } from "../support/objects.js";
import { metricValue } from "../support/picker-client.js";
import { llmService, podsOf, serverPool } from "../support/pools.js";
import { startProvider } from "../support/provider.js";

const pack = (schema, init) => anyPack(schema, create(schema, init));
const typed = (schema, init) => ({ case: "typedConfig", value: pack(schema, init) });
const socket = (port) => ({
  address: {
    case: "socketAddress",
    value: { address: "127.0.0.1", portSpecifier: { case: "portValue", value: port } },
  },
});

/** A Sidecar is a port on loopback. Its requests get a header, from a listener filter. */
const sidecarPlugin = {
  group: "example.com",
  kind: "Sidecar",
  resolve({ metadata, spec }, context) {
    if (!spec?.port) return context.error("MissingPort", "spec.port", "add the port");
    return { name: `sidecar_${metadata.name}`, port: spec.port };
  },
  emit({ name, port }) {
    const lbEndpoints = [{ hostIdentifier: { case: "endpoint", value: { address: socket(port) } } }];
    return {
      clusters: [
        create(envoy.ClusterSchema, { name, loadAssignment: { clusterName: name, endpoints: [{ lbEndpoints }] } }),
      ],
    };
  },
  route({ name }, options) {
    const requestMutations = [{ action: { case: "append", value: { header: { key: "x-sidecar", value: name } } } }];
    return {
      cluster: name,
      filterConfig: {
        ...envoy.tokenFilterConfig(name, options),
        sidecar: pack(envoy.HeaderMutationPerRouteSchema, { mutations: { requestMutations } }),
      },
    };
  },
  filters: (options) => [
    ...envoy.tokenFilters(options),
    {
      stage: "Accepted",
      filter: create(envoy.HttpFilterSchema, { name: "sidecar", configType: typed(envoy.HeaderMutationSchema) }),
    },
  ],
};

function bootstrapFor(port, byPrefix) {
  const results = Object.values(byPrefix);
  const routes = Object.entries(byPrefix).map(([value, { target }]) =>
    applyBackends(create(envoy.RouteSchema, { match: { pathSpecifier: { case: "prefix", value } } }), [{ target }]),
  );
  const manager = typed(envoy.HttpConnectionManagerSchema, {
    statPrefix: "host",
    routeSpecifier: { case: "routeConfig", value: { virtualHosts: [{ name: "all", domains: ["*"], routes }] } },
    httpFilters: [
      ...orderFilters(results.flatMap(({ filters }) => filters)),
      { name: "router", configType: typed(envoy.RouterSchema) },
    ],
  });
  const clusters = new Map(results.flatMap(({ clusters }) => clusters).map((cluster) => [cluster.name, cluster]));
  const listeners = [{ address: socket(port), filterChains: [{ filters: [{ name: "http", configType: manager }] }] }];
  const bootstrap = create(envoy.BootstrapSchema, { staticResources: { listeners, clusters: [...clusters.values()] } });
  return toJson(envoy.BootstrapSchema, bootstrap, { registry: envoy.registry });
}

describe("a host with its own listener", () => {
  const chat = (model) => ({ model, messages: [{ role: "user", content: "Hello" }] });
  const registry = new Registry();
  let port;
  let provider;
  let pod;
  let sidecar;
  let processor;
  let server;
  let proxy;

  before(async () => {
    port = await freePort();
    [provider, pod, sidecar] = await Promise.all([
      startProvider({ token: "sk-host" }),
      startModelServer(),
      startEchoServer(),
    ]);
    processor = createProcessor({ serveTokens: true, registry });
    server = await listen(
      createServer(PROCESSOR_HTTP2_OPTIONS, connectNodeAdapter({ routes: (router) => processor.routes(router) })),
    );

    const options = {
      processorAddress: `127.0.0.1:${server.port}`,
      hostPickers: "unnamed",
      countTokens: true,
      plugins: [sidecarPlugin],
    };
    const pool = serverPool("llama", pod.port);
    const models = llmService(
      "models",
      [{ name: "llama" }],
      [{ name: "bot", targetModels: [{ name: "lora", weight: 1 }] }],
    );
    const ai = aiBackend("ai", member(provider, { authToken: secretRef("key") }));
    const results = {
      "/ai": translateBackend(ai, [tokenSecret("key", "sk-host")], options),
      "/v1": translateBackend(pool, [models, ...podsOf(pool, [pod])], options),
      "/sidecar": translateBackend(
        object("example.com/v1", "Sidecar", "cache", { spec: { port: sidecar.port } }),
        [],
        options,
      ),
      "/refused": translateBackend(backend("empty"), [], options),
    };
    processor.update({ providers: results["/ai"].processor.providers, pools: results["/v1"].processor.pools });
    proxy = await startEnvoy(bootstrapFor(port, results));
  });
  after(async () => {
    await proxy?.stop();
    processor?.close();
    await Promise.all([provider, pod, sidecar, server].map((one) => one?.close()));
  });

  it("reaches an AI Backend with the gateway's key", async () => {
    expect((await send({ port, path: "/ai/chat/completions", body: chat("gpt") })).status).to.equal(200);
    expect(provider.requests[0].headers.authorization).to.equal("Bearer sk-host");
  });

  it("reaches a pool through the picker", async () => {
    expect((await send({ port, path: "/v1/chat/completions", body: chat("bot") })).status).to.equal(200);
    expect(JSON.parse(pod.requests[0].body).model).to.equal("lora");
  });

  it("reaches a plugin's kind, whose filter runs on its own route alone", async () => {
    expect((await send({ port, path: "/sidecar" })).json().headers["x-sidecar"]).to.equal("sidecar_cache");
    await send({ port, path: "/ai/chat/completions", body: chat("gpt") });
    expect(provider.requests.at(-1).headers).to.not.have.property("x-sidecar");
  });

  it("counts the tokens of an AI Backend and a pool", async () => {
    registry.resetMetrics();
    for (const path of ["/ai/chat/completions", "/v1/chat/completions"]) await send({ port, path, body: chat("bot") });
    const counted = (backend) => metricValue(registry, "tokens_total", { backend, type: "input" });
    await eventually(async () => (await counted("backend_default_ai_0")) === 7);
    expect(await metricValue(registry, "tokens_total", { type: "input" })).to.equal(14);
  });

  it("passes a counted body on as it is, if that is larger than Envoy buffers for the route", async () => {
    const body = JSON.stringify({ ...chat("m"), padding: "x".repeat(4_000_000) });
    for (const headers of [{}, { "transfer-encoding": "chunked" }]) {
      const reply = await send({ port, path: "/sidecar/v1/chat/completions", body, headers });
      expect([reply.status, reply.json().body === body]).to.eql([200, true]);
    }
  });

  it("puts a plugin's cluster behind the address guard, where authors are not trusted", async () => {
    const cache = object("example.com/v1", "Sidecar", "cache", { spec: { port: sidecar.port } });
    const untrusted = { plugins: [sidecarPlugin], untrustedBackends: true };
    const results = {
      "/guarded": translateBackend(cache, [], untrusted),
      "/allowed": translateBackend({ ...cache, metadata: { name: "other" } }, [], {
        ...untrusted,
        allowCidrs: ["127.0.0.1/32"],
      }),
    };
    const port = await freePort();
    const guarded = await startEnvoy(bootstrapFor(port, results));
    const answers = await Promise.all(Object.keys(results).map((path) => send({ port, path }))).finally(guarded.stop);
    expect(answers.map(({ status }) => status)).to.eql([403, 200]);
  });

  it("answers 500 for a refused Backend", async () => {
    expect((await send({ port, path: "/refused" })).status).to.equal(500);
  });
});
