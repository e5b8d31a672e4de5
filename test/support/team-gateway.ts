import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toYaml } from "../bench/workload.js";
import { aiBackend, member } from "./ai-backends.js";
import { budgetPolicy } from "./budgets.js";
import { startCollector } from "./collector.js";
import { startServe } from "./command.js";
import { freePort, send } from "./http.js";
import { trafficPolicy } from "./kgateway-policies.js";
import { metricsPage } from "./model-server.js";
import { backendRef, gateway, route, secret } from "./objects.js";
import { llmPolicy, podsOf, v1Pool } from "./pools.js";
import { startProvider } from "./provider.js";
import { temporaryFolder } from "./temporary-folder.js";

export const keyOf = (team) => `secret-key-of-${team}`;

/**
 * `serve --envoy` with all that teams need at once: API keys and a budget for each team on the Gateway, routing by model,
 * the request log, traces and metrics. The model `llama` is a pool with a queue, a format and a fallback that speaks
 * Anthropic's format, and `claude` is that fallback itself.
 *
 * - While `pod.isFull` is set, the Pod reports a queue of its own.
 * - `apply(change)` rewrites the manifests with what `change` makes of the objects.
 */
export async function startTeamGateway({ teams, tokens, queue, flags = [] }) {
  const [pod, hosted, collector] = await Promise.all([
    startProvider({ name: "pod" }),
    startProvider({ kind: "anthropic", name: "hosted", token: "secret-key-of-provider" }),
    startCollector(),
  ]);
  pod.intercept = (request, response) => {
    if (request.url !== "/metrics") return pod.onRequest?.(request, response);
    pod.requests.pop();
    return response.end(metricsPage(pod.isFull ? { running: 1, waiting: 1 } : {}));
  };
  const [port, adminPort] = [await freePort(), await freePort()];
  const [edge, pool, fallback] = [
    gateway("gateway", [{ port }]),
    v1Pool("llama", [pod.port]),
    aiBackend("claude", member(hosted)),
  ];
  const modelRule = (target) => ({
    matches: [{ path: { value: "/v1" }, headers: [{ name: "X-Gateway-Model-Name", value: target.metadata.name }] }],
    backendRefs: [backendRef(target)],
  });
  const apiKeyAuth = {
    secretRef: { name: "keys" },
    keySources: [{ header: "Authorization" }, { header: "x-api-key" }],
  };
  const objects = [
    ...[edge, pool, ...podsOf(pool, [pod]), fallback],
    route("models", [pool, fallback].map(modelRule)),
    secret("keys", Object.fromEntries(teams.map((team) => [team, keyOf(team)]))),
    trafficPolicy("keys", [edge], { apiKeyAuth }),
    budgetPolicy("teams", [edge], { tokens }),
    llmPolicy(pool, { formats: ["OpenAIChat"], queue, failover: { fallbackRef: { name: "claude" } } }),
  ];
  const folder = temporaryFolder();
  function apply(change) {
    writeFileSync(join(folder, "next"), toYaml(change(structuredClone(objects))));
    renameSync(join(folder, "next"), join(folder, "objects.yaml"));
  }
  apply((all) => all);
  const serve = await startServe([
    ...[folder, "--request-log", "--admin-address", `127.0.0.1:${adminPort}`],
    ...["--otlp-endpoint", `http://127.0.0.1:${collector.port}`, ...flags],
  ]);
  return {
    ...{ pod, hosted, collector, serve, port, apply },
    lines: () => (serve.stderr.match(/^.*"LLM request".*\n/gm) ?? []).map((line) => JSON.parse(line)),
    metrics: async () => (await send({ port: adminPort, path: "/metrics" })).text,
    stop: () => serve.stop().then(() => Promise.all([pod, hosted, collector].map((server) => server.close()))),
  };
}
