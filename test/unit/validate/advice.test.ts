// biome-ignore-all lint/suspicious/noTemplateCurlyInString: These are Flux's variables.
import { expect } from "chai";
import { parseManifests, validate } from "../../../lib/index.js";
import { AdviceCode } from "../../../translators/sdk/codes.js";
import { directResponse, extensionRefTo, trafficPolicy } from "../../support/kgateway-policies.js";
import { modelMatch, modelRoute, pathRoute } from "../../support/model-routes.js";
import { backendRef, gateway, object, route, rule, service, staticBackend, tlsPolicy } from "../../support/objects.js";

const web = staticBackend("web", { host: "192.0.2.1", port: 80 });
const edge = gateway("gateway", [{ allowedRoutes: { namespaces: { from: "All" } } }]);
const on = (sectionName) => ({ parentRefs: [{ name: "gateway", sectionName }] });
const at = (name, hostnames = [], spec = {}) => pathRoute(name, web, "/", { hostnames, ...spec });
const regex = (value) => ({ path: { type: "RegularExpression", value } });
const prefix = (value, more = {}) => ({ path: { value }, ...more });
const rules = (...matches) => matches.map((match) => ({ matches: [match], backendRefs: [backendRef(web)] }));

function adviceIn(objects) {
  const { resources } = validate(objects);
  expect(resources.filter(({ status }) => status === "invalid")).to.eql([]);
  return resources.flatMap(({ name, diagnostics }) =>
    diagnostics.filter(({ code }) => code in AdviceCode).map((one) => ({ name, ...one })),
  );
}
const advice = (...objects) => adviceIn(objects).map(({ name, code, field }) => `${name} ${code} ${field}`);
const filed = (files) =>
  Object.entries(files).flatMap(
    ([file, objects]) => parseManifests(objects.map((one) => JSON.stringify(one)).join("\n---\n"), { file }).objects,
  );

describe("advice on the rules of one route", () => {
  const [a, b] = ["a", "b"].map((name) => ({ name, value: "1" }));
  const HIDDEN = [
    ["the same prefix but for a slash", prefix("/cart"), prefix("/cart/")],
    ["the same path in another encoding", prefix("/~a"), prefix("/%7Ea")],
    ["the same headers in another order and case", { headers: [a, b] }, { headers: [b, { ...a, name: "A" }] }],
    ["a prefix below an open expression", regex("/api/.*"), prefix("/api/v1")],
    ["a model that an earlier expression accepts", modelMatch(/gpt-.*/), modelMatch("gpt-4o")],
  ];
  for (const [what, first, second] of HIDDEN) {
    it(`finds ${what}`, () => {
      expect(advice(edge, route("r", rules(first, second)))).to.eql(["r UnreachableRule spec.rules[1]"]);
    });
  }

  const REACHED = [
    ["a longer prefix after a shorter one", prefix("/"), prefix("/api")],
    ["a prefix whose own path the expression misses", regex("/api/.*"), prefix("/api")],
    ["an exact path below an open expression", regex("/api/.*"), { path: { type: "Exact", value: "/api/v1" } }],
    ["a match with a method", prefix("/a"), prefix("/a", { method: "GET" })],
    ["query parameters that differ in case", { queryParams: [a] }, { queryParams: [{ ...a, name: "A" }] }],
    ["a model after a catch-all", prefix("/v1"), modelMatch("gpt-4o")],
    ["an expression after a model that it accepts", modelMatch("gpt-4o"), modelMatch(/gpt-.*/)],
    ["a model that is a variable", modelMatch(/\$.*/), modelMatch("${MODEL}")],
  ];
  for (const [what, first, second] of REACHED) {
    it(`passes ${what}`, () => expect(advice(edge, route("r", rules(first, second)))).to.eql([]));
  }

  it("names the match, where a rule has others", () => {
    const both = { matches: [prefix("/b"), prefix("/a")] };
    expect(advice(edge, route("r", [...rules(prefix("/a")), both]))).to.eql([
      "r UnreachableRule spec.rules[1].matches[1]",
    ]);
  });

  it("does not rank an expression above a prefix for a Gateway that may be another's", () => {
    expect(advice(route("r", rules(regex("/api/.*"), prefix("/api/v1"))))).to.eql([]);
  });

  it("finds only zero weights, unless an extension answers", () => {
    const weighted = (...weights) => rule("/", ...weights.map((weight) => backendRef(web, { weight })));
    const robots = directResponse("robots", { status: 200 });
    expect(advice(edge, route("r", [weighted(0, 0)]))).to.eql(["r ZeroWeights spec.rules[0].backendRefs"]);
    expect(advice(edge, route("r", [weighted(0, 1)]))).to.eql([]);
    expect(advice(edge, robots, route("r", [{ ...weighted(0), filters: [extensionRefTo(robots)] }]))).to.eql([]);
  });

  it("finds a missing parent, and one of a misspelt kind", () => {
    const under = (parentRefs) => advice(edge, at("r", [], { parentRefs }));
    expect(under([])).to.eql(["r RouteWithoutParent spec.parentRefs"]);
    expect(under([{ kind: "gateway", name: "gateway" }])).to.eql(["r RouteWithoutParent spec.parentRefs[0]"]);
    expect(under([{ group: "", kind: "Service", name: "web" }])).to.eql([]);
    expect(under([{ kind: "ListenerSet", name: "set" }])).to.eql([]);
  });
});

