import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { aiBackend, member } from "../support/ai-backends.js";
import { eventually } from "../support/eventually.js";
import { freePort, listen, send } from "../support/http.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { startModelServer } from "../support/model-server.js";
import { alertRules, labelsShownBy, panelQueries, podMonitors, ruleFile } from "../support/monitoring.js";
import { gateway, routeTo, secret } from "../support/objects.js";
import { llmPolicy, podsOf, v1Pool } from "../support/pools.js";
import { failWith, startProvider } from "../support/provider.js";
import { serveObjects } from "../support/serve-objects.js";
import { temporaryFolder } from "../support/temporary-folder.js";
import { needValkey, startValkey } from "../support/valkey.js";
import { prometheusBinary } from "./install.js";
import { startPrometheus } from "./prometheus.js";

/** More than the 5 seconds that the alerts on waiting allow. */
const TOO_LONG_MS = 5500;
const PATIENCE = { timeoutMs: 90_000 };

function manifests({ sound, shaky, slow, spillingPod, queueingPod }, port) {
  const [spilling, queueing] = [v1Pool("spilling", [spillingPod.port]), v1Pool("queueing", [queueingPod.port])];
  const targets = [
    ...[aiBackend("sound", member(sound)), aiBackend("shaky", member(shaky)), aiBackend("slow", member(slow))],
    ...[aiBackend("tiers", [[member(shaky)], [member(sound)]]), spilling, queueing],
  ];
  const routes = targets.map((each) => routeTo(each));
  return [
    ...[gateway("gateway", [{ port }]), ...targets, ...routes],
    ...[...podsOf(spilling, [spillingPod]), ...podsOf(queueing, [queueingPod])],
    secret("keys", { red: "red-key", blue: "blue-key" }),
    trafficPolicy("teams", routes, { apiKeyAuth: { secretRef: { name: "keys" } } }),
    llmPolicy(routes[0], { tokenBudgets: [{ tokens: 10_000, window: "1h", per: "Consumer" }] }),
    llmPolicy(spilling, { failover: { fallbackRef: { name: "sound" } } }),
    llmPolicy(queueing, { queue: { maxWait: `${TOO_LONG_MS}ms`, maxRequests: 100 } }),
  ];
}

/** Stands for the listener in the Deployment that passes `/metrics` on to Envoy's admin socket. */
function relayEnvoyMetrics(socketPath) {
  const relay = async ({ url }, response) => {
    const { headers, bytes } = await send({ socketPath, path: url.replace("/metrics", "/stats/prometheus") });
    response.writeHead(200, { "content-type": headers["content-type"] }).end(bytes);
  };
  return listen(createServer((request, response) => relay(request, response).catch(() => response.destroy())));
}

