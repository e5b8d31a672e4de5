import { gzipSync } from "node:zlib";
import { expect } from "chai";
import { aiBackend, member } from "../support/ai-backends.js";
import { startEchoServer } from "../support/echo-server.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { describeWithAddresses } from "../support/loopback.js";
import { startModelServers } from "../support/model-server.js";
import { backend, routeTo, secret } from "../support/objects.js";
import { namesPicker, podsOf, v1Pool } from "../support/pools.js";
import { failWith, startProvider } from "../support/provider.js";

describeWithAddresses("a TrafficPolicy before backends that have rules of their own, through Envoy", () => {
  const CHAT = { model: "client-model", messages: [{ role: "user", content: "Hi" }] };
  const retry = { retryOn: ["5xx"], attempts: 3, backoffBaseInterval: "1ms" };
  /** It goes on picking a Pod that has died, however soon a scrape finds that out. */
  function firstComes() {
    let most = [];
    return {
      schedule(_, endpoints, count) {
        if (endpoints.length >= most.length) most = [...endpoints];
        return most.slice(0, count);
      },
    };
  }
  let gateway;
  let first;
  let second;
  let azure;
  let allowed;
  let refused;
  let pods;

  before(async () => {
    first = await startProvider({ name: "first", token: "first-key" });
    second = await startProvider({ name: "second", token: "second-key" });
    azure = await startProvider({ kind: "azureopenai", token: "azure-key" });
    allowed = await startEchoServer();
    refused = await startEchoServer({ host: "127.0.0.2" });
    pods = await startModelServers(2);
    const translate = { allowCidrs: ["127.0.0.1/32"], dnsLookupFamily: "V4_ONLY" };
    gateway = await startGateway([], { translate, processor: { scheduler: firstComes } });
  });
  after(() =>
    Promise.all([gateway?.stop(), ...[first, second, azure, allowed, refused, ...pods].map((one) => one.close())]),
  );
  afterEach(() => {
    for (const provider of [first, second, azure]) Object.assign(provider, { requests: [], intercept: undefined });
  });

  async function serve(target, spec, ...more) {
    const own = routeTo(target);
    await gateway.update([target, own, trafficPolicy("policy", [own], spec), ...more]);
    expect(gateway.translation.diagnostics.filter(({ severity }) => severity === "error")).to.eql([]);
  }
  const chat = (name, more = {}) => gateway.send({ path: `/${name}/v1/chat/completions`, body: CHAT, ...more });
  const keysSeenBy = ({ requests }) => requests.map(({ headers }) => headers.authorization);

  it("leaves a multipool's failover as it is, with each key for its own member", async () => {
    first.intercept = failWith(503);
    for (const [index, own] of [retry, { retryOn: ["reset"], attempts: 0 }].entries()) {
      await serve(aiBackend(`multi${index}`, [[member(first)], [member(second)]]), {
        retry: own,
        autoHostRewrite: true,
      });
      expect((await chat(`multi${index}`)).text).to.include("Hello from second");
    }
    expect(keysSeenBy(first)).to.eql(["Bearer first-key", "Bearer first-key"]);
    expect(keysSeenBy(second)).to.eql(["Bearer second-key", "Bearer second-key"]);
  });

  it("moves on to a multipool's next member after `perTryTimeout`", async () => {
    first.intercept = () => true;
    await serve(aiBackend("silent", [[member(first)], [member(second)]]), { retry: { ...retry, perTryTimeout: "1s" } });
    expect((await chat("silent")).text).to.include("Hello from second");
  });

  it("repeats a request to a hosted provider just as it was", async () => {
    // With its own endpoint as the host, the member does not count as self-hosted.
    await serve(aiBackend("hosted", member(azure, { endpoint: azure.host })), { retry });
    azure.intercept = (request, response) => azure.requests.length < 3 && failWith(503)(request, response);
    const headers = { authorization: "Bearer client-key", "openai-organization": "client" };
    expect((await chat("hosted", { headers })).status).to.equal(200);
    const sent = azure.requests.map(({ url, headers, body }) => ({ url, headers, body }));
    expect(sent).to.eql([sent[0], sent[0], sent[0]]);
    expect(sent[0].headers).to.include({ "api-key": "azure-key" }).and.not.have.any.keys(Object.keys(headers));
  });

  it("does not repeat a request that a self-hosted server has read", async () => {
    first.intercept = failWith(503);
    await serve(aiBackend("own", member(first)), { retry });
    expect([(await chat("own")).status, first.requests.length]).to.eql([503, 1]);
  });

  it("spends a key only on the calls that the Backend allows, whatever the path becomes", async () => {
    const urlRewrite = { pathRegex: { pattern: "^/ai/to/(.*)", substitution: "http://127.0.0.2/v1/\\1" } };
    await serve(aiBackend("ai", member(first)), { urlRewrite, autoHostRewrite: true });
    const post = (path) => gateway.send({ path, body: CHAT, headers: { host: `${refused.host}:${refused.port}` } });
    expect((await post("/ai/to/files")).status).to.equal(404);
    await post("/ai/to/support");
    await post("/ai/to/embeddings");
    // A path that the Backend does not list means a chat.
    expect(first.requests.map(({ url }) => url)).to.eql(["/v1/chat/completions", "/v1/embeddings"]);
    expect(first.requests[0].headers.host).to.match(/^127\.0\.0\.1\b/);
    expect(refused.requests).to.be.empty;
  });

  it("gives a provider the policy's headers and a decompressed body", async () => {
    const set = [{ name: "openai-organization", secretRef: { name: "account" } }];
    const spec = {
      headerModifiers: { request: { set } },
      compression: { requestDecompression: {} },
      buffer: { maxRequestSize: "1Mi" },
    };
    const ai = aiBackend("ai", member(first, { model: "own-model" }));
    await serve(ai, spec, secret("account", { "openai-organization": "ours" }));
    const headers = { "content-type": "application/json", "content-encoding": "gzip", "openai-organization": "theirs" };
    expect((await chat("ai", { headers, body: gzipSync(JSON.stringify(CHAT)) })).status).to.equal(200);
    expect(first.requests[0].headers["openai-organization"]).to.equal("ours");
    expect(JSON.parse(first.requests[0].body)).to.eql({ ...CHAT, model: "own-model" });
  });

  it("keeps the forward proxy from the addresses that it refuses", async () => {
    const proxy = backend("proxy", { type: "DynamicForwardProxy", dynamicForwardProxy: {} });
    const urlRewrite = { pathRegex: { pattern: "^/proxy", substitution: `http://${refused.host}:${refused.port}/` } };
    await serve(proxy, { autoHostRewrite: true, urlRewrite, retry });
    const via = ({ host, port }) => gateway.send({ path: "/proxy", headers: { host: `${host}:${port}` } });
    expect([(await via(allowed)).status, (await via(refused)).status]).to.eql([200, 503]);
    expect([allowed.requests.length, refused.requests.length]).to.eql([1, 0]);
  });

  it("leaves a pool's failover as it is", async () => {
    const pool = v1Pool("pool", [pods[0].port], namesPicker("picker"));
    await serve(pool, { retry: { retryOn: ["retriable-4xx"], attempts: 0 } }, ...podsOf(pool, pods));
    const servedBy = async () => (await chat("pool")).headers["x-served-by"];
    await eventually(async () => (await servedBy()) === "pod-0");
    await pods[0].close();
    expect(await servedBy()).to.equal("pod-1");
    expect(await gateway.envoy.stat("inferencepool.*upstream_rq_retry$")).to.equal(1);
  });
});
