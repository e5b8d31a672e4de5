import { expect } from "chai";
import fc from "fast-check";
import { serialize, translate } from "../../../lib/index.js";
import { aiBackend, member } from "../../support/ai-backends.js";
import { budgetPolicy } from "../../support/budgets.js";
import { gatewayExtension, trafficPolicy } from "../../support/kgateway-policies.js";
import { modelMatch } from "../../support/model-routes.js";
import { backendRef, gateway, route, rule, service, staticBackend } from "../../support/objects.js";
import { v1Pool } from "../../support/pools.js";

describe("the names of a rule's Envoy routes", () => {
  const edge = gateway("gateway", [{}]);
  const web = staticBackend("web", { host: "192.0.2.1", port: 80 });
  const named = (name, target = web, more = {}) => ({ name, ...rule(`/${name}`, backendRef(target)), ...more });

  /** The Envoy routes of rules with these names, in the rules' order. */
  function routesOf(names, ...more) {
    const rules = names.map((name) => ({ ...(name && { name }), ...rule("/", backendRef(web)) }));
    const { routes, diagnostics } = translate([edge, web, route("shop", rules), ...more]);
    expect(diagnostics.filter(({ severity }) => severity === "error")).to.eql([]);
    return routes[0].virtualHosts[0].routes;
  }
  const labelsOf = (names) =>
    routesOf(names).map(({ name }) => /^httproute\/default\/shop\/rule\/([^/]+)\/match\/0$/.exec(name)[1]);

  it("hold the rule's name, or else its index", () => {
    expect(labelsOf([undefined, "cart", undefined, "rule-1", "v1.2"])).to.eql(["0", "cart", "2", "rule-1", "v1.2"]);
  });

  it("count a name that repeats, or that could be an index", () => {
    expect(labelsOf([undefined, "0", "cart", "cart", "0"])).to.eql(["0", "0~1", "cart", "cart~2", "0~2"]);
  });

  it("differ for any two rules", () => {
    const name = fc.constantFrom(undefined, "0", "1", "01", "2", "a", "a-2", "a.2", "rule-1", "match");
    const property = fc.property(fc.array(name, { minLength: 1, maxLength: 16 }), (names) => {
      expect(new Set(labelsOf(names)).size).to.equal(names.length);
    });
    fc.assert(property, { seed: 1, numRuns: 50 });
  });

  it("give `statPrefix` the name as it was written, and never an index", () => {
    const policy = trafficPolicy("stats", [route("shop")], { statPrefix: "{{route_name}}.{{rule_name}}" });
    const prefixes = routesOf([undefined, "0", "1a", "cart", "cart"], policy).map(({ statPrefix }) => statPrefix);
    expect(prefixes).to.eql(["shop", "shop.0", "shop.1a", "shop.cart", "shop.cart"]);
  });

  describe("among named rules", () => {
    const [ai, pool] = [aiBackend("ai", [[member({})]]), v1Pool("pool")];
    const [limits] = service("limits", [], { appProtocol: "grpc" });
    const mirror = { type: "RequestMirror", requestMirror: { backendRef: backendRef(limits, { port: 80 }) } };
    const rules = [
      named("cart", web, { matches: ["/cart", "/basket"].map((value) => ({ path: { value } })), filters: [mirror] }),
      named("chat", ai, { matches: [modelMatch("large")] }),
      named("local", pool),
      named("7"),
      { name: "moved", filters: [{ type: "RequestRedirect", requestRedirect: { scheme: "https" } }] },
    ];
    const shop = route("shop", rules);
    const rateLimit = {
      local: { tokenBucket: { maxTokens: 5, fillInterval: "1s" } },
      global: { extensionRef: { name: "limits" }, descriptors: [{ entries: [{ type: "Path" }] }] },
    };
    const others = [
      ...[edge, web, ai, pool, limits],
      gatewayExtension("limits", { rateLimit: { domain: "shop", grpcService: mirror.requestMirror } }),
      trafficPolicy("stats", [shop], { statPrefix: "{{rule_name}}" }),
      trafficPolicy("limits", [[shop, "cart"]], { rateLimit }),
      trafficPolicy("keys", [[shop, "chat"]], { apiKeyAuth: { secretRef: { name: "keys" } } }),
      budgetPolicy("budget", [[shop, "chat"]], { tokens: 5 }),
    ];

    function goldenLines(rules) {
      const translation = translate([...others, route("shop", rules)], { stubSecrets: true, requestLog: true });
      expect(translation.diagnostics).to.eql([]);
      return serialize(translation).split("\n");
    }

    /** There is none if `after` has all the lines of `before` in order, so that a diff only adds lines. */
    function firstLostLine(before, after) {
      let kept = 0;
      for (const line of after) if (line === before[kept]) kept++;
      return before[kept];
    }

    it("are all kept when a rule is inserted anywhere, so a golden file only gains lines", () => {
      const before = goldenLines(rules);
      for (let index = 0; index <= rules.length; index++) {
        const after = goldenLines(rules.toSpliced(index, 0, named("new")));
        expect(firstLostLine(before, after), `at ${index}`).to.equal(undefined);
        expect(after.join("\n")).to.contain("name: httproute/default/shop/rule/new/match/0");
      }
    });

    it("change for a rule without a name", () => {
      const unnamed = rule("/unnamed", backendRef(web));
      const [before, after] = [rules, [named("new"), ...rules]].map((some) => goldenLines([...some, unnamed]));
      expect(firstLostLine(before, after)).to.contain("httproute/default/shop/rule/5/match/0");
    });
  });
});
