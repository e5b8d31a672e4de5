import { createServer } from "node:net";
import { KubeConfig } from "@kubernetes/client-node";
import { expect } from "chai";
import { WATCHED_KINDS, watchCluster } from "../../../lib/kube/index.js";
import { startApiProxy } from "../../support/api-proxy.js";
import { sharedCluster } from "../../support/cluster.js";
import { eventually } from "../../support/eventually.js";
import { listen } from "../../support/http.js";
import { kgatewayCrd, pod, routeCrd, secret, staticBackend } from "../../support/kube-objects.js";
import { object } from "../../support/objects.js";

describe("watchCluster", () => {
  let cluster, space, proxy, watch, published, wanted, logs;

  before(async function () {
    cluster = await sharedCluster(this);
  });
  beforeEach(async () => {
    space = await cluster.namespace("watch");
    proxy = await startApiProxy(cluster);
    [watch, published, wanted, logs] = [undefined, [], [], []];
  });
  afterEach(async () => {
    await watch?.close();
    await proxy.close();
  });

  async function start(options = {}, token?) {
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromFile(proxy.kubeconfig(token));
    const log = (fields, message) => logs.push(JSON.stringify({ ...fields, message }));
    watch = await watchCluster({
      kubeConfig,
      namespaces: [space.name],
      discoveryIntervalMs: 100,
      logger: { debug: log, info: log, warn: log, error: log },
      translate: (objects) => ({ objects, usedSecrets: wanted.map((name) => `${space.name}/${name}`) }),
      publish: ({ objects }) => void published.push(objects),
      ...options,
    });
  }
  const only = (...kinds) => ({ kinds: WATCHED_KINDS.filter(({ kind }) => kinds.includes(kind)) });
  const latest = (kind) => published.at(-1).filter((each) => each.kind === kind);
  const names = (kind) => latest(kind).map(({ metadata }) => metadata.name);
  const untilNames = (kind, expected) => eventually(() => expect(names(kind)).to.have.members(expected));

  it("publishes first when every list is complete, and only from its namespaces", async () => {
    const other = await cluster.namespace("unwatched");
    await other.apply(staticBackend("elsewhere", 80));
    const maps = Array.from({ length: 510 }, (_, index) => object("v1", "ConfigMap", `map-${index}`));
    await Promise.all(maps.map((map) => space.apply(map)));
    await space.apply(staticBackend("one", 80));
    let refusals = 2;
    proxy.refuses = ({ url }) => url.includes("/backends") && refusals-- > 0;

    await start();
    expect(published).to.have.length(1);
    expect(names("Backend")).to.deep.equal(["one"]);
    expect(names("ConfigMap")).to.have.length(510);
    expect(names("GatewayClass")).to.include("envoy-backends");
  });

  it("reads the parents of a GRPCRoute, and starts without the right to", async () => {
    await cluster.installCrds([routeCrd("GRPCRoute")]);
    const parentRefs = [{ name: "gateway" }];
    await space.apply(
      object("gateway.networking.k8s.io/v1alpha1", "GRPCRoute", "stock", { spec: { parentRefs, rules: [] } }),
    );
    await start(only("GRPCRoute"));
    await eventually(() => expect(latest("GRPCRoute").map(({ spec }) => spec)).to.eql([{ parentRefs }]));
    await watch.close();

    await space.apply(object("v1", "ServiceAccount", "powerless"));
    await start(only("GRPCRoute"), await cluster.tokenOf(space.name, "powerless"));
    expect(published.at(-1)).to.be.empty;
    expect(logs.filter((line) => line.includes("may not watch an optional kind"))).to.have.length(1);
  });

  it("asks a server that is starting for its kinds only once it is ready", async () => {
    let unready = 2;
    proxy.answers = ({ url }) => url === "/readyz" && unready-- > 0 && 500;
    await start(only("Backend"));
    expect(proxy.calls.findIndex(({ url }) => url !== "/readyz")).to.equal(3);
  });

  it("keeps an object's identity until something that translation reads has changed", async () => {
    const [a, b] = [staticBackend("a", 80), staticBackend("b", 80)];
    await space.apply(a, b);
    await start(only("Backend"));
    const [first] = latest("Backend");

    const condition = {
      type: "X",
      status: "True",
      reason: "X",
      message: "",
      lastTransitionTime: "2024-01-01T00:00:00Z",
    };
    await space.setStatus(a, { conditions: [condition] });
    await space.apply(staticBackend("b", 81));
    await eventually(() => latest("Backend")[1].spec.static.hosts[0].port === 81);
    expect(latest("Backend")[0]).to.equal(first);
    expect(published).to.have.length(2);
  });

  it("keeps of a Pod only what says where it is and whether it counts", async () => {
    await space.apply(pod("server", "llm", "127.0.0.2"));
    await start(only("Pod"));
    expect(latest("Pod")).to.deep.equal([
      {
        apiVersion: "v1",
        kind: "Pod",
        metadata: { name: "server", namespace: space.name, labels: { app: "llm" } },
        status: { phase: "Running", podIP: "127.0.0.2", conditions: [{ type: "Ready", status: "True" }] },
      },
    ]);
    await space.delete(pod("server"));
    await eventually(() => expect(latest("Pod")[0].metadata).to.have.property("deletionTimestamp"));
  });

  it("fetches the Secrets in use before it publishes, follows them, and never receives another", async () => {
    const unused = secret("unused", { key: "none of its business" });
    await space.apply(secret("used", { key: "first" }), unused);
    wanted = ["used", "later", "../used"];
    await start(only("Secret", "Backend"));
    expect(published).to.have.length(1);
    expect(latest("Secret").map(({ data }) => atob(data.key))).to.deep.equal(["first"]);

    await space.apply(secret("used", { key: "second" }), secret("later", { key: "third" }));
    await eventually(() => expect(latest("Secret").map(({ data }) => atob(data.key))).to.eql(["second", "third"]));
    await space.delete(secret("later", {}));
    await untilNames("Secret", ["used"]);

    wanted = [];
    await space.apply(staticBackend("a", 80));
    await untilNames("Backend", ["a"]);
    await space.delete(staticBackend("a", 80));
    await untilNames("Backend", []);
    expect(names("Secret")).to.deep.equal([]);
    expect(proxy.calls.map(({ text }) => text).join())
      .to.include("unused")
      .and.not.include(unused.data.key);
  });

  it("follows the Secrets that a selector takes in, as their labels change", async () => {
    function labelled(name, labels) {
      const one = secret(name, { key: name });
      return { ...one, metadata: { ...one.metadata, labels } };
    }
    await space.apply(labelled("a", { team: "ml", keys: "yes" }), labelled("b", { team: "ml" }));
    wanted = ["?keys=yes,team=ml"];
    await start(only("Secret"));
    expect(latest("Secret").map(({ data }) => atob(data.key))).to.eql(["a"]);

    await space.apply(labelled("b", { team: "ml", keys: "yes" }));
    await untilNames("Secret", ["a", "b"]);
    const selected = () => latest("Secret").filter(({ metadata }) => metadata.labels.keys === "yes");
    await space.apply(labelled("a", { team: "ml", keys: "no" }));
    await eventually(() => expect(selected().map(({ metadata }) => metadata.name)).to.eql(["b"]));
    await space.delete(labelled("b", {}));
    await untilNames("Secret", []);
  });

  it("waits out a lost connection for a Secret, but not a refusal, and fetches it once it can", async () => {
    await space.apply(secret("flaky", { key: "a" }), secret("refused", { key: "b" }));
    wanted = ["flaky", "refused"];
    let drops = 2;
    proxy.refuses = ({ url }) => url.endsWith("/secrets/flaky") && drops-- > 0;
    proxy.rewrite = (url) => url.replace("/secrets/refused", "/pods/refused");
    await start(only("Secret"));
    expect(names("Secret")).to.deep.equal(["flaky"]);
    expect(logs.join()).to.include("cannot read a Secret");
    proxy.rewrite = (url) => url;
    await untilNames("Secret", ["flaky", "refused"]);
  });

  it("takes up a kind whose CRD is installed later, and lets go of it when the CRD is deleted", async () => {
    const policy = object("gateway.kgateway.dev/v1alpha1", "TrafficPolicy", "late");
    const crd = kgatewayCrd("TrafficPolicy");
    await start(only("TrafficPolicy"));
    await cluster.installCrds([crd]);
    await space.apply(policy);
    await untilNames("TrafficPolicy", ["late"]);
    await space.delete(crd);
    await untilNames("TrafficPolicy", []);
  });

  it("gathers a burst of changes into few translations", async () => {
    await start(only("ConfigMap"));
    const maps = Array.from({ length: 100 }, (_, index) => object("v1", "ConfigMap", `map-${index}`));
    await Promise.all(maps.map((map) => space.apply(map)));
    await eventually(() => latest("ConfigMap").length === 100);
    expect(published.length).to.be.below(50);
  });

  it("looks again before it publishes a reference that has just become missing", async () => {
    const missing = [{ code: "ReferenceNotFound", message: "no such Backend" }];
    let looks = 0;
    const translate = (objects) => {
      const isLate = objects.length === 1 && ++looks < 3;
      return { objects, usedSecrets: [], diagnostics: isLate || objects.length === 2 ? missing : [] };
    };
    const counts = [];
    await start({ ...only("Backend"), translate, publish: ({ diagnostics }) => void counts.push(diagnostics.length) });
    await space.apply(staticBackend("late", 80));
    await eventually(() => counts.length === 2);
    await space.apply(staticBackend("never", 80));
    await eventually(() => expect(counts).to.deep.equal([0, 0, 1]));
  });

  it("lists again when its watch has expired", async () => {
    await space.apply(staticBackend("old", 80));
    let expired = 1;
    proxy.rewrite = (url) => (url.includes("watch=") && expired-- > 0 ? url.replace(/Version=\d+/, "Version=1") : url);
    await start(only("Backend"));
    await space.delete(staticBackend("old", 80));
    await space.apply(staticBackend("new", 80));
    await untilNames("Backend", ["new"]);
    expect(proxy.calls.map(({ text }) => text).join()).to.include('"code":410');
    expect(logs).to.deep.equal([]);
  });

  it("after an outage publishes what changed meanwhile all at once, keeping the rest", async () => {
    await space.apply(staticBackend("kept", 80), staticBackend("gone", 80));
    await start(only("Backend", "ConfigMap"));
    const kept = latest("Backend").find(({ metadata }) => metadata.name === "kept");
    proxy.refuses = () => true;
    proxy.dropConnections();
    await space.delete(staticBackend("gone", 80));
    await space.apply(object("v1", "ConfigMap", "new"));
    await eventually(() => logs.length >= 2);

    const relisted = proxy.calls.length;
    proxy.refuses = ({ url }) => url.includes("/backends");
    await eventually(() => proxy.calls.slice(relisted).some(({ url }) => /configmaps.*watch=/.test(url)));
    proxy.refuses = () => false;
    await untilNames("Backend", ["kept"]);
    expect(published).to.have.length(2);
    expect(names("ConfigMap")).to.deep.equal(["new"]);
    expect(latest("Backend")[0]).to.equal(kept);
  });

  it("tries again when publishing fails", async () => {
    let failures = 0;
    const publish = ({ objects }) => {
      if (failures-- > 0) throw new Error("not now");
      published.push(objects);
    };
    await start({ ...only("Backend"), publish });
    failures = 2;
    await space.apply(staticBackend("a", 80));
    await untilNames("Backend", ["a"]);
    expect(logs.join()).to.include("not now");
  });

  it("says in one line why it cannot start", async () => {
    const failure = (started) =>
      started.then(
        () => "it started",
        ({ name, message }) => `${name}: ${message}`,
      );
    expect(await failure(start({}, "wrong"))).to.match(/^UserError: the cluster at .* refuses our credentials; .*$/);

    await space.apply(object("v1", "ServiceAccount", "nobody"));
    const nobody = await cluster.tokenOf(space.name, "nobody");
    expect(await failure(start(only("Pod"), nobody))).to.match(
      /^UserError: .*cannot list resource "pods".*; grant that.*$/,
    );

    proxy.refuses = () => true;
    expect(await failure(start())).to.match(/^UserError: cannot reach the cluster at https:\S+ \(.+\); check that.*$/);
  });

  it("gives up a start that is waiting, when told to", async () => {
    const silent = await listen(createServer());
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromClusterAndUser({ name: "silent", server: `https://127.0.0.1:${silent.port}` }, { name: "user" });
    const error = await start({ kubeConfig, signal: AbortSignal.timeout(50) }).catch((thrown) => thrown);
    await silent.close();
    expect(error.name).to.equal("TimeoutError");
  });
});
