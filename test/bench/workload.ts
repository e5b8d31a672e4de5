import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { llmPolicy } from "../support/ai-backends.js";
import { backendConfigPolicy, trafficPolicy } from "../support/kgateway-policies.js";
import { modelRoute, pathRoute } from "../support/model-routes.js";
import { backend, backendRef, gateway, route, routeTo, secret, staticBackend } from "../support/objects.js";
import { temporaryFolder } from "../support/temporary-folder.js";

const SERVER = { host: "192.0.2.1", port: 80 };

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** An app is ten Backends or ten routes. */
const labelsOf = (index) => ({ app: `app-${Math.floor(index / 10)}` });

function selecting(target) {
  const { group, kind } = backendRef(target);
  return { targetSelectors: [{ group, kind, matchLabels: target.metadata.labels }] };
}

function specOf(index) {
  const host = `service-${index}.example.com`;
  const authToken = { kind: "SecretRef", secretRef: { name: "keys" } };
  const openai = { provider: { openai: { authToken, model: "gpt-4o" } } };
  const anthropic = { provider: { anthropic: { authToken, model: "claude-sonnet-4-5" } } };
  const hosts = [443, 443].map((port, replica) => ({ host: `${replica}.${host}`, port }));
  return [
    { type: "Static", static: { hosts } },
    { type: "AWS", aws: { accountId: "123456789012", region: "eu-west-1", lambda: { functionName: `f-${index}` } } },
    { type: "AI", ai: { llm: openai } },
    { type: "AI", ai: { multipool: { priorities: [{ pool: [openai] }, { pool: [anthropic] }] } } },
    { type: "DynamicForwardProxy", dynamicForwardProxy: { enableTls: true } },
  ][index % 5];
}

/** A Secret, and Backends of every type in turn. Two in five use the Secret. */
export function mixedBackends(count) {
  const backends = Array.from({ length: count }, (_, index) =>
    backend(`backend-${index}`, specOf(index), { labels: labelsOf(index) }),
  );
  return [secret("keys", { Authorization: "key" }), ...backends];
}

export function toYaml(objects) {
  return objects.map((object) => dump(object, { noRefs: true })).join("---\n");
}

/** The path of a temporary YAML file that holds the objects. */
export function fileOf(objects) {
  const file = join(temporaryFolder(), "objects.yaml");
  writeFileSync(file, toYaml(objects));
  return file;
}

/** Mixed Backends, each with a route that has a hostname of its own, on one Gateway. */
export function routedBackends(count) {
  const [keys, ...backends] = mixedBackends(count);
  const routes = backends.map((target, index) => {
    const rules = [{ matches: [{ path: { value: `/api/${index % 10}` } }], backendRefs: [backendRef(target)] }];
    return route(`route-${index}`, rules, { hostnames: [`host-${index}.example.com`] }, { labels: labelsOf(index) });
  });
  return [gateway("gateway", [{}]), keys, ...backends, ...routes];
}

/**
 * A policy for every tenth Backend and route of `routedBackends`: half are TrafficPolicies, three in ten are
 * BackendConfigPolicies and the rest are LLMPolicies. One in five selects an app by label, and the others name a target.
 */
export function policiesFor(objects) {
  const [backends, routes] = ["Backend", "HTTPRoute"].map((kind) => objects.filter((one) => one.kind === kind));
  return times(routes.length / 10, (index) => {
    const [name, first] = [`policy-${index}`, index * 10];
    const [plain, , ai, multipool] = backends.slice(first, first + 4);
    const [own, , toAi] = routes.slice(first, first + 3);
    const lastWithKeys = routes[first - 60 + 2];
    const tokenBucket = { maxTokens: 100 + index, tokensPerFill: 100, fillInterval: "1s" };
    const connectTimeout = `${1000 + index}ms`;
    return [
      () => trafficPolicy(name, [own], { rateLimit: { local: { tokenBucket } } }),
      () => trafficPolicy(name, [own], { retry: { attempts: 2, retryOn: ["5xx"] }, timeouts: { request: "20s" } }),
      () => trafficPolicy(name, [own], { cors: { allowOrigins: [`https://app-${index}.example.com`] } }),
      () => trafficPolicy(name, [toAi], { apiKeyAuth: { secretRef: { name: "keys" } } }),
      () => trafficPolicy(name, [], { timeouts: { request: `${index}s` }, ...selecting(own) }),
      () => backendConfigPolicy(name, [plain], { connectTimeout, circuitBreakers: { maxConnections: 100 } }),
      () => backendConfigPolicy(name, [plain], { outlierDetection: { consecutive5xx: 3 } }),
      () => backendConfigPolicy(name, [], { connectTimeout, ...selecting(ai) }),
      () => llmPolicy(multipool, { failover: { attemptTimeout: "45s" } }),
      () => llmPolicy(lastWithKeys, { tokenBudgets: [{ tokens: 1_000_000, window: "24h", per: "Consumer" }] }),
    ][index % 10]();
  });
}

/** Routes for as many models, on one hostname. */
export function modelRoutes(count) {
  const web = staticBackend("web", SERVER);
  return [gateway("gateway", [{}]), web, ...times(count, (index) => modelRoute(`model-${index}`, web))];
}

/** Routes with the given hostnames, beside as many that each have a hostname of their own. */
export function wideAndNarrowRoutes(count, hostnames) {
  const web = staticBackend("web", SERVER);
  const routes = times(count, (index) => [
    pathRoute(`wide-${index}`, web, `/wide/${index}`, { hostnames }),
    pathRoute(`own-${index}`, web, "/own", { hostnames: [`host-${index}.example.com`] }),
  ]);
  return [gateway("gateway", [{}]), web, ...routes.flat()];
}

/** One overlay of a repository. Its Gateway and one app have the names that all overlays use, and another app has its own. */
export function overlay(index) {
  const own = gateway("gateway", [{}]);
  const apps = ["common", `app-${index}`].flatMap((app) => {
    const target = staticBackend(app, SERVER, { labels: { app } });
    return [target, routeTo(target), backendConfigPolicy(app, [], { connectTimeout: "1s", ...selecting(target) })];
  });
  return [own, ...apps, trafficPolicy(`timeouts-${index}`, [own], { timeouts: { request: "20s" } })];
}
