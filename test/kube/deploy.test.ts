import { readFileSync } from "node:fs";
import { fromJson } from "@bufbuild/protobuf";
import { expect } from "chai";
import { load } from "js-yaml";
import { BootstrapSchema, registry } from "../../lib/envoy.js";
import { adsBootstrap } from "../../lib/xds/index.js";
import { sharedCluster } from "../support/cluster.js";
import { object } from "../support/objects.js";

describe("the shipped manifests", () => {
  let cluster, home, podSpec;

  before(async function () {
    cluster = await sharedCluster(this);
    home = cluster.within("envoy-backends");
    podSpec = (await home.get(object("apps/v1", "Deployment", "envoy-backends"))).spec.template.spec;
  });

  it("grant no bind, no escalate and no wildcard, and let the controller change no user's object", async () => {
    const review = { spec: { namespace: "envoy-backends" } };
    const path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";
    const { status } = (await cluster.request("POST", path, review, { token: cluster.controllerToken })).json();
    const rules = status.resourceRules.filter(({ resources }) => !resources[0].startsWith("selfsubject"));
    const verbs = new Set(rules.flatMap((rule) => rule.verbs));
    expect([...verbs]).to.have.members(["get", "list", "watch", "create", "patch", "update", "delete"]);
    expect(JSON.stringify(rules)).not.to.include("*");

    const writable = rules
      .filter((rule) => rule.verbs.some((verb) => !["get", "list", "watch"].includes(verb)))
      .flatMap(({ resources }) => resources.filter((resource) => !resource.endsWith("/status")));
    const expected = ["deployments", "events", "leases", "rolebindings", "roles", "serviceaccounts", "services"];
    expect([...new Set(writable)]).to.have.members(expected);
  });

  it("mount the token in serve alone", () => {
    const holders = [...podSpec.initContainers, ...podSpec.containers].filter(({ volumeMounts }) =>
      volumeMounts.some(({ name }) => podSpec.volumes.find((volume) => volume.name === name).projected),
    );
    expect(holders.map(({ name }) => name)).to.deep.equal(["serve"]);
    expect(podSpec.automountServiceAccountToken).to.equal(false);
  });

  it("give a Pod that meets the restricted standard", async () => {
    const create = async (spec) => {
      const path = "/api/v1/namespaces/envoy-backends/pods?dryRun=All";
      return (await cluster.request("POST", path, object("v1", "Pod", "gateway", { spec }))).status;
    };
    expect([await create(podSpec), await create({ ...podSpec, securityContext: {} })]).to.deep.equal([201, 403]);
  });

  it("give Envoy the runtime values that the library's bootstrap has", () => {
    const shipped = load(readFileSync(new URL("../../fixtures/deploy/envoy.yaml", import.meta.url), "utf8"));
    const { layeredRuntime } = fromJson(BootstrapSchema, shipped, { registry });
    expect(layeredRuntime).to.deep.equal(adsBootstrap("unix:/ads.sock").layeredRuntime);
  });
});