describe("the dashboard and the alerts, in a Prometheus that scrapes serve", function () {
  this.timeout(180_000);
  const servers = {};
  let port, valkey, serve, prometheus;

  before(async function () {
    needValkey(this);
    const binary = prometheusBinary();
    for (const name of ["sound", "shaky", "slow"]) servers[name] = await startProvider({ name, token: name });
    for (const name of ["spillingPod", "queueingPod"]) servers[name] = await startModelServer();
    valkey = await startValkey();
    port = await freePort();
    const [sockets, adminPort] = [temporaryFolder(), await freePort()];
    serve = await serveObjects(manifests(servers, port), [
      ...["--count-tokens", `--budget-store=${valkey.url}`],
      ...[`--socket-dir=${sockets}`, `--admin-address=127.0.0.1:${adminPort}`],
    ]);
    servers.relay = await relayEnvoyMetrics(join(sockets, "admin.sock"));
    const ports = { "serve-metrics": adminPort, "envoy-metrics": servers.relay.port };
    const jobs = podMonitors[0].spec.podMetricsEndpoints.map(({ port: name, params }) => ({
      job_name: name,
      params,
      static_configs: [{ targets: [`127.0.0.1:${ports[name]}`] }],
    }));
    prometheus = await startPrometheus({ binary, jobs, ruleFile });
  });

  after(async () => {
    await Promise.all([prometheus?.stop(), serve?.stop()]);
    await Promise.all([valkey?.stop(), ...Object.values(servers).map((server) => server.close())]);
  });

  async function ask(route, team = "blue") {
    const body = { model: "chat", stream: true, messages: [{ role: "user", content: "Hi" }] };
    return (await send({ port, path: `/${route}/v1/chat/completions`, body, headers: { "api-key": `${team}-key` } }))
      .status;
  }

  /** One request on each route, and then time for a scrape. */
  async function round() {
    const routes = ["sound", "shaky", "slow", "tiers", "spilling", "queueing"];
    const statuses = await Promise.all([...routes.map((route) => ask(route)), ask("sound", "red")]);
    await sleep(1000);
    return statuses;
  }

  const run = (expr) => prometheus.query(expr.replace(/\$__(?:rate_interval|range)/g, "5m"));
  const panel = (title) => run(panelQueries.find((query) => query.title === title).expr);

  /** An alert is pending from when its condition holds, so no test need wait out its `for`. */
  const active = async () => (await prometheus.alerts()).map(({ labels }) => labels.alertname);

  it("loads the rules, and raises no alert while all is well", async () => {
    await eventually(async () => {
      expect(await round()).to.deep.equal(Array(7).fill(200));
      expect((await panel("Tokens by consumer")).filter(({ value }) => value > 0)).to.have.length(2);
    }, PATIENCE);
    await round();
    const rules = await prometheus.rules();
    expect(rules.map(({ name, health }) => [name, health])).to.eql(alertRules.map(({ alert }) => [alert, "ok"]));
    expect(await active()).to.deep.equal([]);
  });

  it("raises each alert for the object that is in trouble, and for no other", async () => {
    const usage = { prompt_tokens: 20_000, completion_tokens: 1 };
    servers.sound.intercept = (_request, response) =>
      response.setHeader("content-type", "application/json").end(JSON.stringify({ model: "chat", usage }));
    await ask("sound", "red");
    servers.sound.intercept = undefined;
    servers.shaky.intercept = failWith(503);
    servers.slow.intercept = () => sleep(TOO_LONG_MS);
    servers.spillingPod.onRequest = (_request, response) => response.writeHead(503).end();
    servers.queueingPod.load = { running: 4, waiting: 20, kvCacheUsage: 1 };
    await eventually(async () => {
      await round();
      expect(new Set(await active()).size).to.equal(alertRules.length - 1);
    }, PATIENCE);
    await valkey.stop();
    await eventually(async () => (await ask("sound")) && (await active()).includes("LLMBudgetStoreDown"));

    const alerts = await prometheus.alerts();
    expect(
      alerts.map(({ labels: { alertname, severity, job, instance, ...object } }) => [alertname, object]),
    ).to.have.deep.members([
      ["LLMBudgetStoreDown", {}],
      ["LLMBudgetSpent", { policy: "default/sound-llm" }],
      ["LLMRequestsFailing", { backend: "backend_default_shaky_0" }],
      ["LLMFailingOver", { backend: "default/tiers" }],
      ["LLMPoolSpilling", { pool: "inferencepool_default_spilling_0" }],
      ["LLMQueueSlow", { pool: "inferencepool_default_queueing_0" }],
      ["LLMFirstTokenSlow", { backend: "backend_default_slow_0" }],
    ]);
    for (const { annotations } of alerts) expect(annotations.summary).to.not.match(/<|^ | {2}| \./);
  });

  it("has a value above 0 for every query, with the labels that its legend shows", async () => {
    const waiting = ask("queueing");
    for (const { title, alert, expr, legendFormat } of [...panelQueries, ...alertRules]) {
      await eventually(async () => {
        // An alert's expression gives only the series that are in trouble, and the store's is 0 then.
        const found = (await run(expr)).filter(({ value }) => alert || value > 0);
        expect(found, `${title ?? alert}: ${expr}`).to.not.be.empty;
        for (const label of labelsShownBy(legendFormat)) expect(found[0].labels, title).to.have.property(label);
      });
    }
    await waiting;
  });

  it("says who spent what, and which pool paid a provider", async () => {
    const [most] = (await panel("Who spent what")).sort((a, b) => b.value - a.value);
    expect(most.labels).to.deep.equal({ consumer: "red", backend: "backend_default_sound_0", model: "chat" });
    expect(most.value).to.be.within(20_000, 24_000);
    const paying = (await panel("Tokens by provider")).map(({ labels }) => labels.backend);
    expect(paying.filter((backend) => !backend.startsWith("backend_"))).to.deep.equal([
      "inferencepool_default_spilling_0",
    ]);
  });
});
