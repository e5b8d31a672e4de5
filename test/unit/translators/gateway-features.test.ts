import { expect } from "chai";
import { Kinds, translate, validate } from "../../../lib/index.js";
import { aiBackend, member } from "../../support/ai-backends.js";
import { createAuthority, tlsSecret } from "../../support/certificates.js";
import { gatewayExtension, trafficPolicy } from "../../support/kgateway-policies.js";
import {
  backend,
  backendRef,
  gateway,
  object,
  referenceGrant,
  route,
  secret,
  staticBackend,
} from "../../support/objects.js";
import { v1Pool } from "../../support/pools.js";
import { reasons, statusOf } from "../../support/statuses.js";

const V1 = "gateway.networking.k8s.io/v1";
const ours = gateway("gateway", [{}]);
const web = staticBackend("web", { host: "192.0.2.1", port: 80 });
const ruleWith = (more) => route("r", [{ backendRefs: [backendRef(web)], ...more }]);
const findings = ({ diagnostics }) => diagnostics.map(({ severity, code, field }) => `${severity} ${code} ${field}`);
const actionOf = ({ routes }) => routes[0].virtualHosts[0].routes[0].action.value;

describe("a RequestMirror filter", () => {
  const mirroring = (to, more) =>
    ruleWith({ filters: [{ type: "RequestMirror", requestMirror: { backendRef: backendRef(to), ...more } }] });
  function outcome(to, others = [to], options = {}) {
    const objects = [ours, web, mirroring(to), ...others];
    const translation = translate(objects, options);
    const [parent] = translation.statuses.find(({ kind }) => kind === "HTTPRoute").status.parents;
    const { clusterSpecifier, requestMirrorPolicies } = actionOf(translation);
    expect([reasons(parent).Accepted, clusterSpecifier.value]).to.eql(["Accepted", "backend_default_web_0"]);
    const { message } = parent.conditions[1];
    const checked = validate(objects, options).resources[2].diagnostics;
    return { seen: [reasons(parent).ResolvedRefs, requestMirrorPolicies.length], message, checked };
  }

  it("is dropped, and its rule served, if its backend is absent or not permitted", () => {
    const far = staticBackend("far/shadow", { host: "192.0.2.2", port: 80 });
    const grant = referenceGrant("far/grant", { ...Kinds.HTTPRoute, namespace: "default" }, Kinds.Backend);
    expect(outcome("absent", []).seen).to.eql(["!BackendNotFound", 0]);
    expect(outcome(far).seen).to.eql(["!RefNotPermitted", 0]);
    expect(outcome(far, [far, grant]).seen).to.eql(["ResolvedRefs", 1]);
  });

  for (const [cause, target, options] of [
    ["its type is AI", aiBackend("x", member({ token: "key" }))],
    [
      "its type is AWS",
      backend("x", { type: "AWS", aws: { accountId: "123456789012", lambda: { functionName: "f" } } }),
    ],
    ["its type is DynamicForwardProxy", backend("x", { type: "DynamicForwardProxy", dynamicForwardProxy: {} })],
    ["no InferencePool can", v1Pool("x")],
    [
      "the address guard lets no copy go to 127.0.0.1",
      staticBackend("x", { host: "127.0.0.1", port: 80 }),
      { untrustedBackends: true },
    ],
  ]) {
    it(`is refused, by validate too, where ${cause}`, () => {
      const { seen, message, checked } = outcome(target, [target], options);
      expect(seen).to.eql(["!InvalidKind", 0]);
      for (const text of [message, checked[0].message])
        expect(text).to.include(`default/x cannot be a mirror, as ${cause}`);
    });
  }

  it("takes its share in millionths, and never rounds one down to nothing", () => {
    const shares = [
      {},
      { percent: 35 },
      { fraction: { numerator: 1 } },
      { fraction: { numerator: 1, denominator: 2e9 } },
    ];
    const policies = shares.map(
      (share) => actionOf(translate([ours, web, mirroring(web, share)])).requestMirrorPolicies[0],
    );
    expect(policies.map(({ runtimeFraction }) => runtimeFraction.defaultValue.numerator)).to.eql([
      1e6, 350_000, 10_000, 1,
    ]);
  });

  it("gets no Authorization header where a policy's service may have set it", () => {
    const extension = gatewayExtension("auth", { extAuth: { httpService: { backendRef: backendRef(web) } } });
    const policy = trafficPolicy("auth", [ours], { extAuth: { extensionRef: { name: "auth" } } });
    const [mirror] = actionOf(translate([ours, web, mirroring(web), extension, policy])).requestMirrorPolicies;
    expect(mirror.requestHeadersMutations.map(({ action }) => action.value)).to.include("authorization");
  });
});

