// Seeded Gateways, routes, policies and requests. They draw on few names, so that matches overlap and tie.
import { gzipSync } from "node:zlib";
import { basic, bearer, htpasswd } from "./guards.js";
import { directResponse, extensionRefTo, gatewayExtension, trafficPolicy } from "./kgateway-policies.js";
import { FORM_TYPE, form, MODEL_HEADER } from "./model-routes.js";
import { backendRef, gateway, route, secret } from "./objects.js";
import { seededRandom } from "./seeded-random.js";

const HOSTNAMES = ["a.test", "*.test", "*.a.test", "x.a.test", "b.test", "*.b.test", "c.example"];
const PATHS = ["/", "/", "/p", "/p/", "/p/q", "/pq", "/P", "/v1", "/v1/chat/completions", "/%70/q", "/p%2Fq", "/p;x"];
const PATH_PATTERNS = ["/p/.*", "/p", "(?i)/P.*", "/[a-z]+/[0-9]{1,3}", ".*q", "/v1/(chat|models).*", "/p/%C3%A9"];
const USUAL_PATHS = ["/", "/p", "/p/", "/p/q", "/p/q/r", "/pq", "/P", "/p/12", "/v1/chat/completions", "/v1/models"];
const ODD_SEGMENTS = ["p", "q", "", ".", "..", "%70", "%2e", "%2E%2e", "p%2Fq", "p%2fq", "p;x", "..;x", "p\\q"];
ODD_SEGMENTS.push(
  "%C3%A9",
  "%",
  "%%37%30",
  "%25",
  "{p}",
  "a|b",
  "[p]",
  "^",
  "~",
  "%7e",
  "%5C",
  "'\"",
  "`<>",
  "*",
  "@:",
);
const LLM_PATHS = ["/v1/chat/completions", "/v1/chat/completions", "/v1/messages", "/v1/embeddings", "/v1/files"];
LLM_PATHS.push("/v1/models/m1:generateContent");
const QUERIES = ["a=1", "a=2", "a=", "a", "A=1", "a=%31", "%61=1", "b=x%20y", "b=x+y", "a=1=2", "", "x=/../p"];
const METHODS = ["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS"];
const MODELS = ["m1", "m2", "m3"];
const ORIGIN = "https://app.test";
const KEY = "key/of+ada";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const exact = (name, value) => ({ name, value });
const pattern = (name, value) => ({ type: "RegularExpression", name, value });

/** The listeners take plain HTTP on `rig.port` and TLS on `rig.tlsPort`. Each reply names its rule in `x-rule`. */
export function randomRouting(seed, rig) {
  const random = seededRandom(seed);
  const one = (...choices) => choices[Math.floor(random() * choices.length)];
  const dice = { one, maybe: (chance, make) => (random() < chance ? make() : undefined) };
  const gateways = randomGateways(dice, rig);
  const routes = times(one(4, 8, 12), (index) => randomRoute(`${one("a", "z")}${index}`, gateways, dice, rig));
  // Without a rule for all that is left, a third of the requests would get 404.
  if (random() < 0.6) routes.push(lastRoute(dice, rig));
  return {
    objects: [...gateways, ...routes, ...referenced(rig), ...randomPolicies(gateways[0], routes, dice)],
    nextRequest: () => randomRequest(dice, rig),
  };
}

/** The TLS listeners stay the same, since Envoy would drain them. */
function randomGateways({ one }, { port, tlsPort, tlsHostnames }) {
  const allowedRoutes = { namespaces: { from: "All" } };
  const hostnames = new Set([one(undefined, undefined, "*.test"), ...times(one(0, 1, 2), () => one(...HOSTNAMES))]);
  const plain = [...hostnames].map((hostname) => ({ port, hostname, allowedRoutes }));
  const tls = { certificateRefs: [{ name: "certificate" }] };
  const secure = tlsHostnames.map((hostname) => ({ port: tlsPort, protocol: "HTTPS", hostname, tls, allowedRoutes }));
  return [gateway("edge", [...secure, ...plain]), gateway("side", [{ port, hostname: "*.example" }])];
}

function randomRoute(ownName, [edge], dice, rig) {
  const { one, maybe } = dice;
  const name = `${one("default", "default", "default", "team")}/${ownName}`;
  const sectionName = maybe(0.2, () => one(...edge.spec.listeners).name);
  const parentRefs = [{ name: "edge", sectionName }, ...one([], [{ name: "side" }])];
  const spec = {
    parentRefs: parentRefs.map((ref) => ({ ...ref, namespace: "default" })),
    hostnames: [...new Set(times(one(0, 0, 0, 1, 1, 2), () => one(...HOSTNAMES)))],
  };
  const rules = times(one(1, 2, 3), (index) => ({ name: `r${index}`, ...randomRule(`${name}/${index}`, dice, rig) }));
  return route(name, rules, spec, { creationTimestamp: maybe(0.5, () => `202${one(3, 4)}-01-01T00:00:00Z`) });
}

