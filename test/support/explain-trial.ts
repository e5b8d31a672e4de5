// Sends random requests through real Envoy, and fails unless `explain` has said what happens to each.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect } from "chai";
import { createExplainer } from "../../lib/explain/explain.js";
import { aiBackend, llmPolicy, member, PASSTHROUGH } from "./ai-backends.js";
import { createAuthority, tlsSecret } from "./certificates.js";
import { startGateway } from "./gateway.js";
import { issuer } from "./guards.js";
import { freePort, listen, send } from "./http.js";
import { metricsPage } from "./model-server.js";
import { backendRef, referenceGrant, route, rule, service, staticBackend } from "./objects.js";
import { llmService, podsOf, serverPool } from "./pools.js";
import { randomRouting } from "./random-routing.js";

/** The lightest share has a seventh of the weight, so the chance that this many requests all miss it is 1 in 10^20. */
const MAX_REPEATS = 300;

/** Backends whose servers note each request in `arrivals`. An AI member answers 404, so that the next is tried too. */
async function startBackends(arrivals) {
  const servers = [];
  async function start(backend, status = 200) {
    const server = createServer(async (request, response) => {
      if (request.url === "/metrics") return response.end(metricsPage({}));
      const body = await json(request).catch(() => undefined);
      const model = /^\/v1beta\/models\/(.*):/.exec(request.url)?.[1] ?? body?.model;
      arrivals.push({ backend, host: request.headers.host, path: request.url.split("?")[0], model });
      response.writeHead(status).end("{}");
    });
    server.keepAliveTimeout = 0;
    return servers[servers.push(await listen(server)) - 1];
  }
  const aiMember = async (backend, kind, fields) =>
    member({ kind, token: "t", ...(await start(backend, 404)) }, fields);
  const statics = await Promise.all(
    ["one", "two", "three"].map(async (name) => staticBackend(name, await start(name))),
  );
  const [web, ...slices] = service("web", [await start("web")]);
  const failover = aiBackend("failover", [
    [await aiMember("failover", "anthropic", { model: "claude" })],
    [await aiMember("failover", "openai")],
    [await aiMember("failover", "gemini")],
  ]);
  const ownKey = aiBackend("own-key", await aiMember("own-key", "openai", { authToken: PASSTHROUGH }));
  const pod = await start("pool");
  const pool = serverPool("pool", pod.port);
  const models = [{ name: "m1" }, { name: "m2", targetModels: [{ name: "m2-tuned", weight: 1 }] }];
  const others = [
    ...slices,
    llmPolicy(failover, { failover: { statusCodes: [404] } }),
    llmPolicy(pool, { formats: ["OpenAIChat"] }),
    llmService("models", [{ name: "pool" }], models),
    ...podsOf(pool, [{ name: "pod", ...pod }]),
  ];
  return { servers, backends: [...statics, web], llmBackends: [failover, ownKey, pool], others };
}