describe("a rule's CORS filter and retry", () => {
  const cors = (rules) => ({ filters: [{ type: "CORS", cors: rules }] });
  const redirect = { type: "RequestRedirect", requestRedirect: {} };

  for (const [expected, more] of [
    ["error FieldValueInvalid filters[0].cors.allowOrigins[0]", cors({ allowOrigins: ["example.com"] })],
    ["error FieldValueInvalid filters[0].cors.allowMethods", cors({ allowMethods: ["*", "GET"] })],
    ["error UnknownField filters[0].cors.allowOrigin", cors({ allowOrigin: ["*"] })],
    ["warning IgnoredField filters[0].cors.exposeHeaders[0]", cors({ exposeHeaders: ["*"], allowCredentials: true })],
    ["warning IneffectiveFilter filters[0]", { backendRefs: [], filters: [...cors({}).filters, redirect] }],
    ["error FieldValueInvalid retry.codes[0]", { retry: { codes: [200] } }],
    ["error FieldValueInvalid retry.backoff", { retry: { backoff: "1.5s" } }],
    ["warning IgnoredField retry.attempts", { retry: { attempts: 2 ** 40 } }],
  ]) {
    it(`draw ${expected}`, () => {
      expect(findings(translate([ours, web, ruleWith(more)]))).to.eql([
        expected.replace(/ (?=\S+$)/, " spec.rules[0]."),
      ]);
    });
  }

  it("has its listener filter even where policies are left to the host", () => {
    const { routes, listeners } = translate([ours, web, ruleWith(cors({}))], { ignorePolicies: true });
    const [name] = Object.keys(routes[0].typedPerFilterConfig);
    expect(name).to.match(/cors$/);
    expect(Buffer.from(listeners[0].filterChains[0].filters[0].configType.value.value).includes(name)).to.equal(true);
  });
});