function lastRoute({ one }, { backends, llmBackends }) {
  const target = one(...backends, ...llmBackends);
  const rules = [{ name: "r0", filters: [mark("default/zz/0")], backendRefs: [backendRef(target, { port: 80 })] }];
  return route("default/zz", rules, { parentRefs: [{ name: "edge" }] });
}

function mark(value) {
  return { type: "ResponseHeaderModifier", responseHeaderModifier: { set: [{ name: "x-rule", value }] } };
}

function randomRule(id, dice, { backends, llmBackends }) {
  const { one, maybe } = dice;
  const isByModel = maybe(0.25, () => true);
  const matches = times(one(1, 1, 2), () => randomMatch(isByModel, dice));
  const filter = maybe(0.3, () => randomFilter(matches, dice));
  const targets = [...backends, ...(isByModel ? [...llmBackends, ...llmBackends] : [one(...llmBackends)]), "absent"];
  const chosen = new Set(times(filter?.requestRedirect ? 0 : one(1, 1, 1, 1, 1, 2, 3, 0), () => one(...targets)));
  const backendRefs = [...chosen].map((target) =>
    backendRef(target, {
      namespace: "default",
      port: target.kind === "Service" ? one(80, 80, 80, 81) : undefined,
      weight: one(undefined, undefined, undefined, 1, 2, 3, 0),
    }),
  );
  return { matches, filters: [mark(id), ...(filter ? [filter] : [])], backendRefs };
}

function randomMatch(isByModel, { one, maybe }) {
  const path = one(
    ...times(3, () => ({ type: "PathPrefix", value: one(...PATHS) })),
    { type: "Exact", value: one(...PATHS) },
    { type: "RegularExpression", value: one(...PATH_PATTERNS, "/(") },
  );
  const headers = [
    isByModel && one(exact("X-Gateway-Model-Name", one(...MODELS)), pattern(MODEL_HEADER, "m[23]")),
    maybe(0.2, () => one(exact("x-team", "red"), exact("X-Team", "red,blue"), pattern("x-team", "(?i)b.*|"))),
    maybe(0.08, () => one(pattern("host", ".*a\\.test(:.*)?"), exact("x-forwarded-proto", "https"))),
  ];
  return {
    path: isByModel ? one(path, { value: "/v1" }, { value: "/" }) : path,
    method: maybe(0.15, () => one(...METHODS)),
    headers: headers.filter(Boolean),
    queryParams: maybe(0.2, () => [one(exact("a", "1"), pattern("a", "[0-9]*"), exact("b", "x%20y"))]),
  };
}

function randomFilter(matches, { one, maybe }) {
  const isOnePrefix = matches.length === 1 && (matches[0].path.type ?? "PathPrefix") === "PathPrefix";
  const replacement = one("/", "/new", "/new/", "/a%20b", "/v1/messages");
  const path = maybe(0.7, () =>
    isOnePrefix
      ? { type: "ReplacePrefixMatch", replacePrefixMatch: replacement }
      : { type: "ReplaceFullPath", replaceFullPath: replacement },
  );
  const hostname = one(undefined, "elsewhere.test");
  const target = { scheme: one(undefined, "http", "https"), port: one(undefined, undefined, 80, 443, 8443) };
  return one(
    { type: "URLRewrite", urlRewrite: { hostname, path } },
    { type: "RequestRedirect", requestRedirect: { hostname, path, ...target, statusCode: one(301, 302, 308) } },
    extensionRefTo(directResponse(one("teapot", "teapot", "absent"))),
    { type: "CORS", cors: { allowOrigins: [ORIGIN] } },
  );
}

function referenced({ issuer }) {
  const providers = [issuer.provider({ claimsToHeaders: [{ name: "team", header: "x-team" }] })];
  return ["default", "team"].flatMap((namespace) => [
    directResponse(`${namespace}/teapot`, { status: 418, body: "short and stout" }),
    secret(`${namespace}/keys`, { ada: KEY }),
    gatewayExtension(`${namespace}/strict`, { jwt: { providers } }),
    gatewayExtension(`${namespace}/by-query`, {
      jwt: { providers: [issuer.provider({ tokenSource: { queryParameter: "t" } })] },
    }),
    gatewayExtension(`${namespace}/lenient`, { jwt: { providers, validationMode: "AllowMissing" } }),
  ]);
}

