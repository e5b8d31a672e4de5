import { readFileSync } from "node:fs";
import { expect } from "chai";
import rateLimitPlugin from "../../docs/examples/rate-limit.js";
import { enableFilter, HeaderMutationSchema, httpFilter } from "../../lib/envoy.js";
import { startEchoServer } from "../support/echo-server.js";
import { startGateway } from "../support/gateway.js";
import { freePort, send } from "../support/http.js";
import { backendRef, gateway as gatewayObject, route, rule, staticBackend } from "../support/objects.js";
import { extensionRef, policy, tagPlugin } from "../support/policies.js";
import { reasons } from "../support/statuses.js";

const requestMutations = [{ action: { case: "append", value: { header: { key: "x-key", value: "secret" } } } }];
const addsKey = httpFilter("key", HeaderMutationSchema, { mutations: { requestMutations } });

/** Plugins with mistakes that Envoy does not mind. */
const FLAWED = [
  { ...rateLimitPlugin, kind: "Unlisted", filters: undefined },
  { ...rateLimitPlugin, kind: "Bare", applyToRoute: (model) => rateLimitPlugin.applyToRoute(model).filterConfig },
  {
    ...rateLimitPlugin,
    kind: "Busy",
    filters: () => [{ stage: "OutAuth", filter: addsKey }],
    applyToRoute: () => ({ filterConfig: { key: enableFilter() } }),
  },
  { ...rateLimitPlugin, kind: "Twin" },
];

