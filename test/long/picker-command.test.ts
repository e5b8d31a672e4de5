import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "chai";
import { HealthCheckResponse_ServingStatus } from "../../schemas/generated/proto/grpc/health/v1/health_pb.js";
import { createAuthority } from "../support/certificates.js";
import { runCommand, startCommand } from "../support/command.js";
import { startEnvoy } from "../support/envoy.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort, send } from "../support/http.js";
import { describeWithAddresses } from "../support/loopback.js";
import { holdReplies, startModelServers } from "../support/model-server.js";
import { backendRef, route, rule } from "../support/objects.js";
import { connectToPicker } from "../support/picker-client.js";
import { inferenceModel, namesPicker, pickerService, podsOf, serverPool, v1Pool } from "../support/pools.js";

const ANY_PORTS = ["--address", "127.0.0.1:0", "--admin-address", "127.0.0.1:0"];

const portOf = (address) => Number(address.split(":").at(-1));

/** Someone else's config, as for the first pickers: it names no pool, and reads the pick from the header `target-pod`. */
function foreignConfig(port, pickerPort) {
  const typed = (type, fields = {}) => ({ "@type": `type.googleapis.com/envoy.extensions.${type}`, ...fields });
  const address = (portValue) => ({ socketAddress: { address: "127.0.0.1", portValue } });
  const routes = [{ match: { prefix: "/" }, route: { cluster: "pods" } }];
  const picker = typed("filters.http.ext_proc.v3.ExternalProcessor", {
    grpcService: { envoyGrpc: { clusterName: "picker" } },
    messageTimeout: "20s",
    processingMode: { requestBodyMode: "BUFFERED" },
  });
  const manager = typed("filters.network.http_connection_manager.v3.HttpConnectionManager", {
    statPrefix: "http",
    routeConfig: { virtualHosts: [{ name: "all", domains: ["*"], routes }] },
    httpFilters: [
      { name: "picker", typedConfig: picker },
      { name: "router", typedConfig: typed("filters.http.router.v3.Router") },
    ],
  });
  const options = "upstreams.http.v3.HttpProtocolOptions";
  const clusters = [
    {
      name: "pods",
      type: "ORIGINAL_DST",
      lbPolicy: "CLUSTER_PROVIDED",
      originalDstLbConfig: { useHttpHeader: true, httpHeaderName: "target-pod" },
    },
    {
      name: "picker",
      loadAssignment: {
        clusterName: "picker",
        endpoints: [{ lbEndpoints: [{ endpoint: { address: address(pickerPort) } }] }],
      },
      typedExtensionProtocolOptions: {
        [`envoy.extensions.${options}`]: typed(options, { explicitHttpConfig: { http2ProtocolOptions: {} } }),
      },
    },
  ];
  const listeners = [{ address: address(port), filterChains: [{ filters: [{ name: "http", typedConfig: manager }] }] }];
  return { staticResources: { listeners, clusters } };
}

