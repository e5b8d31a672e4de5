import { expect } from "chai";
import { validate } from "../../lib/index.js";
import { startEchoServer } from "../support/echo-server.js";
import { startGateway } from "../support/gateway.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { modelRoute } from "../support/model-routes.js";
import { gateway as gatewayObject, secret, staticBackend } from "../support/objects.js";

const NEEDS_KEY = { apiKeyAuth: { secretRef: { name: "keys" } } };
const CALLS = ["/v1/chat/completions", "/chat/completions"].flatMap((path) =>
  ["a.example", "b.example"].map((host) => ({ path, headers: { host }, body: { model: "big" } })),
);

describe("validate warns of a catch-all where Envoy lets it serve a guarded model", () => {
  let gateway, shared, other;

  before(async () => {
    [shared, other] = await Promise.all(["shared", "other"].map((name) => startEchoServer({ name })));
    gateway = await startGateway([]);
  });
  after(() => Promise.all([gateway?.stop(), shared?.close(), other?.close()]));

  const v1 = { path: { value: "/v1" } };
  const everything = { path: { value: "/" } };
  for (const [title, isExposed, { to = "shared", policy, ...catchAll }] of [
    ["a wider path", true, { match: everything }],
    ["a longer path", true, { match: { path: { value: "/v1/chat" } } }],
    ["an exact path", true, { match: { path: { type: "Exact", value: "/v1/chat/completions" } } }],
    ["a method", true, { match: { ...v1, method: "POST" } }],
    ["a narrower hostname", true, { match: v1, hostnames: ["a.example"] }],
    ["a guard that is disabled", true, { match: everything, policy: { apiKeyAuth: { disable: {} } } }],
    ["the same path", false, { match: v1 }],
    ["a path that takes no calls", false, { match: { path: { value: "/v1/files" } } }],
    ["only GET", false, { match: { ...everything, method: "GET" } }],
    ["another backend", false, { match: everything, to: "other" }],
    ["a guard of its own", false, { match: everything, policy: NEEDS_KEY }],
  ]) {
    it(`${isExposed ? "as with" : "and not with"} ${title}`, async () => {
      const [big, rest] = [modelRoute("big", "shared"), modelRoute("rest", to, { model: null, ...catchAll })];
      const objects = [
        ...[shared, other].map((server) => staticBackend(server.name, server)),
        ...[big, rest, secret("keys", { ada: "key" }), trafficPolicy("big", [big], NEEDS_KEY)],
        ...(policy ? [trafficPolicy("rest", [rest], policy)] : []),
      ];
      await gateway.update(objects);
      const replies = await Promise.all(CALLS.map(gateway.send));
      expect(replies.some(({ headers }) => headers["x-echo"] === "shared")).to.equal(isExposed);

      const { resources } = validate([gatewayObject("gateway", [{}]), ...objects]);
      const warned = resources.filter(({ diagnostics }) => diagnostics.some(({ code }) => code === "ExposedModel"));
      expect(warned.map(({ name }) => name)).to.eql(isExposed ? ["rest"] : []);
    });
  }
});