/** `seen` counts the outcomes, so that a test can tell that the requests did not all end alike. */
export async function startExplainTrial({ tlsHostnames = ["*.test", "a.test"], options = {}, extra = [] } = {}) {
  const arrivals = [];
  const { servers, backends, llmBackends, others } = await startBackends(arrivals);
  const [port, tlsPort] = [await freePort(), await freePort()];
  const rig = { port, tlsPort, tlsHostnames, backends, llmBackends, issuer: issuer("idp") };
  const fromTeam = { group: "gateway.networking.k8s.io", kind: "HTTPRoute", namespace: "team" };
  const fixed = [
    ...[...backends, ...llmBackends, ...others, ...extra],
    tlsSecret("certificate", createAuthority().issue("a.test")),
    referenceGrant("backends", fromTeam, { group: "gateway.kgateway.dev", kind: "Backend" }),
  ];
  // A Service has a cluster only while a route uses it.
  const keeper = route("keeper", [rule("/", backendRef(backends.at(-1), { port: 80 }))]);
  const gateway = await startGateway([...fixed, keeper, ...randomRouting(0, rig).objects], { translate: options });
  const seen = {};

  async function observe({ url, method, headers, body }) {
    const [, scheme, host, servername, port, path] = /^(\w+):\/\/(([^:]+):(\d+))(.*)$/.exec(url);
    const all = { host, ...headers, ...(body && { "content-length": Buffer.byteLength(body) }) };
    const tls = scheme === "https" && { tls: true, servername, rejectUnauthorized: false };
    const reply = await send({ port, path, method, headers: all, body, ...tls }).catch((error) => {
      if (!tls || error.code !== "ECONNRESET") throw error;
    });
    return { reply, arrived: arrivals.splice(0) };
  }

  async function check(explain, request) {
    const explanation = await explain(request);
    // An API key may stand where a JWT is looked for. The explanation then rests on a false assumption.
    const hasFalseToken = !JSON.stringify(request).includes("eyJ");
    if (hasFalseToken && explanation.assumptions.includes("the request's JWT is valid"))
      return void expect((await observe(request)).reply.status).to.equal(401);
    const live = explanation.shares.filter(({ weight }) => weight > 0);
    const unseen = new Set(live.map(({ name, status }) => status ?? name));
    // A share without weight would show only in some of the requests.
    const least = live.length < explanation.shares.length ? 10 : 1;
    let repeats = 0;
    try {
      do {
        const outcome = compare(explanation, await observe(request), request);
        if (repeats === 0) seen[outcome] = (seen[outcome] ?? 0) + 1;
        unseen.delete(outcome);
      } while (++repeats < (unseen.size > 0 ? MAX_REPEATS : least));
      expect([...unseen], "the shares that Envoy never chose").to.eql([]);
    } catch (error) {
      error.message += `\nrequest: ${JSON.stringify(request)}\nexplanation: ${JSON.stringify(explanation)}`;
      throw error;
    }
  }

  return {
    seen,
    async run(seed, requestCount) {
      const { objects, nextRequest } = randomRouting(seed, rig);
      await gateway.update([...fixed, keeper, ...objects]);
      const explain = createExplainer([...fixed, ...objects], options);
      for (let index = 0; index < requestCount; index++) {
        await check(explain, nextRequest()).catch((error) => {
          throw Object.assign(error, { message: `seed ${seed}, request ${index}: ${error.message}` });
        });
      }
    },
    stop: () => Promise.all([gateway.stop(), ...servers.map((server) => server.close())]),
  };
}

/** Returns the backend that the request has reached, or else the status that it got. */
function compare(explanation, { reply, arrived }, request) {
  const { route, backends, shares, status, location, body, listener } = explanation;
  if (!reply) {
    expect({ listener, status, backends }).to.eql({ listener: undefined, status: undefined, backends: [] });
    return "no connection";
  }
  const rule = reply.headers["x-rule"];
  if (rule || arrived.length > 0) expect(route && `${route.namespace}/${route.name}/${route.rule}`).to.equal(rule);
  if (arrived.length > 0) return compareArrivals(explanation, arrived);
  const statuses = status ? [status] : shares.flatMap((share) => (share.weight > 0 && share.status) || []);
  expect(statuses, `Envoy answered by itself: ${reply.text}`).to.include(reply.status);
  expect(location).to.equal(reply.headers.location?.split("?")[0]);
  if (body && request.method !== "HEAD") expect(body).to.equal(reply.text);
  return reply.status;
}

function compareArrivals({ status, backends, shares, request, rewrite }, arrived) {
  const [{ backend, host, path, model }] = arrived;
  expect(status, `Envoy reached ${backend}`).to.equal(undefined);
  expect(backends.map(({ name }) => name)).to.include(backend);
  const { attempts, targetModels, convertedTo } = shares.find(({ name }) => name === backend);
  if (!attempts) {
    const sent = { ...request, ...rewrite };
    expect(sent.host).to.equal(host);
    expect(convertedTo ? sent.path.replace(/messages$/, "chat/completions") : sent.path).to.equal(path);
    if (backend === "pool" && model) expect(targetModels.map(({ name }) => name)).to.include(model);
    return backend;
  }
  const tried = attempts.filter(({ skipped }) => !skipped);
  const refused = tried.findIndex(({ status }) => status);
  const sent = refused < 0 ? tried : tried.slice(0, refused);
  expect(sent.map(({ host, path }) => host + path)).to.eql(arrived.map(({ host, path }) => host + path));
  for (const [index, { model }] of arrived.entries()) if (model) expect(sent[index].model).to.equal(model);
  return backend;
}
