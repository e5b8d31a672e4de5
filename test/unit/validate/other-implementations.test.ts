import { expect } from "chai";
import { translate, validate } from "../../../lib/index.js";
import { trafficPolicy } from "../../support/kgateway-policies.js";
import {
  backendRef,
  gateway,
  object,
  referenceGrant,
  route,
  rule,
  service,
  staticBackend,
  tlsPolicy,
} from "../../support/objects.js";

const API = "gateway.networking.k8s.io";
const ours = gateway("gateway", [{}]);
const ofClass = (gatewayClassName, base = ours) => ({ ...base, spec: { ...base.spec, gatewayClassName } });
const classOf = (name, controllerName) => object(`${API}/v1`, "GatewayClass", name, { spec: { controllerName } });
const istio = ofClass("istio");
const [web] = service("web", []);
const toWeb = backendRef(web, { port: 80 });
const nas = object("gateway.envoyproxy.io/v1alpha1", "Backend", "nas", { spec: { endpoints: [] } });
const to = (...refs) => route("r", [rule("/", ...refs)]);

const diagnosticsOf = (objects, options?) =>
  validate(objects, options).resources.flatMap(({ diagnostics }) => diagnostics);
const findings = (objects, options?) =>
  diagnosticsOf(objects, options).map(({ severity, code }) => `${severity} ${code}`);

describe("a route that asks for what we do not support", () => {
  const redirect = { type: "RequestRedirect", requestRedirect: { scheme: "https" } };
  const beyondUs = to({ ...toWeb, filters: [redirect] });
  const [ERROR, WARNING] = [["error Unsupported"], ["warning Unsupported"]];
  const NAMED = { gateways: ["default/gateway"] };
  const CASES = [
    ["our class", [ours], ERROR],
    ["a class that names our controller", [istio, classOf("istio", "envoy-backends.dev/controller")], ERROR],
    ["our class under another controller's name", [ours, classOf("envoy-backends", "example.com/host")], ERROR],
    ["a Gateway that is not in the input", [], ["warning ReferenceNotFound", ...ERROR]],
    ["a class that names another controller", [ofClass("edge"), classOf("edge", "example.com/other")], []],
    ["a class that another implementation installs", [istio], []],
    ["a class of which nothing is known", [ofClass("edge")], WARNING],
    ["another's class, if the options name the Gateway", [istio], ERROR, NAMED],
    ["our class, if the options name only others", [ours], WARNING, { gateways: ["default/gatewya"] }],
  ];
  for (const [what, objects, expected, options] of CASES) {
    it(`draws ${expected.at(-1) ?? "nothing"} under ${what}`, () => {
      expect(findings([...objects, web, beyondUs], options)).to.eql(expected);
    });
  }

  it("is an error if one of several parents is ours", () => {
    const both = { ...beyondUs, spec: { ...beyondUs.spec, parentRefs: [{ name: "gateway" }, { name: "inner" }] } };
    expect(findings([istio, gateway("inner", [{}]), web, both])).to.eql(ERROR);
  });
});

