import { expect } from "chai";
import { createTranslator, Kinds, translate, translateBackend, validate } from "../../../lib/index.js";
import { backendRef, gateway, route, routeTo, rule, service, staticBackend } from "../../support/objects.js";
import { extensionRef, policy, tagPlugin } from "../../support/policies.js";
import { reasons, statusOf } from "../../support/statuses.js";

describe("a policy", () => {
  const web = staticBackend("web", { host: "192.0.2.1", port: 80 });
  const shop = route("shop", [{ name: "cart", ...rule("/cart", backendRef(web)) }]);
  const base = [gateway("gateway", [{}]), web, shop];
  const options = { plugins: [tagPlugin] };
  const firstRoute = ({ routes }) => routes[0].virtualHosts[0].routes[0];
  const answerOf = (objects, given = options) =>
    firstRoute(translate([...base, ...objects], given)).action.value.status;
  const reasonOf = (objects, name, given = options) =>
    reasons(statusOf([...base, ...objects], "Tag", name, given).ancestors[0]).Accepted;

  it("changes the cluster of a Backend, and of the one port of a Service that it names", () => {
    const [svc] = service("svc", []);
    svc.spec.ports.push({ name: "other", port: 81 });
    const routes = [80, 81].map((port) => route(`p${port}`, [rule(`/${port}`, backendRef(svc, { port }))]));
    const tag = policy("Tag", "slow", [web, [svc, "other"]], { connectSeconds: 9 });
    const { clusters } = translate([...base, svc, ...routes, tag], options);
    expect(clusters.map(({ name, connectTimeout }) => `${name} ${connectTimeout.seconds}`)).to.eql([
      "backend_default_web_0 9",
      "kube_default_svc_80 5",
      "kube_default_svc_81 9",
    ]);
    expect(translateBackend(web, [tag], options).clusters[0].connectTimeout.seconds).to.equal(9n);
  });

  it("closes its targets when admission refuses it, or its definitions differ", () => {
    const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
    const spec = { group: "example.com", scope: "Namespaced", names: { kind: "Tag", plural: "tags" }, versions };
    const crd = {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "tags.example.com" },
      spec,
    };
    const tag = policy("Tag", "tag", [shop]);
    expect(answerOf([tag])).to.equal(undefined);
    expect(answerOf([tag], { ...options, crds: [crd] })).to.equal(500);
    expect(reasonOf([tag], "tag", { ...options, crds: [crd] })).to.equal("!Invalid");
    expect(answerOf([tag, policy("Tag", "tag", [shop], { connectSeconds: 1 })])).to.equal(500);
  });

  it("closes a rule whose ExtensionRef names nothing", () => {
    const referring = routeTo(web, { filters: [extensionRef(policy("Tag", "absent", []))] });
    const translation = translate([gateway("gateway", [{}]), web, referring], options);
    expect(firstRoute(translation).action.value.status).to.equal(500);
    expect(translation.diagnostics.map(({ message }) => message).join()).to.contain(
      "Tag default/absent does not exist",
    );
  });

  for (const hook of ["resolve", "applyToRoute", "merge", "edit"]) {
    it(`closes its targets when its plugin throws in ${hook}`, () => {
      const fail = () => {
        throw new Error("oops");
      };
      const plugin = {
        ...tagPlugin,
        ...(hook === "edit" ? { applyToRoute: () => ({ edit: fail }) } : { [hook]: fail }),
      };
      const translation = translate([...base, policy("Tag", "a", [shop]), policy("Tag", "b", [shop])], {
        plugins: [plugin],
      });
      expect(firstRoute(translation).action.value.status).to.equal(500);
      expect(JSON.stringify(translation.statuses.find(({ name }) => name === "shop"))).to.contain(
        "the Tag plugin has a bug",
      );
    });
  }

  it("is Conflicted, and harms nothing, if its kind does not merge and an older one has its target", () => {
    const given = { plugins: [{ ...tagPlugin, merge: undefined }] };
    const at = (year) => ({ creationTimestamp: `${year}-01-01T00:00:00Z` });
    const both = [policy("Tag", "newer", [shop], {}, at(2021)), policy("Tag", "older", [shop], {}, at(2020))];
    expect(["older", "newer"].map((name) => reasonOf(both, name, given))).to.eql(["Accepted", "!Conflicted"]);
    expect(answerOf(both, given)).to.equal(undefined);
  });

  it("says when it names a section, a kind or a namespace that it cannot reach", () => {
    const astray = policy("Tag", "tag", [
      [shop, "kart"],
      { apiVersion: "v1", kind: "Pod", metadata: { name: "p" } },
      shop,
    ]);
    astray.spec.targetRefs[2].namespace = "other";
    expect(
      translate([...base, astray], options).diagnostics.map(({ severity, field }) => `${severity} ${field}`),
    ).to.eql([
      "warning spec.rules",
      "error spec.targetRefs[0].sectionName",
      "warning spec.targetRefs[1]",
      "error spec.targetRefs[2].namespace",
    ]);
    expect(reasonOf([astray], "tag")).to.equal("!TargetNotFound");
  });

  it("is checked by validate, and so are its targets", () => {
    const { resources } = validate([...base, policy("Tag", "tag", [shop], { isBroken: true })], options);
    expect(resources.filter(({ status }) => status === "invalid").map(({ name }) => name)).to.eql(["shop", "tag"]);
  });

  it("leaves alone the routes that it does not target when it changes", () => {
    const translator = createTranslator(options);
    const others = [...base, routeTo(web)];
    const routesWith = (value) =>
      translator.translate([...others, policy("Tag", "tag", [shop], { headers: { a: value } })]).routes[0]
        .virtualHosts[0].routes;
    const [before, after] = [routesWith("1"), routesWith("2")];
    expect(after.filter((one) => one.name && before.includes(one)).map(({ name }) => name)).to.eql([
      "httproute/default/web/rule/0/match/0",
    ]);
  });

  it("draws a warning if its plugin only names routes in targets", () => {
    const plugin = {
      group: "example.com",
      kind: "Tag",
      backendRef: "nothing",
      resolve: () => ({}),
      targets: ({ spec }) => spec.targetRefs,
    };
    const { diagnostics } = translate([...base, policy("Tag", "tag", [shop])], { plugins: [plugin] });
    expect(diagnostics.map(({ code }) => code)).to.eql(["PolicyWithoutTarget"]);
  });

  it("cannot be a backend", () => {
    const tag = policy("Tag", "tag", []);
    const [parent] = statusOf([...base, tag, routeTo(tag)], Kinds.HTTPRoute.kind, "tag", options).parents;
    expect(reasons(parent).ResolvedRefs).to.equal("!InvalidKind");
  });
});
