import { expect } from "chai";
import { translate } from "../../../lib/index.js";
import { createAuthority, selfSigned, tlsSecret } from "../../support/certificates.js";
import { backendRef, gateway, object, referenceGrant, route, service, staticBackend } from "../../support/objects.js";
import { reasons, statusOf } from "../../support/statuses.js";

const GATEWAY_API = "gateway.networking.k8s.io";

describe("the status of a Gateway", () => {
  const authority = createAuthority();
  const pair = authority.issue("a.test");
  const https = (ref = {}, more = {}) => ({
    protocol: "HTTPS",
    port: 443,
    tls: { certificateRefs: [{ name: "tls", ...ref }], ...more },
  });
  const listenersOf = (listeners, ...objects) =>
    statusOf([gateway("gateway", listeners), ...objects], "Gateway", "gateway").listeners;

  it("has an empty list of listeners if admission refuses it, so that the earlier ones go", () => {
    expect(listenersOf([{ port: 0 }])).to.eql([]);
  });

  it("counts the routes of each listener, and notes the generation", () => {
    const objects = [
      gateway("gateway", [{ hostname: "a.test" }, { hostname: "b.test" }], { generation: 4 }),
      route("both", [{}]),
      route("one", [{}], { hostnames: ["b.test"] }),
    ];
    const status = statusOf(objects, "Gateway", "gateway");
    expect(reasons(status)).to.eql({ Accepted: "Accepted", Programmed: "Programmed" });
    expect(status.conditions[0].observedGeneration).to.equal(4);
    expect(status.listeners.map(({ attachedRoutes }) => attachedRoutes)).to.eql([1, 2]);
  });

  it("counts only the routes that it has accepted", () => {
    const broken = route("broken", [{ matches: [{ path: { type: "RegularExpression", value: "(" } }] }]);
    expect(listenersOf([{}], broken, route("sound", [{}]))[0].attachedRoutes).to.equal(1);
  });

  it("marks the HTTPS listeners whose hostnames overlap", () => {
    const listeners = ["a.test", "a.example", "*.test"].map((hostname) => ({ ...https(), hostname }));
    const marks = listenersOf(listeners, tlsSecret("tls", pair)).map((one) => reasons(one).OverlappingTLSConfig);
    expect(marks).to.eql(["OverlappingHostnames", undefined, "OverlappingHostnames"]);
  });

  it("lets neither of its own listeners win a clash, and serves the rest", () => {
    const objects = [gateway("gateway", [{ port: 443 }, https(), {}]), tlsSecret("tls", pair)];
    const status = statusOf(objects, "Gateway", "gateway");
    expect(status.listeners.map((one) => reasons(one).Conflicted)).to.eql([
      "ProtocolConflict",
      "ProtocolConflict",
      "!NoConflicts",
    ]);
    expect(reasons(status).Accepted).to.equal("ListenersNotValid");
    expect(translate(objects).listeners.map(({ name }) => name)).to.eql(["listener_80"]);
  });

  it("needs a grant for a certificate in another namespace", () => {
    const grant = referenceGrant(
      "other/grant",
      { group: GATEWAY_API, kind: "Gateway", namespace: "default" },
      { group: "", kind: "Secret" },
    );
    const [listener, secret] = [https({ namespace: "other" }), tlsSecret("other/tls", pair)];
    expect(reasons(listenersOf([listener], secret)[0])).to.include({
      ResolvedRefs: "!RefNotPermitted",
      Programmed: "!Invalid",
    });
    expect(translate([gateway("gateway", [listener]), secret]).secrets).to.be.empty;
    expect(reasons(listenersOf([listener], secret, grant)[0])).to.include({
      ResolvedRefs: "ResolvedRefs",
      Programmed: "Programmed",
    });
  });

  const unusable = {
    "no certificate": () => ({ ...pair, cert: "text" }),
    "no key": () => ({ ...pair, key: "text" }),
    "a short RSA key": () => authority.issue("a.test", { newKey: ["-newkey", "rsa:1024"] }),
    "a key of three primes": () => selfSigned("-subj /CN=a", "-newkey rsa:2048 -pkeyopt rsa_keygen_primes:3"),
    "no name": () => selfSigned("-subj /O=a"),
    "a demand for OCSP stapling": () => selfSigned("-subj /CN=a -addext tlsfeature=status_request"),
    "an unnamed curve": () => selfSigned("-subj /CN=a -pkeyopt ec_param_enc:explicit"),
    "no leave to sign": () => selfSigned("-subj /CN=a -addext keyUsage=critical,keyAgreement"),
  };
  for (const [title, make] of Object.entries(unusable)) {
    it(`refuses a Secret with ${title}`, () => {
      expect(reasons(listenersOf([https()], tlsSecret("tls", make()))[0]).ResolvedRefs).to.equal(
        "!InvalidCertificateRef",
      );
    });
  }

  it("takes a certificate that has only a common name, and may sign", () => {
    const secret = tlsSecret("tls", selfSigned("-subj /O=a/CN=a -addext keyUsage=critical,digitalSignature"));
    expect(reasons(listenersOf([https()], secret)[0]).ResolvedRefs).to.equal("ResolvedRefs");
  });

  it("does not serve a listener that should check its clients", () => {
    const objects = [gateway("gateway", [https({}, { frontendValidation: {} })]), tlsSecret("tls", pair)];
    expect(reasons(statusOf(objects, "Gateway", "gateway")).Accepted).to.equal("!ListenersNotValid");
    expect(translate(objects).listeners).to.be.empty;
  });

  it("refuses only the ports whose clients the Gateway wants checked", () => {
    const validation = { caCertificateRefs: [{ group: "", kind: "ConfigMap", name: "ca" }] };
    const served = (frontend) => {
      const { spec, ...rest } = gateway("gateway", [https(), { ...https(), port: 8443 }]);
      const { listeners } = translate([{ ...rest, spec: { ...spec, tls: { frontend } } }, tlsSecret("tls", pair)]);
      return listeners.map(({ name }) => name);
    };
    expect(served({ default: {}, perPort: [{ port: 8443, tls: { validation } }] })).to.eql(["listener_443"]);
    expect(served({ default: { validation }, perPort: [{ port: 8443, tls: {} }] })).to.eql(["listener_8443"]);
    expect(served({ default: { validation } })).to.be.empty;
  });

  it("says which route kinds it cannot take", () => {
    const [listener] = listenersOf([{ allowedRoutes: { kinds: [{ kind: "GRPCRoute" }] } }]);
    expect([reasons(listener).ResolvedRefs, listener.supportedKinds]).to.eql(["!InvalidRouteKinds", []]);
  });

  it("is left alone, with its routes, if its class is another controller's", () => {
    const classOf = (controllerName) =>
      object(`${GATEWAY_API}/v1`, "GatewayClass", "envoy-backends", { spec: { controllerName } });
    const objects = [gateway("gateway", [{}]), route("web", [{ backendRefs: [backendRef("absent")] }])];
    const theirs = translate([...objects, classOf("example.com/theirs")], { matchGatewayClass: true });
    expect(theirs).to.deep.include({ listeners: [], diagnostics: [] });
    expect(theirs.statuses.map(({ status }) => status)).to.eql([{ parents: [] }]);
    const ours = translate([...objects, classOf("envoy-backends.dev/controller")], { matchGatewayClass: true });
    expect(ours.statuses.map(({ kind }) => kind)).to.eql(["Gateway", "GatewayClass", "HTTPRoute"]);
  });
});