describe("policy plugins through Envoy", () => {
  let gateway;
  let server;
  let port;

  before(async () => {
    [server, port] = [await startEchoServer(), await freePort()];
    gateway = await startGateway([], { translate: { plugins: [rateLimitPlugin, tagPlugin, ...FLAWED] } });
  });
  after(() => Promise.all([gateway?.stop(), server?.close()]));

  const serve = (...objects) => gateway.update([staticBackend("web", server), ...objects]);
  const named = (name, filters) => ({ name, ...rule(`/${name}`, backendRef("web")), filters });
  const statusOf = (name) => gateway.translation.statuses.find((one) => one.name === name).status;
  async function statuses(path, count, options) {
    const seen = [];
    while (seen.length < count) seen.push((await gateway.send({ path, ...options })).status);
    return seen;
  }

  describe("the manual's rate limit", () => {
    const shop = route("shop", [named("cart"), named("news")]);
    const limit = (targets, perMinute) => policy("RateLimit", "limit", targets, { perMinute });

    it("is the program in the manual", () => {
      expect(readFileSync("docs/plugins.md", "utf8")).to.contain(readFileSync("docs/examples/rate-limit.ts", "utf8"));
    });

    it("limits the one rule that targetRefs names", async () => {
      await serve(shop, limit([[shop, "cart"]], 2));
      expect(await statuses("/cart", 3)).to.eql([200, 200, 429]);
      expect(await statuses("/news", 3)).to.eql([200, 200, 200]);
      const [{ ancestorRef, conditions }] = statusOf("limit").ancestors;
      expect([ancestorRef.name, reasons({ conditions })]).to.eql(["gateway", { Accepted: "Accepted" }]);
    });

    it("limits the one rule that names it in an ExtensionRef", async () => {
      const one = limit([], 1);
      await serve(route("shop", [named("cart"), named("news", [extensionRef(one)])]), one);
      expect(await statuses("/news", 2)).to.eql([200, 429]);
      expect(await statuses("/cart", 2)).to.eql([200, 200]);
      expect(statusOf("limit").ancestors).to.have.lengthOf(1);
    });

    it("makes its rule answer 500 when it is invalid, and both statuses say why", async () => {
      const referring = route("shop", [named("cart", [extensionRef(limit([]))]), named("news")]);
      for (const objects of [
        [shop, limit([[shop, "cart"]], -1)],
        [referring, limit([], "many")],
      ]) {
        await serve(...objects);
        expect([...(await statuses("/cart", 1)), ...(await statuses("/news", 1))]).to.eql([500, 200]);
        expect(reasons(statusOf("limit").ancestors[0])).to.eql({ Accepted: "!Invalid" });
        for (const name of ["limit", "shop"])
          expect(JSON.stringify(statusOf(name))).to.contain("a whole number above 0");
      }
    });

    it("gives a Gateway's routes one limit between them, which a route's own replaces", async () => {
      const edge = gatewayObject("edge", [{ port }]);
      const rules = route("shop", [named("cart"), named("news"), named("own")], { parentRefs: [{ name: "edge" }] });
      await serve(edge, rules, limit([edge], 2), policy("RateLimit", "own", [[rules, "own"]], { perMinute: 100 }));
      const seen = [];
      for (const path of ["/cart", "/news", "/cart", "/absent", "/own"]) seen.push((await send({ port, path })).status);
      expect(seen).to.eql([200, 200, 429, 429, 200]);
    });
  });

  describe("a plugin with a mistake", () => {
    const shop = route("shop", [named("cart"), named("news")]);
    const onCart = (kind, perMinute = 1) => policy(kind, kind.toLowerCase(), [[shop, "cart"]], { perMinute });

    for (const [kind, mistake, cure] of [
      ["Unlisted", "gives config to a filter that it does not list", "list that filter in filters"],
      ["Bare", "gives its config outside filterConfig", "give only filterConfig and edit"],
      ["Busy", "has a filter that is not idle", "put it in a filterSlot"],
    ]) {
      it(`closes its target, and leaves other routes alone, if it ${mistake}`, async () => {
        await serve(shop, onCart(kind));
        expect((await gateway.send({ path: "/news" })).json().headers).to.not.have.property("x-key");
        expect(await statuses("/cart", 1)).to.eql([500]);
        for (const name of [kind.toLowerCase(), "shop"]) expect(JSON.stringify(statusOf(name))).to.contain(cure);
      });
    }

    it("closes a rule on which it would take the place of another kind's policy", async () => {
      await serve(shop, onCart("RateLimit"), onCart("Twin", 100));
      expect([await statuses("/cart", 2), await statuses("/news", 1)]).to.eql([[500, 500], [200]]);
      expect(JSON.stringify(statusOf("shop"))).to.contain("give the filter a name of its own");
    });
  });

  describe("attachment", () => {
    const edge = () =>
      gatewayObject("edge", [
        { name: "a", port, hostname: "a.test" },
        { name: "b", port, hostname: "b.test" },
      ]);
    const tag = (name, targets, keys, metadata) =>
      policy(
        "Tag",
        name,
        targets,
        { headers: Object.fromEntries([...keys].map((key) => [`x-${key}`, name])) },
        metadata,
      );
    const get = (host, path) => send({ port, path, headers: { host } });
    const onEdge = (rules, metadata) => route("shop", rules, { parentRefs: [{ name: "edge" }] }, metadata);
    const tagsAt = async (host, path) => {
      const { headers } = (await get(host, path)).json();
      return [..."123456"].map((key) => headers[`x-${key}`]);
    };

    it("ranks by ExtensionRef, rule, route, listener and Gateway, and then by age", async () => {
      const referenced = tag("referenced", [], "1");
      const shop = onEdge([named("cart", [extensionRef(referenced)]), named("news")], { labels: { team: "shop" } });
      const at = (year) => ({ creationTimestamp: `${year}-01-01T00:00:00Z` });
      const selecting = tag("route", [], "123");
      selecting.spec.targetSelectors = [
        { group: "gateway.networking.k8s.io", kind: "HTTPRoute", matchLabels: { team: "shop" } },
      ];
      await serve(
        ...[edge(), shop, referenced, selecting],
        tag("rule", [[shop, "cart"]], "12"),
        tag("listener", [[edge(), "a"]], "1234"),
        tag("older", [edge()], "12345", at(2020)),
        tag("newer", [edge()], "123456", at(2021)),
      );
      expect(await tagsAt("a.test", "/cart")).to.eql(["referenced", "rule", "route", "listener", "older", "newer"]);
      expect(await tagsAt("b.test", "/news")).to.eql(["route", "route", "route", "older", "older", "newer"]);
    });

    it("closes a listener whose policy is invalid, and no other", async () => {
      await serve(edge(), onEdge([named("cart")]), policy("Tag", "bad", [[edge(), "a"]], { isBroken: true }));
      const answers = await Promise.all([get("a.test", "/cart"), get("a.test", "/absent"), get("b.test", "/cart")]);
      expect(answers.map(({ status }) => status)).to.eql([500, 500, 200]);
      expect(statusOf("edge").listeners.map((listener) => reasons(listener).ResolvedRefs)).to.eql([
        "!InvalidPolicy",
        "ResolvedRefs",
      ]);
    });

    it("closes a backend whose policy lacks its Secret", async () => {
      await serve(
        edge(),
        onEdge([named("cart")]),
        policy("Tag", "bad", [staticBackend("web", server)], { secret: "absent" }),
      );
      expect((await get("a.test", "/cart")).status).to.equal(500);
      expect(statusOf("web").conditions[0].message).to.match(/the Tag "bad" cannot be applied: Secret default.absent/);
      expect(gateway.translation.usedSecrets).to.eql(["default/absent"]);
    });

    it("drains no listener when a policy comes", async () => {
      const shop = onEdge([named("cart")]);
      await serve(edge(), shop);
      const before = await gateway.envoy.stat("listener_manager.listener_(added|modified)");
      await serve(edge(), shop, tag("new", [shop], "1"));
      expect((await tagsAt("a.test", "/cart"))[0]).to.equal("new");
      expect(await gateway.envoy.stat("listener_manager.listener_(added|modified)")).to.equal(before);
    });
  });
});