describeWithAddresses("the picker command", () => {
  let folder;
  let servers;
  let cleanups = [];

  before(async () => {
    folder = mkdtempSync(join(tmpdir(), "picker-"));
    servers = await startModelServers(2);
  });
  afterEach(async () => {
    for (const cleanup of cleanups) await cleanup();
    cleanups = [];
  });
  after(async () => {
    await Promise.all(servers.map((server) => server.close()));
    rmSync(folder, { recursive: true });
  });

  function write(name, text) {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  }
  const manifest = (objects) => write("pool.yaml", objects.map((object) => JSON.stringify(object)).join("\n---\n"));

  async function startPicker(objects, ...flags) {
    const picker = startCommand(["picker", "--pool", "default/pool", manifest(objects), ...ANY_PORTS, ...flags]);
    cleanups.push(() => picker.stop("SIGKILL"));
    const { address, adminAddress } = JSON.parse((await picker.waitFor(/^.*the picker is listening.*$/m))[0]);
    return Object.assign(picker, {
      port: portOf(address),
      admin: (path) => send({ port: portOf(adminAddress), path }),
    });
  }

  async function gatewayFor(pool, service) {
    const objects = [pool, ...podsOf(pool, servers), ...service, route("route", [rule("/", backendRef(pool))])];
    const gateway = await startGateway(objects, { translate: { hostPickers: "none" } });
    cleanups.push(gateway.stop);
    return gateway;
  }

  it("serves its pool, follows the files, and on SIGTERM leaves without cutting a reply", async () => {
    const pool = serverPool("pool", servers[0].port);
    const objectsWith = (server) => [pool, inferenceModel("m", pool), ...podsOf(pool, [server])];
    const picker = await startPicker(objectsWith(servers[0]));
    const gateway = await gatewayFor(pool, pickerService("pool-endpoint-picker", picker.port));
    const post = (stream?) => gateway.send({ body: { model: "m", stream } });
    expect((await post()).headers["x-served-by"]).to.equal("pod-0");
    expect((await picker.admin("/readyz")).status).to.equal(200);
    expect((await picker.admin("/metrics")).text).to.match(
      /^envoy_backends_picker_requests_total\{.*model="m".*\} 1$/m,
    );

    manifest([]);
    await eventually(async () => (await picker.admin("/readyz")).status === 503);
    const client = connectToPicker(`http://127.0.0.1:${picker.port}`);
    const { status } = await client.health.check({ service: "readiness" }).finally(client.close);
    expect(status).to.equal(HealthCheckResponse_ServingStatus.NOT_SERVING);
    manifest(objectsWith(servers[1]));
    await eventually(async () => (await post()).headers["x-served-by"] === "pod-1");

    const release = holdReplies(servers);
    const replies = [post(true), post(false)];
    await eventually(() => servers[1].open === 2);
    expect(await picker.stop()).to.equal(0);
    release();
    for (const { text } of await Promise.all(replies)) expect(text).to.contain('"total_tokens":9');
    expect(picker.stdout).to.equal("");
  });

  it("serves over TLS a pool that names it, and on SIGTERM waits for the replies that pass through it", async () => {
    const { cert, key } = createAuthority().issue("any-name.test");
    const pool = v1Pool("pool", [servers[0].port], namesPicker("picker"));
    const flags = ["--tls-cert", write("cert.pem", cert), "--tls-key", write("key.pem", key)];
    const picker = await startPicker([pool, ...podsOf(pool, [servers[1]])], ...flags);
    const gateway = await gatewayFor(pool, pickerService("picker", picker.port, { tls: true }));

    const release = holdReplies(servers);
    const reply = gateway.send({ body: { model: "m", stream: true } });
    await eventually(() => servers[1].open === 1);
    const exited = picker.stop();
    await picker.waitFor(/draining/);
    expect((await picker.admin("/readyz")).status).to.equal(503);
    release();
    expect((await reply).text).to.contain("[DONE]");
    expect(await exited).to.equal(0);
  });

  it("serves a gateway of someone else's that expects target-pod", async () => {
    const pool = v1Pool("pool", [servers[0].port]);
    const picker = await startPicker([pool, ...podsOf(pool, [servers[1]])], "--destination-header", "target-pod");
    const port = await freePort();
    cleanups.push((await startEnvoy(foreignConfig(port, picker.port))).stop);
    for (const body of [{ model: "m" }, undefined]) {
      const { headers } = await send({ port, body, headers: { "target-pod": servers[0].address } });
      expect(headers["x-served-by"]).to.equal("pod-1");
    }
  });

  it("is deployed with the flags that `translate` was given for pools", async () => {
    const flags = ["--max-body-bytes", "9", "--undeclared-models", "pass", "--destination-header", "target-pod"];
    const args = ["translate", manifest([serverPool("pool")]), "-o", "json", "--override-host", ...flags];
    const { clusters, kubernetes } = JSON.parse((await runCommand(args)).stdout);
    expect(clusters[0]).to.have.property("loadBalancingPolicy");
    const [container] = kubernetes.find(({ kind }) => kind === "Deployment").spec.template.spec.containers;
    expect(container.args.slice(-flags.length)).to.deep.equal(flags);
  });

  it("names the cure for each mistake in its use", async () => {
    const file = manifest([serverPool("twin"), v1Pool("twin"), { ...serverPool("bad"), spec: {} }]);
    const cases = [
      [["--pool", "twin"], "NAMESPACE/NAME"],
      [["--pool", "default/absent"], "does not exist; create it, or correct --pool"],
      [["--pool", "default/twin"], "add --kind"],
      [["--pool", "default/bad"], "spec.targetPort"],
      [["--pool", "default/twin", "--kind", "Pod"], "is not a kind of pool"],
      [["--pool", "default/twin", "--tls-cert", file], "give both"],
      [["--pool", "default/twin", "--max-sheddable-kv-cache-usage", "80"], "from 0 to 1"],
      [["--pool", "default/twin", "--kind", "LLMServerPool", "--address", servers[0].address], "it is in use"],
    ];
    const checks = cases.map(async ([flags, advice]) => {
      const { code, stderr } = await runCommand(["picker", file, ...flags]);
      expect([code, stderr.includes(advice)], stderr).to.deep.equal([2, true]);
    });
    await Promise.all(checks);
  });
});