describe("advice on routes that meet", () => {
  const CONFLICT = ["b RouteConflict spec.rules[0]"];
  const two = gateway("gateway", [{}, { port: 81 }]);

  it("blames the route that loses, and names the winner and the hostname", () => {
    const [a, b] = [at("a", ["x.test", "y.test"]), at("b", ["y.test", "z.test"])];
    expect(advice(edge, b, a)).to.eql(CONFLICT);
    expect(adviceIn([edge, a, b])[0].message).to.contain("HTTPRoute default/a has the same match for y.test");
    b.metadata.creationTimestamp = "2025-01-01T00:00:00Z";
    expect(advice(edge, a, b)).to.eql(["a RouteConflict spec.rules[0]"]);
  });

  it("keeps hostnames, listeners and Gateways apart", () => {
    expect(advice(edge, at("a", ["x.test"]), at("b", ["*.test"]), at("c"))).to.eql([]);
    expect(advice(two, at("a", [], on("l0")), at("b", [], on("l1")))).to.eql([]);
    expect(advice(two, at("a"), at("b", [], on("l1")))).to.eql(CONFLICT);
    expect(advice(edge, gateway("inner", [{}]), at("a"), at("b", [], { parentRefs: [{ name: "inner" }] }))).to.eql([]);
  });

  it("finds a route that a listener's own hostname outranks, unless it has another listener", () => {
    const routes = [at("a"), at("b", ["x.test"])];
    expect(advice(gateway("gateway", [{ hostname: "x.test" }]), ...routes)).to.eql(["a UnreachableRule spec.rules[0]"]);
    expect(advice(gateway("gateway", [{ hostname: "x.test" }, { port: 81 }]), ...routes)).to.eql([]);
  });

  it("finds a hostname that goes to a more specific listener", () => {
    const split = gateway("gateway", [{}, { hostname: "x.test" }]);
    expect(advice(split, at("a", ["x.test"], on("l0")))).to.eql(["a UnreachableRule spec.rules[0]"]);
    expect(advice(split, at("a", ["x.test", "y.test"], on("l0")), at("b", ["x.test"]))).to.eql([]);
  });

  it("finds the one repeat among many models, and an expression that only its name puts first", () => {
    const models = Array.from({ length: 100 }, (_, index) => modelRoute(`a${index}`, web));
    expect(advice(edge, ...models, modelRoute("b", web, { model: "a99" }))).to.eql(CONFLICT);
    expect(advice(edge, ...models, modelRoute("a", web, { model: /b+/ }), modelRoute("b", web))).to.eql(CONFLICT);
  });

  it("compares by what the routes name where the Gateway is not in the input", () => {
    expect(advice(at("a", ["x.test"]), at("b", ["x.test"], on("https")))).to.eql(CONFLICT);
    expect(advice(at("a", ["x.test"], on("http")), at("b", ["x.test"], on("https")))).to.eql([]);
    expect(advice(at("a"), at("b"))).to.eql(CONFLICT);
    expect(advice(at("one/a"), at("two/b"))).to.eql([]);
  });

  it("takes no two variables for the same", () => {
    const twice = (match, spec) => ["a", "b"].map((name) => route(name, rules(match), spec));
    expect(advice(edge, ...twice(modelMatch("${MODEL}")))).to.eql([]);
    expect(advice(edge, ...twice(prefix("/"), { parentRefs: [{ name: "${GATEWAY}" }] }))).to.eql([]);
  });

  it("compares no routes of different overlays", () => {
    expect(
      advice(...filed({ "base/g.yaml": [edge], "eu/a.yaml": [web, at("a")], "us/a.yaml": [web, at("b")] })),
    ).to.eql([]);
    expect(advice(...filed({ "eu/a.yaml": [edge, at("a"), at("b")], "us/a.yaml": [edge, at("a")] }))).to.eql(CONFLICT);
    expect(advice(edge, at("a"), edge, at("b"))).to.eql([]);
    expect(advice(edge, at("a"), at("a"))).to.eql([]);
  });

  it("does not compare the copies that a base's route has in several namespaces", () => {
    const copies = [at("eu/a"), at("us/a")];
    expect(advice(...filed({ "g.yaml": [edge], "base/a.yaml": copies }))).to.eql([]);
    expect(advice(edge, ...copies)).to.eql(["a RouteConflict spec.rules[0]"]);
  });

  it("compares the routes of applications that each bring the same Namespace", () => {
    const namespace = object("v1", "Namespace", "default");
    const files = { "a/all.yaml": [namespace, at("a")], "b/all.yaml": [namespace, at("b")] };
    expect(advice(edge, ...filed(files))).to.eql(CONFLICT);
  });

  it("does not hold a base's route to the listeners of one overlay", () => {
    const split = gateway("gateway", [{}, { hostname: "x.test" }]);
    const files = { "base/a.yaml": [at("a", ["x.test"], on("l0"))], "eu/g.yaml": [edge], "us/g.yaml": [split] };
    expect(advice(...filed(files))).to.eql([]);
  });
});

