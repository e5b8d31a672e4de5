import { appendFileSync, cpSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { fromJson } from "@bufbuild/protobuf";
import { expect } from "chai";
import { load, loadAll } from "js-yaml";
import { BootstrapSchema, registry } from "../../../lib/envoy.js";
import { adsBootstrap } from "../../../lib/xds/index.js";
import { sharedCluster } from "../../support/cluster.js";
import { eventually } from "../../support/eventually.js";
import { startGatewayPod } from "../../support/gateway-pod.js";
import { freePort } from "../../support/http.js";
import { aiBackend, httpRoute, secret } from "../../support/kube-objects.js";
import { backendRef, gateway, object, rule } from "../../support/objects.js";
import { startProvider } from "../../support/provider.js";
import { OVERLAY } from "../../support/service-per-gateway.js";
import { temporaryFolder } from "../../support/temporary-folder.js";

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

  it("can be turned into those with a Service for each Gateway, in place", async () => {
    const output = await cluster.kubectl(["apply", "--dry-run=server", "--kustomize", OVERLAY]);
    expect(output).to.include("deployment.apps/envoy-backends configured");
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

  it("give Envoy the runtime values and the overload manager that the library's bootstrap has", () => {
    const shipped = load(readFileSync(new URL("../../../fixtures/deploy/envoy.yaml", import.meta.url), "utf8"));
    const { layeredRuntime, overloadManager } = fromJson(BootstrapSchema, shipped, { registry });
    expect(adsBootstrap("unix:/ads.sock")).to.deep.include({ layeredRuntime, overloadManager });
  });

  it("take the monitoring component, which counts tokens and brings the dashboard", async () => {
    const folder = temporaryFolder();
    cpSync(new URL("../../../fixtures/deploy", import.meta.url), folder, { recursive: true });
    appendFileSync(join(folder, "kustomization.yaml"), "components: [monitoring]\n");
    const objects = loadAll(await cluster.kubectl(["kustomize", folder]));
    const ofKind = (wanted) => objects.filter(({ kind }) => kind === wanted);
    expect(ofKind("Deployment")[0].spec.template.spec.initContainers[0].args).to.include("--count-tokens");
    const dashboard = ofKind("ConfigMap").find(({ metadata }) => metadata.labels?.grafana_dashboard);
    const added = [dashboard, ...ofKind("PodMonitor"), ...ofKind("PrometheusRule")];
    expect(added.map(({ metadata }) => metadata.namespace)).to.deep.equal(Array(4).fill("envoy-backends"));
  });

  it("give a Pod that turns ready at an IPv6 address, and lets a stream finish once it is deleted", async function () {
    if (
      !Object.values(networkInterfaces())
        .flat()
        .some(({ address }) => address === "::1")
    )
      this.skip();
    const [space, port, provider] = [
      await cluster.namespace("ipv6"),
      await freePort(),
      await startProvider({ token: "key" }),
    ];
    await space.apply(
      gateway("gateway", [{ port }]),
      secret("key", { Authorization: "key" }),
      aiBackend("ai", "key", provider),
      httpRoute("ai", [rule("/v1", backendRef("ai"))]),
    );
    const args = ["--allow-cidr=127.0.0.0/8"];
    const pod = await startGatewayPod(cluster, { namespaces: [space], args, host: "::1" });
    try {
      provider.betweenEvents = pod.preStop;
      const reply = await pod.send({ port, path: "/v1/chat/completions", body: { model: "m", stream: true } });
      expect(reply.text).to.include("[DONE]");
      expect((await pod.readiness())[1]).to.equal(503);
      await pod.envoy.stop();
      await eventually(async () => (await pod.serveReadiness()) === 503);
    } finally {
      await Promise.all([pod.stop(), provider.close()]);
    }
  });
});