function randomPolicies(edge, routes, { one, maybe }) {
  const keySources = [{ header: "authorization" }, { query: "k" }, { cookie: "k" }];
  const guards = [
    { apiKeyAuth: { secretRef: { name: "keys" }, keySources } },
    { apiKeyAuth: { secretRef: { name: "keys" }, keySources, clientIdHeader: "x-team" } },
    { basicAuth: { users: [htpasswd("ada", "open:sesame")] } },
    ...["strict", "by-query", "lenient", "lenient"].map((name) => ({ jwtAuth: { extensionRef: { name } } })),
    { buffer: { maxRequestSize: "100" } },
    { cors: { allowOrigins: [ORIGIN] } },
  ];
  const broken = { jwtAuth: { extensionRef: { name: "absent" } } };
  const rewrites = [
    ["^/p/(.*)$", "/\\1/p"],
    ["(q)|(r)", "\\2-\\1"],
    ["^/(?P<first>[^/]*?)(q*)$", "/\\2/\\g<first>"],
    ["\\b", "_"],
  ].map(([pattern, substitution]) => ({ urlRewrite: { pathRegex: { pattern, substitution } } }));
  const onRoutes = times(one(0, 3, 6), (index) => {
    const target = one(...routes);
    const spec = one(...guards, ...rewrites, broken, { apiKeyAuth: { disable: {} } }, { jwtAuth: { disable: {} } });
    return trafficPolicy(`${target.metadata.namespace}/p${index}`, [one(target, [target, "r0"])], spec);
  });
  const onListener = [edge, one(...edge.spec.listeners).name];
  return [
    ...onRoutes,
    maybe(0.5, () => trafficPolicy("gateway", [edge], one(...guards))),
    maybe(0.25, () => trafficPolicy("listener", [onListener], one(...guards, broken))),
  ].filter(Boolean);
}

function randomRequest(dice, { port, tlsPort, issuer }) {
  const { one, maybe } = dice;
  const hostname = () => one(...HOSTNAMES, "a.test", "other").replace("*", one("w", "v.w"));
  const [scheme, name] = [one("http", "http", "http", "https"), hostname()];
  const host = maybe(0.25, () => one(name, name.toUpperCase(), `${name}.`, hostname()) + one("", ":80", ":443", ":1"));
  const llm = maybe(0.35, () => randomLlmCall(dice));
  const oddPath = () => `/${times(one(1, 2, 2, 3, 4), () => one("p", one(...ODD_SEGMENTS))).join("/")}`;
  const path = llm ? one(...LLM_PATHS) : (maybe(0.35, oddPath) ?? one(...USUAL_PATHS));
  const credential = one(
    {},
    { headers: bearer(one(KEY, KEY, "wrong")) },
    { query: `k=${one(KEY, encodeURIComponent(KEY), "wrong")}` },
    { query: `t=${issuer.token()}` },
    { headers: { cookie: one(`a=b; k=${KEY}`, `k="${KEY}"`, "k=wrong") } },
    { headers: basic("ada", one("open:sesame", "open:sesame", "wrong")) },
    { headers: bearer(issuer.token({ team: one("red", "blue", undefined) })) },
  );
  const query = [...times(one(0, 0, 1, 2), () => one(...QUERIES)), ...(credential.query ? [credential.query] : [])];
  const method = llm ? "POST" : one("GET", "GET", one(...METHODS));
  const headers = {
    ...(host && { host }),
    ...maybe(0.4, () => ({ [one("x-team", "X-TEAM")]: one("red", "Blue", "", ["red", "blue"], "RED") })),
    ...maybe(0.15, () => ({ [MODEL_HEADER]: one(...MODELS, ["m1", "m2"]) })),
    ...maybe(0.05, () => ({ "x-forwarded-proto": "https" })),
    ...maybe(method === "OPTIONS" ? 0.8 : 0.1, () => ({ origin: one(ORIGIN, "https://other.test") })),
    ...(method === "OPTIONS" && { "access-control-request-method": "POST" }),
    ...credential.headers,
    ...llm?.headers,
  };
  const origin = `${scheme}://${name}:${scheme === "http" ? port : tlsPort}`;
  return { url: `${origin}${path}${query.length > 0 ? `?${query.join("&")}` : ""}`, method, headers, body: llm?.body };
}

function randomLlmCall({ one }) {
  const model = one(...MODELS, ...MODELS, "unknown", undefined);
  const content = one("Hello", "Hello", "Hello", "long ".repeat(30));
  const body = JSON.stringify({ model, max_tokens: 9, messages: [{ role: "user", content }] });
  const headers = { "content-type": "application/json" };
  return one(
    ...times(9, () => ({ body, headers })),
    { body: body.slice(0, -1), headers },
    { body: gzipSync(body), headers: { ...headers, "content-encoding": "gzip" } },
    { body: form(["model", model]), headers: FORM_TYPE },
  );
}