describe("advice on policies", () => {
  const SPEC = { timeouts: { request: "5s" } };
  const MISSED = ["p PolicyWithoutTarget spec.targetRefs[0]"];
  const selecting = (matchLabels) => {
    const targetSelectors = [{ group: "gateway.networking.k8s.io", kind: "HTTPRoute", matchLabels }];
    return trafficPolicy("p", [], { ...SPEC, targetSelectors });
  };
  const labelled = (app) => route("r", rules(prefix("/")), {}, { labels: { app } });

  it("finds a target that is not there, and says if it is in another namespace", () => {
    expect(advice(edge, at("r"), trafficPolicy("p", [at("r")], SPEC))).to.eql([]);
    expect(advice(edge, at("r"), trafficPolicy("p", [at("s")], SPEC))).to.eql(MISSED);
    expect(adviceIn([edge, trafficPolicy("team/p", [edge], SPEC)])[0].message).to.contain('create it in "default"');
  });

  it("finds a selector that selects nothing in any overlay", () => {
    const overlays = filed({ "eu/r.yaml": [labelled("a")], "us/r.yaml": [labelled("b")] });
    expect(advice(...overlays, selecting({ app: "a" }))).to.eql([]);
    expect(advice(...overlays, selecting({ app: "c" }))).to.eql(["p PolicyWithoutTarget spec.targetSelectors[0]"]);
  });

  it("lets a selector reach into other namespaces only for another implementation's routes", () => {
    const global = { ...selecting({ app: "a" }), metadata: { name: "p", namespace: "system" } };
    const theirs = { ...edge, spec: { ...edge.spec, gatewayClassName: "kgateway" } };
    expect(advice(theirs, labelled("a"), global)).to.eql([]);
    expect(advice(edge, labelled("a"), global)).to.eql(["p PolicyWithoutTarget spec.targetSelectors[0]"]);
  });

  it("finds a policy with no target, unless a rule names it", () => {
    const policy = trafficPolicy("p", [], SPEC);
    expect(advice(policy)).to.eql(["p PolicyWithoutTarget spec"]);
    expect(advice(policy, pathRoute("r", web, "/", { filters: [extensionRefTo(policy)] }))).to.eql([]);
  });

  it("takes a Gateway or a Service to be elsewhere if the input has none, or a route names it", () => {
    const [[charted], [local]] = [service("charted", []), service("local", [])];
    const tls = tlsPolicy("p", charted, { hostname: "a.test", wellKnownCACertificates: "System" });
    expect(advice(tls, trafficPolicy("p", [edge], SPEC))).to.eql([]);
    expect(advice(tls, local)).to.eql(MISSED);
    expect(advice(tls, local, route("r", [rule("/", backendRef(charted, { port: 80 }))]))).to.eql([]);
    expect(advice(gateway("inner", [{}]), at("r"), trafficPolicy("p", [edge], SPEC))).to.eql([]);
  });

  it("passes a target that is a variable, or that admission refused", () => {
    expect(advice(edge, trafficPolicy("p", [at("${APP}")], SPEC))).to.eql([]);
    const { resources } = validate([trafficPolicy("p", [at("r")], SPEC), route("r", "broken")]);
    expect(resources.map(({ diagnostics }) => diagnostics.length > 0)).to.eql([false, true]);
  });
});

