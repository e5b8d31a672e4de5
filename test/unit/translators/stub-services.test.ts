import { create } from "@bufbuild/protobuf";
import { expect } from "chai";
import { RouteSchema } from "../../../lib/envoy.js";
import { createHostTranslator, createTranslator, Kinds, serialize, translate, validate } from "../../../lib/index.js";
import { backendConfigPolicy, gatewayExtension, trafficPolicy } from "../../support/kgateway-policies.js";
import { gateway, object, route, rule, service, staticBackend, tlsPolicy } from "../../support/objects.js";
import { namesPicker, v1Pool } from "../../support/pools.js";

describe("the option stubServices", () => {
  const STUBBED = { stubServices: true };
  const edge = gateway("gateway", [{}]);
  const routeToService = (name, more = {}) => route("r", [rule("/", { name, port: 80, ...more })]);
  const [chart] = service("chart", []);
  const toChart = routeToService("chart");
  const tls = tlsPolicy("tls", chart, { hostname: "chart.example.com", wellKnownCACertificates: "System" });
  const problemsOf = (objects) =>
    translate([edge, ...objects], STUBBED).diagnostics.map(({ severity, message }) => `${severity}: ${message}`);

  const mirror = { type: "RequestMirror", requestMirror: { backendRef: { name: "chart", port: 80 } } };
  const auth = gatewayExtension("auth", { extAuth: { grpcService: { backendRef: { name: "chart", port: 80 } } } });
  const open = route("r", [{}]);
  const users = {
    "a route": [toChart],
    "a mirror": [route("r", [{ ...rule("/", { name: "chart", port: 80 }), filters: [mirror] }])],
    "a route, under policies that name it": [
      toChart,
      tls,
      backendConfigPolicy("slow", [chart], { connectTimeout: "9s" }),
    ],
    "a pool, as its picker": [
      v1Pool("pool", [8000], {
        endpointPickerRef: { ...namesPicker("chart").endpointPickerRef, port: { number: 80 } },
      }),
    ],
  };
  for (const [title, objects] of Object.entries(users)) {
    it(`gives what a Service without endpoints would for ${title}`, () => {
      const stubbed = translate([edge, ...objects], STUBBED);
      expect(stubbed.diagnostics).to.eql([]);
      expect(serialize(stubbed)).to.equal(serialize(translate([edge, chart, ...objects])));
      expect(translate([edge, ...objects]).diagnostics.map(({ code }) => code)).to.include("ReferenceNotFound");
    });
  }

  it("serves an extension, with no warning about a protocol that nobody knows", () => {
    const guard = trafficPolicy("guard", [open], { extAuth: { extensionRef: { name: "auth" } } });
    const { clusters, diagnostics } = translate([edge, open, auth, guard], STUBBED);
    expect(diagnostics).to.eql([]);
    expect(clusters.map(({ name }) => name)).to.eql(["kube_default_chart_80"]);
  });

  it("serves a host's own routes, and `validate`", () => {
    const backends = [{ ...Kinds.Service, namespace: "default", name: "chart", port: 80 }];
    const { clusters, routes } = createHostTranslator(STUBBED).translate(
      [],
      [{ route: create(RouteSchema), backends }],
    );
    expect([clusters[0].name, routes[0].problems]).to.eql(["kube_default_chart_80", []]);
    const isOk = (options) => validate([edge, toChart, tls], { strict: true, ...options }).ok;
    expect([isOk({}), isOk(STUBBED)]).to.eql([false, true]);
  });

  it("gives way to the real Service when that comes, and returns when it goes", () => {
    const translator = createTranslator(STUBBED);
    const real = service("chart", [{ host: "192.0.2.1", port: 8080 }]);
    const localities = [[], real, []].map(
      (more) => translator.translate([edge, toChart, ...more]).endpoints[0].endpoints.length,
    );
    expect(localities).to.eql([0, 1, 0]);
  });

  it("does not take a stub for the Service that a pool's own picker will get", () => {
    const pool = v1Pool("pool");
    expect(problemsOf([{ ...pool, metadata: { name: "pool", uid: "1" } }])).to.eql([]);
  });

  const bySection = { ...tls, spec: { ...tls.spec, targetRefs: [{ ...tls.spec.targetRefs[0], sectionName: "main" }] } };
  const mistakes = {
    "a port that a real Service lacks": [[chart, routeToService("chart", { port: 81 })], /^error: .* no TCP port 81/],
    "a Service that admission refuses": [
      [object("v1", "Service", "chart", { spec: { ports: "80" } }), toChart],
      /^error: .* has errors of its own/,
    ],
    "a missing ReferenceGrant": [[routeToService("chart", { namespace: "other" })], /^error: .*ReferenceGrant/],
    "a name that no Service can have": [[routeToService("my_chart")], /^error: .* does not exist/],
    "an absent Backend": [[routeToService("chart", { ...Kinds.Backend })], /^error: Backend .* does not exist/],
    "a reference that lacks its Backend's kind": [
      [staticBackend("chart", { host: "192.0.2.1", port: 80 }), toChart],
      /^warning: .* only a stub; for the Backend of that name, add group/,
    ],
    "a policy for a port's name": [[toChart, bySection], /^warning: .* is a stub, whose ports have no names/],
  };
  for (const [title, [objects, message]] of Object.entries(mistakes)) {
    it(`still reports ${title}`, () => {
      expect(problemsOf(objects).join("\n")).to.match(new RegExp(message, "m"));
    });
  }
});
