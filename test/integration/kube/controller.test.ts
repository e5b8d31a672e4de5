import { mock } from "node:test";
import { KubeConfig } from "@kubernetes/client-node";
import { expect } from "chai";
import { Registry } from "prom-client";
import { createTranslator, translate } from "../../../lib/index.js";
import { startController, WATCHED_KINDS } from "../../../lib/kube/index.js";
import { idOf } from "../../../schemas/resource.js";
import { resolveOptions } from "../../../translators/options.js";
import { pickerObjects } from "../../../translators/plugins/pool/picker-objects.js";
import { condition } from "../../../translators/sdk/conditions.js";
import { startApiProxy } from "../../support/api-proxy.js";
import { conditionsOf, sharedCluster } from "../../support/cluster.js";
import { eventually } from "../../support/eventually.js";
import { httpRoute, service, staticBackend } from "../../support/kube-objects.js";
import { backendRef, gateway, object, rule, tlsPolicy } from "../../support/objects.js";
import { namesPicker, serverPool, v1Pool } from "../../support/pools.js";

const OURS = "envoy-backends.dev/controller";
const RBAC = "rbac.authorization.k8s.io/v1";
const KINDS = ["Backend", "HTTPRoute", "LLMServerPool", "InferencePool"];
/** The name of a Backend that only marks a place in the stream of changes. No test's `translate` sees it. */
const MARKER = "marker";
/** Enough turns of the writer to outlast its first backoff, of up to two turns, and then to finish a pass. */
const TURNS = 4;

