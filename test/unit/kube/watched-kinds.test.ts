import { readdirSync, readFileSync } from "node:fs";
import { expect } from "chai";
import { load, loadAll } from "js-yaml";
import { builtInPlugins, Kinds, translate } from "../../../lib/index.js";
import { WATCHED_KINDS, watchedKinds } from "../../../lib/kube/index.js";
import { readPolicyCrds } from "../../../lib/tools/kgateway-definitions.js";
import { kindName, kindOf } from "../../../translators/sdk/index.js";
import { goldenCases, translateCase } from "../../support/goldens.js";
import { kgatewayCrd } from "../../support/kube-objects.js";
import { object } from "../../support/objects.js";
import { exampleCrd } from "../../support/plugin-project.js";

const kind = (name) => ({ group: "example.com", kind: name });
const find = (kinds, wanted) => kinds.find((each) => kindName(each) === kindName(wanted));

describe("the watched kinds", () => {
  it("add a plugin's own kind, what it reads and what it attaches to, each once", () => {
    const plugin = { ...kind("Quota"), reads: [kind("Plan"), Kinds.Backend], attachesTo: [kind("Bucket")] };
    const added = ["Quota.example.com", "Plan.example.com", "Bucket.example.com"];
    expect(watchedKinds({ plugins: [plugin] }).map(kindName)).to.have.members([
      ...WATCHED_KINDS.map(kindName),
      ...added,
    ]);
  });

  it("take their versions from the bundled definitions and the given CRDs", () => {
    const kinds = watchedKinds({ plugins: [{ ...kind("Quota"), reads: [kind("Plan")] }], crds: [exampleCrd("Quota")] });
    const versions = [Kinds.BackendTLSPolicy, kind("Quota"), kind("Plan")].map((each) => find(kinds, each).versions);
    expect(versions).to.eql([["v1", "v1alpha3"], ["v1"], undefined]);
  });

  for (const read of [Kinds.Pod, Kinds.Service, Kinds.Namespace, Kinds.EndpointSlice]) {
    it(`keep each ${read.kind} whole only if another plugin reads the kind`, () => {
      const fields = { spec: {}, status: { hostIP: "10.0.0.1" }, endpoints: [{ zone: "a" }], ports: [] };
      const whole = object("v1", read.kind, "one", fields, { annotations: { team: "ml" } });
      const trimmedFor = (plugin) =>
        find(watchedKinds({ plugins: [{ ...kind("Quota"), ...plugin }] }), read).trim(whole);
      expect(trimmedFor({ reads: [read] })).to.eql(whole);
      expect(trimmedFor({ attachesTo: [read] }).metadata).to.eql({ name: "one" });
    });
  }
});

describe("the shipped RBAC", () => {
  const read = (path) => readFileSync(path, "utf8");
  const bundled = readdirSync("schemas/crds").flatMap((file) => {
    const document = load(read(`schemas/crds/${file}`));
    return (document.items ?? [document]).map(({ spec }) => spec);
  });
  const definitions = [
    ...bundled,
    ...readPolicyCrds().map(({ spec }) => spec),
    ...load(read("schemas/core/kinds.yaml")),
  ];
  function resourceOf({ group, kind, optional }) {
    if (optional) return `${group}/${kind.toLowerCase()}s`;
    const { names } =
      definitions.find((each) => each.group === group && each.names.kind === kind) ?? kgatewayCrd(kind).spec;
    return `${group}/${names.plural}`;
  }
  const granted = (verb) =>
    loadAll(read("fixtures/deploy/rbac.yaml"))
      .flatMap(({ rules = [] }) => rules.filter(({ verbs }) => verbs.includes(verb)))
      .flatMap(({ apiGroups, resources }) => resources.map((resource) => `${apiGroups}/${resource}`));

  it("lets serve list and watch the watched kinds and the pickers' objects, and nothing else", () => {
    const rbac = "rbac.authorization.k8s.io";
    const applied = ["/serviceaccounts", "apps/deployments", `${rbac}/roles`, `${rbac}/rolebindings`];
    for (const verb of ["list", "watch"]) {
      expect(granted(verb)).to.have.members([...WATCHED_KINDS.map(resourceOf), ...applied]);
    }
  });

  it("lets serve write the status of each kind that gets one, and of no other", () => {
    // An object that admission refuses still gets a status, so any object of a kind will do.
    const samples = builtInPlugins.map(({ group, kind }) => {
      const version = find(WATCHED_KINDS, { group, kind }).versions?.[0] ?? "v1alpha1";
      return object(group ? `${group}/${version}` : version, kind, "sample");
    });
    const statuses = translate(samples).statuses.map(kindOf);
    const written = [...statuses, Kinds.GatewayClass, Kinds.Gateway, Kinds.HTTPRoute].map(resourceOf);
    const patched = granted("patch").filter((resource) => resource.endsWith("/status"));
    expect(patched).to.have.members(written.map((resource) => `${resource}/status`));
  });

  it("holds every right that a picker's Role grants", () => {
    const { kubernetes } = translateCase(goldenCases().find(({ name }) => name === "pool-deployed-picker"));
    const rules = kubernetes.flatMap(({ rules = [] }) => rules);
    const resources = rules.flatMap(({ apiGroups, resources }) => resources.map((one) => `${apiGroups}/${one}`));
    expect(resources).to.include("llm-d.ai/inferenceobjectives");
    expect(granted("watch")).to.include.members(resources);
  });
});