describe("the warnings that fail validation", () => {
  const dateless = { type: "ResponseHeaderModifier", responseHeaderModifier: { remove: ["date"] } };
  const llm = staticBackend("llm", { host: "192.0.2.2", port: 80 });
  const advised = [
    ...[edge, web, at("a"), at("b"), at("c", [], { parentRefs: [] }), trafficPolicy("p", [], {})],
    route("d", [{ ...rule("/d", backendRef(web, { weight: 0 })), filters: [dateless] }]),
    route("e", rules({ headers: [{ name: "keep-alive", value: "1" }] })),
    object("gateway.networking.k8s.io/v1", "GRPCRoute", "f", { spec: { parentRefs: [{ name: "gateway" }] } }),
    ...[llm, modelRoute("m", llm), pathRoute("n", llm, "/v1/chat")],
    trafficPolicy("m", [modelRoute("m", llm)], { acl: { defaultAction: "deny" } }),
    {
      ...gateway("eg", [{}]),
      spec: { gatewayClassName: "envoy", listeners: [{ name: "a", protocol: "TCP", port: 22 }] },
    },
  ];
  const failing = (options, more = []) => {
    const { ok, resources } = validate([...advised, ...more], options);
    const codes = resources.flatMap(({ diagnostics }) => diagnostics.flatMap(({ code, fails }) => (fails ? code : [])));
    expect(ok).to.equal(codes.length === 0);
    return codes;
  };

  it("are, under strict, all but advice", () => {
    expect(failing({ strict: true })).to.eql([]);
    expect(failing({ strict: true }, [route("g", [rule("/g", backendRef("absent"))])])).to.eql(["ReferenceNotFound"]);
  });

  it("are those that failOn names, less those that are ignored", () => {
    expect(failing({ failOn: ["ZeroWeights"] })).to.eql(["ZeroWeights"]);
    expect(failing({ failOn: ["all"] })).to.have.members(Object.values(AdviceCode));
    expect(failing({ failOn: ["ZeroWeights"], ignore: ["ZeroWeights"] })).to.eql([]);
  });

  it("cannot be misspelt in silence", () => {
    expect(() => validate(advised, { failOn: ["ZeroWeight"] })).to.throw(RangeError, "did you mean ZeroWeights?");
  });
});