describe("another implementation's route", () => {
  it("may name that implementation's kinds, and draws no advice", () => {
    const extensionRef = { group: "traefik.io", kind: "Middleware", name: "auth" };
    const middleware = object("traefik.io/v1alpha1", "Middleware", "auth");
    const rules = [{ filters: [{ type: "ExtensionRef", extensionRef }] }, { backendRefs: [backendRef(nas)] }];
    expect(findings([ofClass("edge"), nas, middleware, route("r", rules)])).to.eql([]);
    expect(findings([route("r", rules)])).to.eql(Array(3).fill("warning ReferenceNotFound"));
  });

  it("may name an AgentgatewayBackend, which draws advice only if it may be meant for us", () => {
    const llm = object("agentgateway.dev/v1alpha1", "AgentgatewayBackend", "llm", { spec: {} });
    expect(findings([ofClass("agentgateway"), llm, to(backendRef(llm))])).to.eql([]);
    expect(findings([ours, llm, to(backendRef(llm))])).to.include("warning UnknownKind");
    expect(findings([llm])).to.eql(["warning UnknownKind"]);
  });

  it("may delegate to routes that have no parent", () => {
    const child = route("team/child", [{}], { parentRefs: [] });
    const parent = to({ group: API, kind: "HTTPRoute", name: "*", namespace: "team" });
    expect(findings([ofClass("kgateway"), parent, child])).to.eql([]);
  });

  it("is still checked for admission, parents, ports and grants", () => {
    const far = { ...nas, metadata: { name: "nas", namespace: "far" } };
    const from = { group: API, kind: "HTTPRoute", namespace: "default" };
    const grant = referenceGrant("far/g", from, { group: "gateway.envoyproxy.io", kind: "Backend" });
    const misplaced = route("r", [{}], { parentRefs: [{ name: "gateway", sectionName: "x" }] });
    expect(findings([istio, web, to({ ...toWeb, wieght: 1 })])).to.eql(["error UnknownField"]);
    expect(findings([istio, misplaced])).to.eql(["error RouteNotAttached"]);
    expect(findings([istio, web, to({ ...toWeb, port: 81 })])).to.eql(["error InvalidReference"]);
    expect(findings([istio, far, to(backendRef(far))])).to.eql(["error ReferenceNotPermitted"]);
    expect(findings([istio, far, grant, to(backendRef(far))])).to.eql([]);
  });

  it("needs no grant in a mesh", () => {
    const [far] = service("far/web", []);
    const parentRefs = [{ group: "", kind: "Service", name: "web" }];
    expect(findings([far, route("r", [rule("/", backendRef(far, { port: 80 }))], { parentRefs })])).to.eql([]);
  });

  it("is not told to give a Backend kgateway's group", () => {
    const [{ code, message }] = diagnosticsOf([ofClass("eg"), nas, to({ kind: "Backend", name: "nas" })]);
    expect(code).to.equal("InvalidReference");
    expect(message).to.not.contain("kgateway");
  });
});

describe("another implementation's Gateway and policies", () => {
  it("are checked for their references, and not for our limits", () => {
    const https = { protocol: "HTTPS", port: 443, tls: { certificateRefs: [{ name: "tls" }], options: { a: "b" } } };
    const wide = gateway("gateway", [{ protocol: "TCP" }, https]);
    const policy = trafficPolicy("p", [wide], { internalRedirect: {} });
    expect(findings([ofClass("kgateway", wide), policy])).to.eql(["warning SecretNotFound"]);
    expect(diagnosticsOf([wide, policy]).map(({ field }) => field)).to.include.members([
      "spec.listeners[0].protocol",
      "spec.internalRedirect",
    ]);
  });

  it("may target that implementation's kinds", () => {
    expect(findings([nas, tlsPolicy("p", nas, { hostname: "a.test", wellKnownCACertificates: "System" })])).to.eql([]);
  });
});

describe("a reference to another project's kind, on a route that we serve", () => {
  const namesake = staticBackend("nas", { host: "192.0.2.1", port: 80 });

  it("is an error that does not advise kgateway's group", () => {
    const [{ severity, message }] = diagnosticsOf([ours, nas, to(backendRef(nas))]);
    expect(severity).to.equal("error");
    expect(message).to.contain("another project's kind").and.not.contain("kgateway");
  });

  it("answers 500 under a Gateway of any class, and never reaches our Backend of that name", () => {
    const { routes, diagnostics } = translate([ofClass("eg"), nas, namesake, to(backendRef(nas))]);
    expect(diagnostics.map(({ severity, code }) => `${severity} ${code}`)).to.eql(["error InvalidReference"]);
    expect(routes[0].virtualHosts[0].routes.map(({ action }) => action.value.status)).to.eql([500]);
  });

  for (const slip of [
    { group: "" },
    { group: "kgateway.dev" },
    { group: "gateway.kgateway.io" },
    { kind: "Bakcend" },
  ]) {
    it(`is not what ${JSON.stringify(slip)} is taken for`, () => {
      expect(findings([namesake, to(backendRef(namesake, slip))])).to.include("error InvalidReference");
    });
  }
});
