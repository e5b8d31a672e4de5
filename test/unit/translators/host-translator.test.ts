import { create } from "@bufbuild/protobuf";
import { expect } from "chai";
import { RouteSchema } from "../../../lib/envoy.js";
import {
  createHostTranslator,
  decodeProcessorSettings,
  encodeProcessorSettings,
  Kinds,
  mergeProcessorSettings,
  translate,
  translateBackend,
} from "../../../lib/index.js";
import { aiBackend, inline, member } from "../../support/ai-backends.js";
import { backend, backendRef, gateway, service, staticBackend } from "../../support/objects.js";
import { policy, tagPlugin } from "../../support/policies.js";
import { serverPool } from "../../support/pools.js";

const refTo = (target, more) => ({ ...backendRef(target), namespace: "default", ...more });
const hostRoute = (target, more, port) => ({
  route: create(RouteSchema),
  backends: [refTo(target, { port })],
  ...more,
});

describe("a host's translator", () => {
  const [a, b] = ["a", "b"].map((name) => staticBackend(name, { host: "192.0.2.1", port: 80 }));
  const edge = gateway("edge", [{}]);
  const covered = { policyTargets: [refTo(edge)], gateway: { namespace: "default", name: "edge" } };

  it("translates again only what has changed", () => {
    const translator = createHostTranslator();
    const routes = [hostRoute(a), hostRoute(b)];
    const before = translator.translate([a, b], routes);
    const after = translator.translate(
      [a, staticBackend("b", { host: "192.0.2.2", port: 80 }, { appProtocol: "grpc" })],
      routes,
    );
    expect(after.clusters.map((cluster, index) => cluster === before.clusters[index])).to.eql([true, false]);
    expect(after.routes.map((route, index) => route === before.routes[index])).to.eql([true, false]);
  });

  it("translates the ports of Services that its routes name", () => {
    const objects = service("svc", [{ host: "10.0.0.1", port: 8080 }]);
    const { endpoints } = createHostTranslator().translate(objects, [hostRoute(objects[0], {}, 80)]);
    expect(endpoints.map(({ clusterName }) => clusterName)).to.eql(["kube_default_svc_80"]);
  });

  it("says why a route answers 500, and gives a policy its Gateway", () => {
    const broken = policy("Tag", "tag", [edge], { isBroken: true });
    const named = { policies: [refTo(policy("Tag", "absent", []))] };
    const given = [hostRoute(a, covered), hostRoute(a, named), hostRoute(b), hostRoute("empty"), hostRoute(a)];
    const { routes, statuses } = createHostTranslator({ plugins: [tagPlugin] }).translate(
      [a, backend("empty"), broken],
      given,
    );
    expect(routes.map(({ route }) => route.action.value.status)).to.eql([500, 500, 500, 500, undefined]);
    expect(routes.map(({ problems }) => problems[0]?.code)).to.eql([
      "InvalidValue",
      "ReferenceNotFound",
      "ReferenceNotFound",
      "MissingField",
      undefined,
    ]);
    const [{ ancestorRef }] = statuses.find(({ kind }) => kind === "Tag").status.ancestors;
    expect(ancestorRef).to.eql({ ...Kinds.Gateway, namespace: "default", name: "edge" });
  });

  it("keeps a policy that selects a target by label when admission refuses the target", () => {
    const targetSelectors = [{ ...Kinds.Gateway, matchLabels: { tier: "edge" } }];
    const guard = policy("Tag", "tag", [], { targetSelectors });
    const labelled = { ...edge, metadata: { ...edge.metadata, labels: { tier: "edge" } } };
    const translator = createHostTranslator({ plugins: [tagPlugin] });
    const routes = [hostRoute(a, covered)];
    for (const targets of [[labelled], [{ ...labelled, spec: {} }], [edge, labelled]]) {
      const [{ route }] = translator.translate([a, guard, ...targets], routes).routes;
      expect(route.typedPerFilterConfig).to.have.property("tag");
    }
  });

  it("refuses a route that names a policy for backends, or a Service without a port", () => {
    const [svc] = service("svc", [{ host: "10.0.0.1", port: 8080 }]);
    const tag = policy("Tag", "tag", []);
    const plugins = [{ ...tagPlugin, attachesTo: [Kinds.Backend], applyToRoute: undefined }];
    const given = [hostRoute(a, { policies: [refTo(tag)] }), hostRoute(svc)];
    const { routes } = createHostTranslator({ plugins }).translate([a, svc, tag], given);
    expect(routes.map(({ route, problems }) => [route.action.value.status, problems[0]?.message])).to.eql([
      [500, "no plugin lets a route name a Tag here"],
      [500, 'Service "svc" needs a port; give one'],
    ]);
  });
});

describe("the translation of one backend", () => {
  it("names the ConfigMaps that it read, so that a watcher fetches them whole", () => {
    const bucket = policy("Bucket", "b", []);
    const resolve = (_, context) => context.get(Kinds.ConfigMap, "hosts") ?? {};
    const plugins = [{ group: "example.com", kind: "Bucket", resolve }];
    expect(translateBackend(bucket, [], { plugins }).usedConfigMaps).to.eql(["default/hosts"]);
  });
});

describe("processor settings as text", () => {
  const settingsOf = (...objects) => translate(objects, { hostPickers: "all" }).processor;
  const ai = aiBackend("ai", member({}, { authToken: inline("sk-hunter2") }));

  it("come back with their tokens, which are secret again", () => {
    const settings = settingsOf(ai, serverPool("pool"));
    const decoded = decodeProcessorSettings(encodeProcessorSettings(settings));
    expect(decoded.providers[0].token.value.reveal()).to.equal("sk-hunter2");
    expect(JSON.stringify(decoded)).to.equal(JSON.stringify(settings)).and.not.contain("hunter2");
  });

  it("are refused, and not quoted, if they are cut, plain JSON or of a later version", () => {
    const text = encodeProcessorSettings(settingsOf(ai));
    expect(() => decodeProcessorSettings(text.slice(text.indexOf("sk-")))).to.throw(
      RangeError,
      /^(?!.*hunter2).*not JSON/,
    );
    expect(() => decodeProcessorSettings(JSON.stringify(settingsOf(ai)))).to.throw(RangeError, /write them with/);
    expect(() => decodeProcessorSettings(text.replace('"version":1', '"version":3'))).to.throw(RangeError, /upgrade/);
    for (const list of ["providers", "pools"]) {
      const damaged = JSON.stringify({ ...JSON.parse(text), [list]: [null] });
      expect(() => decodeProcessorSettings(damaged)).to.throw(RangeError, /write them with/);
    }
  });

  it("merge into those of one translation", () => {
    const [pool, other] = [serverPool("pool"), aiBackend("aa", member({}))];
    const merged = mergeProcessorSettings([settingsOf(ai, pool), settingsOf(other, pool)]);
    expect(encodeProcessorSettings(merged)).to.equal(encodeProcessorSettings(settingsOf(ai, other, pool)));
  });
});