describe("startController", () => {
  let cluster, space, proxy, controllers, running, errors, marks;

  before(async function () {
    cluster = await sharedCluster(this);
  });
  beforeEach(async () => {
    space = await cluster.namespace("controller", { "pod-security.kubernetes.io/enforce": "restricted" });
    proxy = await startApiProxy(cluster);
    [controllers, running, errors, marks] = [[], new Set(), [], 0];
  });
  afterEach(async () => {
    await Promise.all(controllers.map((controller) => controller.close()));
    await proxy.close();
  });

  async function start(translate, options = {}, through = proxy) {
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromFile(through.kubeconfig());
    const [registry, progress] = [new Registry(), { mark: 0 }];
    const controller = await startController({
      kubeConfig,
      registry,
      namespaces: [space.name],
      kinds: WATCHED_KINDS.filter(({ kind }) => KINDS.includes(kind)),
      logger: { debug() {}, info() {}, warn() {}, error: ({ cause }) => errors.push(cause) },
      translate(objects) {
        const marker = objects.find(({ metadata }) => metadata.name === MARKER);
        const mark = marker?.metadata.generation ?? 0;
        return { usedSecrets: [], mark, ...translate(objects.filter((each) => each !== marker)) };
      },
      publish: ({ mark }) => void Object.assign(progress, { mark }),
      ...options,
    });
    // The writer sets this gauge at the start of each turn, when the writes of the turn before have ended.
    const { mock: gauge } = mock.method(registry.getSingleMetric("envoy_backends_kube_leader"), "set");
    const watched = { progress, turns: () => gauge.callCount() };
    running.add(watched);
    controllers.push(controller);
    return { ...controller, close: () => controller.close().then(() => running.delete(watched)) };
  }

  /** Makes a change, and waits until each controller has translated it and its writer has acted on that. */
  async function caughtUp() {
    await space.apply(staticBackend(MARKER, ++marks));
    for (const { progress, turns } of running) {
      await eventually(() => progress.mark === marks);
      const before = turns();
      await eventually(() => turns() >= before + TURNS);
    }
  }

  async function expectNoFurtherWrites() {
    await caughtUp();
    const before = proxy.writes();
    await caughtUp();
    expect(proxy.writes()).to.deep.equal(before);
  }

  const statusFrom = (statusOf) => (objects) => ({
    statuses: objects.map((each) => ({ ...idOf(each), status: statusOf(each) })),
  });
  const accepted = ({ metadata }) => ({ conditions: [condition("Accepted", metadata.generation)] });

  describe("statuses", () => {
    it("writes once for each change, and keeps the time while the status holds", async () => {
      const backend = staticBackend("a", 80);
      const old = { ...condition("Accepted", 0), lastTransitionTime: "2024-01-01T00:00:00Z" };
      await space.apply({ ...backend, status: { conditions: [old] } });
      const controller = await start(statusFrom(accepted));
      await space.until(backend, ({ status }) => status.conditions[0].observedGeneration === 1);
      await space.apply(staticBackend("a", 81));
      const { status } = await space.until(backend, ({ status }) => status.conditions[0].observedGeneration === 2);
      expect(status.conditions).to.deep.equal([{ ...old, observedGeneration: 2 }]);

      await controller.close();
      await start(statusFrom(accepted));
      await expectNoFurtherWrites();
      expect(proxy.writes()).to.have.length(2);
    });

    it("restores a status that someone has cleared", async () => {
      const backend = staticBackend("a", 80);
      await space.apply(backend);
      await start(statusFrom(accepted));
      await space.until(backend, ({ status }) => status !== undefined);
      await space.setStatus(backend, { conditions: [] });
      await space.until(backend, ({ status }) => conditionsOf(status).Accepted === "True Accepted");
    });

    it("shares a route with another controller, and both come to rest", async () => {
      const route = httpRoute("shared", [], [{ name: "ours" }, { name: "theirs" }]);
      await space.apply(route);
      const parentOf = (name, controllerName) =>
        statusFrom((each) => ({
          parents: each.spec.parentRefs
            .filter((ref) => ref.name === name)
            .map(() => ({ parentRef: { name }, controllerName, ...accepted(each) })),
        }));
      const theirs = "example.com/other";
      await Promise.all([start(parentOf("ours", OURS)), start(parentOf("theirs", theirs), { controllerName: theirs })]);
      await space.until(route, ({ status }) => status.parents.length === 2);
      await expectNoFurtherWrites();

      await space.apply(httpRoute("shared", [], [{ name: "theirs" }]));
      const { status } = await space.until(route, ({ status }) => status.parents.length === 1);
      expect(status.parents[0].controllerName).to.equal(theirs);
    });

    it("shares a route, a pool and a policy with a controller of its own name that serves another Gateway", async () => {
      const [backend, pool] = [staticBackend("web", 80), v1Pool("pool", [80], namesPicker("picker"))];
      const policy = tlsPolicy("tls", backend, { hostname: "web.test", wellKnownCACertificates: "System" });
      const rules = [rule("/", backendRef(backend), backendRef(pool))];
      const routeOn = (...names) =>
        httpRoute(
          "shared",
          rules,
          names.map((name) => ({ name })),
        );
      async function untilEntries(...names) {
        for (const each of [routeOn(), pool, policy]) {
          await space.until(each, ({ status: { parents, ancestors } }) => {
            expect((parents ?? ancestors).map((it) => (it.parentRef ?? it.ancestorRef).name)).to.have.members(names);
          });
        }
      }
      await space.apply(gateway("a", [{}]), gateway("b", [{}]), backend, pool, policy, routeOn("a", "b"));
      const kinds = WATCHED_KINDS.filter(({ kind }) => [...KINDS, "Gateway", "BackendTLSPolicy"].includes(kind));
      for (const name of ["a", "b"]) {
        await start(createTranslator({ gateways: [`${space.name}/${name}`] }).translate, { kinds });
      }
      await untilEntries("a", "b");
      await expectNoFurtherWrites();
      await space.apply(routeOn("b"));
      await untilEntries("b");
    });

    it("shares a GatewayClass with a controller of its own name that watches other namespaces and claims more", async () => {
      const controllerName = `example.com/${space.name}`;
      const shared = object("gateway.networking.k8s.io/v1", "GatewayClass", space.name, { spec: { controllerName } });
      await space.apply(shared);
      const kinds = WATCHED_KINDS.filter(({ kind }) => kind === "Backend" || kind === "GatewayClass");
      const servicePerGateway = { namespace: space.name, selector: { app: "envoy" } };
      for (const options of [{ servicePerGateway }, {}]) {
        const statusesOf = (objects) => ({ statuses: translate(objects, { controllerName, ...options }).statuses });
        await start(statusesOf, { kinds, controllerName });
      }
      await space.until(shared, ({ status }) => status.supportedFeatures !== undefined);
      await expectNoFurtherWrites();
      expect((await space.get(shared)).status.supportedFeatures).to.deep.include({ name: "GatewayAddressEmpty" });
    });

    it("comes to rest where the CRD drops a field that it writes", async () => {
      await space.apply(staticBackend("a", 80));
      await start(statusFrom((each) => ({ ...accepted(each), unknown: true })));
      await space.until(staticBackend("a", 80), ({ status }) => status !== undefined);
      await expectNoFurtherWrites();
      expect(proxy.writes()).to.have.length(1);
    });

    it("writes the others when the API server refuses one, and logs that once", async () => {
      await space.apply(staticBackend("bad", 80), staticBackend("good", 80));
      const bad = { conditions: [{ ...condition("Accepted", 1), reason: "not a reason" }] };
      await start(statusFrom((each) => (each.metadata.name === "bad" ? bad : accepted(each))));
      await space.until(staticBackend("good", 80), ({ status }) => status !== undefined);
      await eventually(() => proxy.writes().length >= 4);
      expect(errors).to.have.length(1);
      expect(errors[0]).to.include("not a reason");
    });
  });

  describe("generated objects", () => {
    const pickers = (options) => (objects) => ({
      kubernetes: objects.flatMap((pool) => (pool.metadata.labels ? [] : pickerObjects(pool, resolveOptions(options)))),
    });
    const NAME = "llm-endpoint-picker";
    const deployment = object("apps/v1", "Deployment", NAME);
    const role = object(RBAC, "Role", NAME);

    it("applies a picker that is owned by its pool and meets the restricted Pod standard, whatever its name", async () => {
      const pools = [serverPool("llm"), serverPool(`1.${"a".repeat(250)}`), serverPool(`1.${"a".repeat(249)}b`)];
      await space.apply(...pools);
      await start(pickers());
      await eventually(async () => (await space.list("apps/v1", "Deployment")).length === 3);
      const { metadata, spec } = await space.get(deployment);
      expect(metadata.ownerReferences[0]).to.include({
        uid: (await space.get(pools[0])).metadata.uid,
        controller: true,
      });
      await space.apply(object("v1", "Pod", "picker", { spec: spec.template.spec }));
      await expectNoFurtherWrites();
      expect(proxy.writes()).to.have.length(15);
    });

    it("repairs drift, and keeps what others have added", async () => {
      await space.apply(serverPool("llm"));
      await start(pickers({ pickerReplicas: 2, pickerResources: { requests: { cpu: "0.5" } } }));
      await space.until(deployment);
      const { rules } = await space.get(role);
      const { ports } = (await space.get(service(NAME))).spec;

      await space.patch(deployment, {
        metadata: { labels: { team: "ml" }, ownerReferences: null },
        spec: { replicas: 0 },
      });
      await space.patch(role, { rules: [...rules, { apiGroups: [""], resources: ["secrets"], verbs: ["get"] }] });
      await space.patch(service(NAME), { metadata: { labels: null }, spec: { ports: [{ name: "grpc", port: 1 }] } });
      await space.delete(object("v1", "ServiceAccount", NAME));

      const { metadata } = await space.until(deployment, ({ spec }) => spec.replicas === 2);
      expect(metadata.labels).to.include({ team: "ml" });
      expect(metadata.ownerReferences).to.have.length(1);
      await space.until(role, (live) => expect(live.rules).to.deep.equal(rules));
      await space.until(service(NAME), ({ spec }) => expect(spec.ports).to.deep.equal(ports));
      await space.until(object("v1", "ServiceAccount", NAME));
      await expectNoFurtherWrites();
    });

    it("follows a change of options, and deletes what is no longer wanted, even across restarts", async () => {
      await space.apply(serverPool("llm"));
      const container = ({ spec }) => spec.template.spec.containers[0];
      const first = await start(pickers({ pickerResources: { limits: { memory: "1Gi" } } }));
      await space.until(deployment, (live) => container(live).resources.limits.memory === "1Gi");
      await first.close();

      const second = await start(pickers({ pickerImage: "picker:2" }));
      const updated = await space.until(deployment, (live) => container(live).image === "picker:2");
      expect(container(updated).resources).not.to.have.property("limits");
      await second.close();

      await space.patch(serverPool("llm"), { metadata: { labels: { picker: "none" } } });
      await start(pickers());
      await eventually(async () => !(await space.get(deployment)) && !(await space.get(role)));
    });

    it("writes none of a picker while one of its names is someone else's, and tells the pool's author", async () => {
      await space.apply({ ...role, rules: [] }, serverPool("llm"), serverPool("other"));
      const { resourceVersion } = (await space.get(role)).metadata;
      await start(pickers());
      await space.until(object("apps/v1", "Deployment", "other-endpoint-picker"));
      const [event] = await eventually(async () => {
        const events = await space.list("v1", "Event");
        return events.length > 0 && events;
      });
      expect(event.involvedObject).to.include({ kind: "LLMServerPool", name: "llm" });
      expect(event.message).to.include(`Role ${space.name}/${NAME} exists and is not ours`);
      expect((await space.get(role)).metadata).to.include({ resourceVersion });
      expect(await space.get(object(RBAC, "RoleBinding", NAME))).to.equal(undefined);

      await space.delete(role);
      await space.until(deployment);
    });

    it("says in the pool's status that a name is taken, the same under a new leader, until it is free", async () => {
      const pool = serverPool("llm");
      const taken = [service(NAME, 80), { ...role, rules: [] }];
      await space.apply(...taken, pool);
      const translate = (objects) => ({ ...pickers()(objects), ...statusFrom(accepted)(objects) });
      const first = await start(translate);
      const { status } = await space.until(pool, ({ status }) => conditionsOf(status).Accepted === "False Invalid");
      expect(status.conditions[0].message).to.include(`Role ${space.name}/${NAME} exists and is not ours`);

      await first.close();
      await start(translate);
      await eventually(() => errors.length >= 2);
      await expectNoFurtherWrites();
      expect(proxy.writes().filter(({ url }) => url.includes("/status"))).to.have.length(1);

      for (const each of taken) await space.delete(each);
      await space.until(pool, ({ status }) => conditionsOf(status).Accepted === "True Accepted");
    });

    it("lets a picker be orphaned while its pool is deleted", async () => {
      const pool = serverPool("llm");
      await space.apply({ ...pool, metadata: { ...pool.metadata, finalizers: ["example.com/hold"] } });
      await start(pickers());
      await space.until(deployment);
      await space.delete(pool);
      await expectNoFurtherWrites();

      // As the garbage collector does for `kubectl delete --cascade=orphan`.
      await space.patch(deployment, { metadata: { ownerReferences: null } });
      await expectNoFurtherWrites();
      await space.patch(pool, { metadata: { finalizers: null } });
      await eventually(async () => !(await space.get(role)));
      expect((await space.get(deployment)).metadata).not.to.have.property("ownerReferences");
    });

    it("does not delete an object that has changed hands since it last saw it", async () => {
      await space.apply(serverPool("llm"));
      const first = await start(pickers());
      await space.until(deployment);
      await first.close();

      let lists = 1;
      proxy.refuses = ({ method, url }) => method === "DELETE" || (url.includes("/roles?") && lists-- <= 0);
      await start(() => ({ kubernetes: [] }));
      await eventually(() => errors.length >= 5);
      await space.patch(role, { metadata: { ownerReferences: null } });
      proxy.refuses = ({ url }) => url.includes("/roles?");
      await eventually(() => proxy.writes().some(({ url, text }) => url.includes("/roles/") && text.includes(":409")));
      expect(await space.get(role)).not.to.equal(undefined);
    });

    it("does not take over an object that appears between its look and its write", async () => {
      await space.apply({ ...role, rules: [] }, serverPool("llm"));
      let blind = 1;
      proxy.rewrite = (url) => (url.endsWith(`/roles/${NAME}`) && blind-- > 0 ? `${url}-absent` : url);
      await start(pickers());
      await eventually(() => errors.length > 0);
      expect(proxy.writes().find(({ url }) => url.includes("/roles/")).text).to.include('"code":409');
      expect((await space.get(role)).metadata).not.to.have.property("ownerReferences");
    });

    it("leaves a picker with the pool and the controller that have it", async () => {
      await space.apply(serverPool("llm"));
      await start(pickers());
      const { metadata } = await space.until(deployment);
      await start(pickers({ pickerImage: "theirs:1" }), { controllerName: "example.com/other" });
      await start(() => ({ kubernetes: [] }), { controllerName: "example.com/idle" });
      await space.apply(v1Pool("llm", [8000]));
      await eventually(() => errors.length >= 3);
      expect((await space.get(deployment)).metadata).to.deep.equal(metadata);
    });
  });

  describe("the Lease", () => {
    const lease = { namespace: "envoy-backends", name: "envoy-backends", durationSeconds: 2 };
    const saying = (message) => statusFrom(() => ({ conditions: [{ ...condition("Accepted", 1), message }] }));
    const untilSaid = (message) =>
      space.until(staticBackend("a", 80), ({ status }) => status.conditions[0].message === message);

    it("lets one replica write, and hands over at once when that one closes", async () => {
      await space.apply(staticBackend("a", 80));
      const first = await start(saying("first"), { lease: { ...lease, durationSeconds: 3600 } });
      await untilSaid("first");
      const second = await start(saying("second"), { lease });
      await expectNoFurtherWrites();
      expect([first.isLeader(), second.isLeader()]).to.deep.equal([true, false]);
      await first.close();
      await untilSaid("second");
    });

    it("makes a leader that is cut off stand down before another takes over", async () => {
      const own = await startApiProxy(cluster);
      const first = await start(() => ({}), { lease }, own);
      const second = await start(() => ({}), { lease });
      await eventually(first.isLeader);
      await own.close();
      const overlapped = await eventually(() => second.isLeader() && { both: first.isLeader() });
      expect(overlapped).to.deep.equal({ both: false });
    });

    it("follows a host's own election", async () => {
      await space.apply(staticBackend("a", 80));
      let elected = false;
      await start(saying("elected"), { isLeader: () => elected });
      await caughtUp();
      expect(proxy.writes()).to.deep.equal([]);
      elected = true;
      await untilSaid("elected");
    });

    it("refuses to start with a Lease that it may not hold", async () => {
      const error = await start(() => ({}), { lease: { ...lease, name: "another" } }).catch((thrown) => thrown);
      expect(error.message).to.match(/cannot get resource "leases".*; grant that/);
    });
  });
});