describe("a Gateway's spec.tls", () => {
  const authority = createAuthority();
  const pair = authority.issue("a.test");
  const bundle = (name, text) => object("v1", "ConfigMap", name, { data: { "ca.crt": text } });
  const objects = [
    ...["tls", "far/tls"].map((name) => tlsSecret(name, pair)),
    ...["ca", "far/ca"].map((name) => bundle(name, authority.cert)),
    bundle("garbled", "text"),
    bundle("huge", authority.cert.repeat(1000)),
    secret("empty", {}),
  ];
  function withTls(tls) {
    const https = { protocol: "HTTPS", port: 443, tls: { certificateRefs: [{ name: "tls" }] } };
    const plain = gateway("gateway", [https, {}]);
    return [{ ...plain, spec: { ...plain.spec, tls } }, ...objects];
  }
  const statusUnder = (tls, ...more) => statusOf([...withTls(tls), ...more], "Gateway", "gateway");
  const checking = (refs, mode) => {
    const caCertificateRefs = refs.map((ref) => ({ group: "", kind: "ConfigMap", name: "ca", ...ref }));
    return { frontend: { default: { validation: { caCertificateRefs, mode } } } };
  };
  const grant = (to) => referenceGrant("far/grant", { ...Kinds.Gateway, namespace: "default" }, to);

  for (const [ref, reason] of [
    [{ name: "absent" }, "InvalidCACertificateRef"],
    [{ name: "garbled" }, "InvalidCACertificateRef"],
    [{ name: "huge" }, "InvalidCACertificateRef"],
    [{ kind: "Service" }, "InvalidCACertificateKind"],
    [{ namespace: "far" }, "RefNotPermitted"],
  ]) {
    it(`refuses only the HTTPS listener for the CA ${JSON.stringify(ref)}, unless another CA is usable`, () => {
      const [https, http] = statusUnder(checking([ref])).listeners.map(reasons);
      expect(https).to.include({
        Accepted: "!NoValidCACertificate",
        Programmed: "!Invalid",
        ResolvedRefs: `!${reason}`,
      });
      expect(http).to.include({ Programmed: "Programmed", ResolvedRefs: "ResolvedRefs" });
      const [partly] = statusUnder(checking([ref, {}])).listeners.map(reasons);
      expect(partly).to.include({ Programmed: "Programmed", ResolvedRefs: `!${reason}` });
    });
  }

  it("takes a CA from another namespace under a grant, and says when clients may go unchecked", () => {
    const status = statusUnder(checking([{ namespace: "far" }], "AllowInsecureFallback"), grant(Kinds.ConfigMap));
    expect(reasons(status.listeners[0]).ResolvedRefs).to.equal("ResolvedRefs");
    expect(reasons(status).InsecureFrontendValidationMode).to.equal("ConfigurationChanged");
    expect(reasons(statusUnder(checking([{}])))).to.have.all.keys("Accepted", "Programmed");
  });

  it("says what is wrong with the certificate for backends, and fetches only a Secret that it may use", () => {
    const outcome = (clientCertificateRef, ...more) => {
      const { statuses, usedSecrets } = translate([...withTls({ backend: { clientCertificateRef } }), ...more]);
      const { Accepted, ResolvedRefs } = reasons(statuses.find(({ kind }) => kind === "Gateway").status);
      expect(Accepted).to.equal("Accepted");
      return [ResolvedRefs, ...usedSecrets.filter((name) => name !== "default/tls")];
    };
    expect(outcome({ name: "absent" })).to.eql(["!InvalidClientCertificateRef", "default/absent"]);
    expect(outcome({ name: "empty" })).to.eql(["!InvalidClientCertificateRef", "default/empty"]);
    expect(outcome({ name: "empty", kind: "Other" })).to.eql(["!InvalidClientCertificateRef"]);
    expect(outcome({ name: "tls", namespace: "far" })).to.eql(["!RefNotPermitted"]);
    expect(outcome({ name: "tls", namespace: "far" }, grant(Kinds.Secret))).to.eql(["ResolvedRefs", "far/tls"]);
  });
});

describe("a kind that attaches to a Gateway, and that we do not serve", () => {
  const parentRefs = [
    { name: "absent" },
    { name: "gateway", namespace: "default" },
    { name: "gateway", kind: "Service" },
    null,
  ];
  const grpc = object(V1, "GRPCRoute", "team/r", { spec: { parentRefs } });
  const ofClass = (gatewayClassName) => ({ ...ours, spec: { ...ours.spec, gatewayClassName } });
  const classOf = (name, controllerName) => object(V1, "GatewayClass", name, { spec: { controllerName } });

  it("draws a warning for each of our Gateways that it names, and gets no status", () => {
    for (const kind of ["GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"]) {
      const translation = translate([ours, { ...grpc, kind }]);
      expect(findings(translation)).to.eql(["warning UnservedKind spec.parentRefs[1]"]);
      expect(translation.statuses.map(({ kind }) => kind)).to.eql(["Gateway"]);
    }
    const set = object(V1, "ListenerSet", "set", { spec: { parentRef: { name: "gateway" } } });
    expect(findings(translate([ours, set]))).to.eql(["warning UnservedKind spec.parentRef"]);
    expect(findings(translate([ours, grpc], { matchGatewayClass: true }))).to.be.empty;
  });

  it("fails validation only when asked to, and only if the Gateway is known to be ours", () => {
    const passes = (objects, options) => validate([...objects, grpc], { failOn: ["UnservedKind"], ...options }).ok;
    expect(passes([ofClass("istio")])).to.equal(true);
    expect(passes([ours, classOf("envoy-backends", "example.com/other")])).to.equal(true);
    expect(passes([ours])).to.equal(false);
    expect(passes([ofClass("edge"), classOf("edge", "envoy-backends.dev/controller")])).to.equal(false);
    expect(passes([ours], { strict: true, failOn: [] })).to.equal(true);
  });
});
