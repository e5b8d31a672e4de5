import { expect } from "chai";
import { conditionsOf, sharedCluster } from "../support/cluster.js";
import { startCommand } from "../support/command.js";
import { eventually } from "../support/eventually.js";
import { startGatewayPod } from "../support/gateway-pod.js";
import { freePort, send } from "../support/http.js";
import {
  aiBackend,
  endpointSlice,
  httpRoute,
  kgatewayCrd,
  pod,
  secret,
  service,
  staticBackend,
} from "../support/kube-objects.js";
import { describeWithAddresses } from "../support/loopback.js";
import { startModelServer, startModelServers } from "../support/model-server.js";
import { backend, backendRef, gateway, object, rule, tlsPolicy } from "../support/objects.js";
import { ALPHA_GROUP, inferenceModel, llmService, poolMember, serverPool } from "../support/pools.js";
import { startProvider } from "../support/provider.js";
import { watchForFailures } from "../support/steady-traffic.js";

const ARGS = ["--allow-cidr=127.0.0.0/8", "--lease-duration=3", "--picker-limit=memory=200Mi"];
const isAccepted = ({ status }) => conditionsOf(status).Accepted === "True Accepted";

describeWithAddresses("serve --kube, as the shipped manifests run it", function () {
  this.timeout(120_000);
  let cluster, home, space, port, first, second, picker, web, provider, servers;

  before(async function () {
    cluster = await sharedCluster(this);
    [home, space, port] = [cluster.within("envoy-backends"), await cluster.namespace("serve"), await freePort()];
    await cluster.installCrds([kgatewayCrd("ListenerPolicy")]);
    web = await startModelServer({ name: "web" });
    provider = await startProvider({ token: ["old-key", "new-key"] });
    servers = await startModelServers(4);
    await space.apply(
      gateway("gateway", [{ port }]),
      staticBackend("web", web.port),
      secret("key", { Authorization: "old-key" }),
      aiBackend("ai", "key", provider),
      httpRoute("steady", [rule("/web", backendRef("web")), rule("/v1", backendRef("ai"))]),
    );
    first = await startGatewayPod(cluster, { namespaces: [space, home], args: ARGS });
  });
  after(async () => {
    await Promise.all([first?.stop(), second?.stop(), picker?.stop("SIGKILL")]);
    await Promise.all([web, provider, ...(servers ?? [])].map((server) => server?.close()));
  });

  const ask = (path, gatewayPod = first) => gatewayPod.send({ port, path, body: { model: "chat", messages: [] } });
  const untilServed = (path, gatewayPod?) => eventually(async () => (await ask(path, gatewayPod)).status === 200);

  /** Runs `change` while requests go to a Static Backend, an AI Backend and the pool, and expects none to fail. */
  async function underTraffic(change, gatewayPods = [first]) {
    const paths = ["/web", "/v1/chat/completions", ...(picker ? ["/llm"] : [])];
    const traffic = watchForFailures(gatewayPods.flatMap((each) => paths.map((path) => () => ask(path, each))));
    await change().finally(async () => expect(await traffic.stop()).to.deep.equal([]));
  }

  it("accepts its GatewayClass and Gateway, gives the Gateway an address, and leaves another class alone", async () => {
    const foreign = { ...gateway("foreign", []), spec: { ...gateway("", [{ port }]).spec, gatewayClassName: "other" } };
    const foreignRoute = httpRoute("foreign", [rule("/foreign", backendRef("web"))], [{ name: "foreign" }]);
    await space.apply(foreign, foreignRoute);
    await home.setStatus(object("v1", "Service", "envoy-backends"), {
      loadBalancer: { ingress: [{ hostname: "lb.test" }] },
    });

    await space.until(object("gateway.networking.k8s.io/v1", "GatewayClass", "envoy-backends"), isAccepted);
    const { status } = await space.until(gateway("gateway", []), ({ status }) => status.addresses.length > 0);
    expect(conditionsOf(status)).to.deep.equal({ Accepted: "True Accepted", Programmed: "True Programmed" });
    expect(status.addresses).to.deep.equal([{ type: "Hostname", value: "lb.test" }]);
    expect(status.listeners[0].attachedRoutes).to.equal(1);
    expect(first.proxy.writes().filter(({ url }) => url.includes("/foreign"))).to.deep.equal([]);
    expect((await ask("/foreign")).status).to.equal(404);
  });

  it("deploys a pool's picker, which with its own arguments and token serves the right Pod", async () => {
    const [idle, busy, unready, terminating] = servers;
    busy.load = { waiting: 200, kvCacheUsage: 0.99 };
    const pool = serverPool("llm", idle.port);
    const models = llmService(
      "models",
      [{ name: "llm" }],
      [{ name: "chat", targetModels: [{ name: "chat-v2", weight: 1 }] }],
    );
    const route = httpRoute("llm", [rule("/llm", backendRef(pool))]);
    await space.apply(pool, models, ...servers.map((it) => pod(it.name, "llm", it.host, it !== unready)), route);
    await space.delete(pod(terminating.name));

    const { spec } = (await space.until(object("apps/v1", "Deployment", "llm-endpoint-picker"))).spec.template;
    await space.until(object("v1", "Service", "llm-endpoint-picker"));
    for (const each of [pool, models]) await space.until(each, isAccepted);
    const { status } = await space.until(route, ({ status }) => status !== undefined);
    expect(conditionsOf(status.parents[0])).to.eql({ Accepted: "True Accepted", ResolvedRefs: "True ResolvedRefs" });
    await eventually(async () => (await ask("/llm")).status === 503);

    const [{ args, image, resources, readinessProbe }] = spec.containers;
    expect(image).to.equal("envoy-backends:local");
    expect(resources).to.deep.equal({ requests: { cpu: "250m" }, limits: { memory: "200Mi" } });
    const bound = { 9002: await freePort(), 9090: await freePort() };
    const token = await cluster.tokenOf(space.name, spec.serviceAccountName);
    picker = startCommand(
      args.map((arg) => arg.replace(/^\[::\]:(\d+)$/, (_, wanted) => `127.0.0.1:${bound[wanted]}`)),
      { env: { KUBECONFIG: cluster.kubeconfig({ token }) } },
    );
    await eventually(async () => (await send({ port: bound[9090], path: readinessProbe.httpGet.path })).status === 200);
    await space.apply(endpointSlice("llm-endpoint-picker", bound[9002]));
    await untilServed("/llm");
    await eventually(() => busy.scrapes > 1);

    for (let count = 0; count < 10; count++) {
      const response = await ask("/llm");
      expect([response.headers["x-served-by"], response.json().model]).to.deep.equal([idle.name, "chat-v2"]);
    }
    expect([unready, terminating].map(({ scrapes }) => scrapes)).to.deep.equal([0, 0]);
    const secrets = await cluster.request("GET", `/api/v1/namespaces/${space.name}/secrets`, undefined, { token });
    expect(secrets.status).to.equal(403);
    busy.load = {};
  });

  it("writes the status of every other kind, in place of its CRD's placeholder", async () => {
    const spec = { selector: { app: "alpha" }, targetPortNumber: 8000, extensionRef: { name: "alpha-picker" } };
    const pool = object(`${ALPHA_GROUP}/v1alpha2`, "InferencePool", "alpha", { spec });
    const members = [
      inferenceModel("model", pool),
      poolMember("InferenceObjective", "objective", pool),
      poolMember("InferenceModelRewrite", "rewrite", pool, { rules: [{ targets: [{ modelRewrite: "other" }] }] }),
    ];
    const secure = staticBackend("secure", web.port);
    const policy = tlsPolicy("secure", secure, { hostname: "web.test", wellKnownCACertificates: "System" });
    const route = httpRoute("kinds", [rule("/alpha", backendRef(pool)), rule("/secure", backendRef(secure))]);
    await space.apply(service("alpha-picker", 9002), pool, ...members, secure, policy, route);

    const accepted = { Accepted: "True Accepted" };
    const sound = [{ ...accepted, ResolvedRefs: "True ResolvedRefs" }];
    for (const each of members) await space.until(each, ({ status }) => expect(conditionsOf(status)).to.eql(accepted));
    await space.until(pool, ({ status }) => expect(status.parent.map(conditionsOf)).to.eql(sound));
    await space.until(policy, ({ status }) => expect(status.ancestors.map(conditionsOf)).to.eql(sound));
    await space.delete(route);
    await space.until(pool, ({ status }) => status.parent.length === 0);
    await space.until(policy, ({ status }) => status.ancestors.length === 0);
  });

  it("fails no request through 500 changes to routes and Backends", async () => {
    const moving = (index) => httpRoute("moving", [rule("/moving", backendRef(`churn-${index}`))]);
    const twins = await Promise.all([0, 1].map(() => startModelServer()));
    await space.apply(staticBackend("churn-0", web.port), moving(0));
    await untilServed("/moving");
    const following = watchForFailures([() => ask("/moving")]);
    await underTraffic(async () => {
      // Each round makes a Backend, moves a live route to it, edits a live Backend, adds a route and deletes the old Backend.
      for (let round = 1; round <= 100; round++) {
        await space.apply(staticBackend(`churn-${round}`, web.port), moving(round));
        await space.apply(staticBackend("web", twins[round % 2].port));
        await space.apply(httpRoute(`added-${round}`, [rule(`/added-${round}`, backendRef("web"))]));
        await space.delete(staticBackend(`churn-${round - 1}`, 80));
      }
      await space.apply(staticBackend("web", web.port));
      await untilServed("/added-100");
      await eventually(async () => (await ask("/web")).headers["x-served-by"] === "web");
    }).finally(async () => expect(await following.stop()).to.deep.equal([]));
    await Promise.all(twins.map((twin) => twin.close()));
    await space.until(httpRoute("added-100"), ({ status }) => isAccepted({ status: status.parents[0] }));
  });

  it("fails no request while a Secret is rotated, and logs neither key", async () => {
    await underTraffic(async () => {
      const earlier = provider.requests.length;
      await eventually(() => provider.requests.length > earlier);
      await space.apply(secret("key", { Authorization: "new-key" }));
      await eventually(() => provider.requests.at(-1).headers.authorization === "Bearer new-key");
    });
    expect(first.serve.stderr).not.to.match(/(old|new)-key/);
  });

  it("fails no request because of invalid objects, and says what is wrong with each", async () => {
    const broken = aiBackend("broken", "absent", provider);
    const filters = [
      { type: "ExtensionRef", extensionRef: { group: "gateway.kgateway.dev", kind: "TrafficPolicy", name: "auth" } },
    ];
    const guarded = httpRoute("guarded", [{ ...rule("/guarded", backendRef("web")), filters }]);
    const lambda = { accountId: "000000000000", lambda: { functionName: "f", endpointURL: `http://${web.address}` } };
    const borrowing = backend("borrowing", { type: "AWS", aws: lambda });
    await underTraffic(async () => {
      await space.apply(broken, guarded, borrowing);
      const refused = await space.until(broken, ({ status }) => conditionsOf(status).Accepted === "False Invalid");
      expect(refused.status.conditions[0].message).to.include(`Secret ${space.name}/absent does not exist`);
      await space.until(borrowing, ({ status }) => expect(status.conditions[0].message).to.include("identity"));
      await space.until(guarded, ({ status }) => expect(JSON.stringify(status)).to.include("TrafficPolicy"));
      await eventually(async () => (await ask("/guarded")).status === 500);

      await space.apply(secret("absent", { Authorization: "new-key" }));
      await space.until(broken, isAccepted);
    });
  });

  it("warns of a kgateway policy that it does not apply", async () => {
    const spec = { targetRefs: [{ group: "gateway.networking.k8s.io", kind: "Gateway", name: "gateway" }] };
    await space.apply(object("gateway.kgateway.dev/v1alpha1", "ListenerPolicy", "tuning", { spec }));
    await first.serve.waitFor(/ListenerPolicy is not supported, so Gateway .*gateway.* is served without it/);
  });

  it("fails no request while the API server restarts, and then follows it again", async () => {
    await underTraffic(async () => {
      await cluster.restart(async () => {
        await first.serve.waitFor(/cannot watch/);
        expect(await first.readiness()).to.deep.equal([200, 200]);
      });
      const route = httpRoute("after-restart", [rule("/after-restart", backendRef("web"))]);
      await space.apply(route);
      await untilServed("/after-restart");
      await space.until(route, ({ status }) => status !== undefined);
    });
  });

  it("writes nothing but its Lease to a quiet cluster", async () => {
    await eventually(async () => /^envoy_backends_kube_broken_watches 0$/m.test(await first.metrics()));
    // The status of a new object comes after the writes that earlier changes still needed.
    await space.apply(staticBackend("last-change", web.port));
    await space.until(staticBackend("last-change", 80), isAccepted);
    const before = first.proxy.writes().length;
    const renewals = () => first.proxy.calls.filter(({ method }) => method === "PUT").length;
    const renewed = renewals();
    await eventually(() => renewals() >= renewed + 3);
    expect(first.proxy.writes().slice(before)).to.deep.equal([]);
  });

  it("serves from every replica, and the other one writes once the leader has died", async () => {
    second = await startGatewayPod(cluster, { namespaces: [space, home], args: ARGS, host: "127.0.0.2" });
    expect([await first.isLeader(), await second.isLeader()]).to.deep.equal([true, false]);
    expect(second.proxy.writes()).to.deep.equal([]);
    await underTraffic(async () => {
      await first.serve.stop("SIGKILL");
      await space.apply(staticBackend("after-death", web.port));
      await space.until(staticBackend("after-death", 80), isAccepted);
    }, [second]);
    expect(await second.isLeader()).to.equal(true);
    // Its Envoy keeps the last config, and takes up the next `serve` that starts.
    expect((await ask("/web", first)).status).to.equal(200);
    await space.apply(httpRoute("after-death", [rule("/after-death", backendRef("after-death"))]));
    await first.restartServe();
    await untilServed("/after-death", first);
    await untilServed("/v1/chat/completions", first);
  });

  it("shows Envoy's metrics and nothing else of its admin interface, and drains before it stops", async () => {
    expect((await first.envoyPage("/metrics")).text).to.include("envoy_cluster_upstream_rq_total");
    for (const path of ["/config_dump", "/metrics/../../config_dump", "/stats"]) {
      expect((await first.envoyPage(path)).status).to.equal(404);
    }
    const connection = async () =>
      (await first.send({ port, path: "/web", headers: { connection: "keep-alive" } })).headers.connection;
    expect(await connection()).not.to.equal("close");
    await first.preStop();
    expect(await connection()).to.equal("close");
    expect(await first.serve.stop()).to.equal(0);
  });

  it("writes an access log", async () => {
    await eventually(() => expect(JSON.parse(first.envoy.stdout.split("\n")[0])).to.include.keys("status", "route"));
  });
});
