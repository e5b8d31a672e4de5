import { dump } from "js-yaml";
import { backend, backendRef, gateway, route, secret } from "../support/objects.js";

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
    backend(`backend-${index}`, specOf(index), { labels: { team: `team-${index % 20}` } }),
  );
  return [secret("keys", { Authorization: "key" }), ...backends];
}

export function toYaml(objects) {
  return objects.map((object) => dump(object, { noRefs: true })).join("---\n");
}

/** Mixed Backends, each with a route that has a hostname of its own, on one Gateway. */
export function routedBackends(count) {
  const [keys, ...backends] = mixedBackends(count);
  const routes = backends.map((target, index) => {
    const rules = [{ matches: [{ path: { value: `/api/${index % 10}` } }], backendRefs: [backendRef(target)] }];
    return route(`route-${index}`, rules, { hostnames: [`host-${index}.example.com`] });
  });
  return [gateway("gateway", [{}]), keys, ...backends, ...routes];
}