describe("the status of an HTTPRoute", () => {
  const web = staticBackend("web", { host: "192.0.2.1", port: 80 });
  const reasonsOf = (one, listener = {}, ...objects) =>
    reasons(statusOf([gateway("gateway", [listener]), web, one, ...objects], "HTTPRoute", "r").parents[0]);
  const to = (ref, name = "r") => route(name, [{ backendRefs: [ref] }]);
  const parent = (more) => route("r", [{}], { parentRefs: [{ name: "gateway", ...more }] });

  it("says why no listener takes it", () => {
    expect(reasonsOf(parent({ sectionName: "l0", port: 80 })).Accepted).to.equal("Accepted");
    expect(reasonsOf(parent({ sectionName: "absent" })).Accepted).to.equal("!NoMatchingParent");
    expect(reasonsOf(parent({ port: 81 })).Accepted).to.equal("!NoMatchingParent");
    const elsewhere = route("r", [{}], { hostnames: ["test", "a.example"] });
    expect(reasonsOf(elsewhere, { hostname: "*.test" }).Accepted).to.equal("!NoMatchingListenerHostname");
  });

  it("follows the listener's choice of namespaces", () => {
    const selector = { matchExpressions: [{ key: "team", operator: "In", values: ["shop"] }] };
    const listener = { allowedRoutes: { namespaces: { from: "Selector", selector } } };
    const namespace = (team) => object("v1", "Namespace", "other", {}, { labels: { team } });
    expect(reasonsOf(route("other/r", [{}])).Accepted).to.equal("!NotAllowedByListeners");
    expect(reasonsOf(route("other/r", [{}]), listener, namespace("blog")).Accepted).to.equal("!NotAllowedByListeners");
    expect(reasonsOf(route("other/r", [{}]), listener, namespace("shop")).Accepted).to.equal("Accepted");
  });

  it("says why a backendRef does not resolve", () => {
    const objects = service("svc", []);
    const external = { ...objects[0], spec: { type: "ExternalName", externalName: "a.test", ports: [{ port: 80 }] } };
    expect(reasonsOf(to(backendRef("absent"))).ResolvedRefs).to.equal("!BackendNotFound");
    expect(reasonsOf(to({ group: "a.b", kind: "Backend", name: "web" })).ResolvedRefs).to.equal("!InvalidKind");
    expect(reasonsOf(to({ name: "svc", port: 80 }), {}, ...objects).ResolvedRefs).to.equal("ResolvedRefs");
    expect(reasonsOf(to({ name: "svc", port: 81 }), {}, ...objects).ResolvedRefs).to.equal("!BackendNotFound");
    expect(reasonsOf(to({ name: "svc", port: 80 }), {}, external).ResolvedRefs).to.equal("!BackendNotFound");
  });

  it("reaches another namespace only under a grant for that kind and name", () => {
    const theirs = staticBackend("other/web", { host: "192.0.2.1", port: 80 });
    const under = (from, target) => {
      const source = { group: GATEWAY_API, kind: "HTTPRoute", namespace: "default", ...from };
      const grant = referenceGrant("other/grant", source, {
        group: "gateway.kgateway.dev",
        kind: "Backend",
        ...target,
      });
      return reasonsOf(to(backendRef(theirs)), {}, theirs, grant).ResolvedRefs;
    };
    expect([under(), under({}, { name: "web" })]).to.eql(["ResolvedRefs", "ResolvedRefs"]);
    const refused = [
      under({ namespace: "third" }),
      under({ kind: "Gateway" }),
      under({}, { name: "x" }),
      under({}, { group: "" }),
    ];
    expect(new Set(refused)).to.have.all.keys("!RefNotPermitted");
  });

  it("tells a partly invalid route from a wholly invalid one", () => {
    const refused = { filters: [{ type: "ExternalAuth", externalAuth: {} }] };
    expect(reasonsOf(route("r", [refused])).Accepted).to.equal("!UnsupportedValue");
    expect(reasonsOf(route("r", [refused, {}]))).to.include({
      Accepted: "Accepted",
      PartiallyInvalid: "UnsupportedValue",
    });
  });

  it("shows a field that has no effect", () => {
    const [{ conditions }] = statusOf(
      [gateway("gateway", [{}]), route("r", [{ sessionPersistence: {} }])],
      "HTTPRoute",
      "r",
    ).parents;
    expect(conditions[0]).to.include({
      status: "True",
      message: "spec.rules[0].sessionPersistence: this is not supported, and has no effect",
    });
  });

  it("is written even if admission refuses the route", () => {
    expect(reasonsOf(route("r", [{ matches: [{ path: { value: "no-slash" } }] }]))).to.eql({
      Accepted: "!UnsupportedValue",
    });
  });

  it("is written for differing definitions, and never for a parent of another kind", () => {
    const parentRefs = [{ name: "gateway" }, { group: "", kind: "Service", name: "gateway" }];
    const twins = [[{}], [{}, {}]].map((rules) => route("r", rules, { parentRefs }));
    const { parents } = statusOf([gateway("gateway", [{}]), ...twins], "HTTPRoute", "r");
    expect(parents.map(({ parentRef }) => parentRef.kind)).to.eql(["Gateway"]);
  });

  it("says that a Service which expects TLS gets none", () => {
    const objects = [gateway("gateway", [{}]), ...service("svc", [], { appProtocol: "https" })];
    const { parents } = statusOf([...objects, to({ name: "svc", port: 80 })], "HTTPRoute", "r");
    expect(parents[0].conditions[0].message).to.contain("attach a BackendTLSPolicy");
  });
});
