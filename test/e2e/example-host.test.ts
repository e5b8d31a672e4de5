import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { toJson } from "@bufbuild/protobuf";
import { expect } from "chai";
import { startHost } from "../../docs/examples/host.js";
import { BootstrapSchema, registry } from "../../lib/envoy.js";
import { adsBootstrap } from "../../lib/xds/index.js";
import { conditionsOf, sharedCluster } from "../support/cluster.js";
import { startEnvoy } from "../support/envoy.js";
import { eventually } from "../support/eventually.js";
import { freePort, send } from "../support/http.js";
import { aiBackend, pod, secret } from "../support/kube-objects.js";
import { describeWithAddresses } from "../support/loopback.js";
import { startModelServers } from "../support/model-server.js";
import { llmService, serverPool } from "../support/pools.js";
import { startProvider } from "../support/provider.js";
import { watchForFailures } from "../support/steady-traffic.js";

describeWithAddresses("the example host", () => {
  let space, port, providers, servers;
  const cleanups = [];

  before(async function () {
    const cluster = await sharedCluster(this);
    [space, port] = [await cluster.namespace("host"), await freePort()];
    providers = await Promise.all(["old", "new"].map((name) => startProvider({ name, token: ["key-1", "key-2"] })));
    servers = await startModelServers(2);
    cleanups.push(...[...providers, ...servers].map(({ close }) => close));
    await space.apply(
      secret("key", { Authorization: "key-1" }),
      aiBackend("ai", "key", providers[0]),
      serverPool("llm", servers[0].port),
      llmService("models", [{ name: "llm" }], [{ name: "chat" }]),
      pod("old", "llm", servers[0].host),
    );

    const folder = mkdtempSync(join(tmpdir(), "host-"));
    cleanups.push(() => rmSync(folder, { recursive: true }));
    const adsAddress = `unix:${join(folder, "ads.sock")}`;
    const kube = { kubeConfig: cluster.kubeConfig(), namespaces: [space.name] };
    const host = await startHost({
      folder,
      address: "127.0.0.1",
      port,
      cluster: kube,
      allowCidrs: ["127.0.0.0/8"],
    });
    cleanups.push(host.close);
    cleanups.push((await startEnvoy(toJson(BootstrapSchema, adsBootstrap(adsAddress), { registry }))).stop);
  });
  after(async () => {
    for (const cleanup of cleanups.reverse()) await cleanup();
  });

  const ask = (name) =>
    send({ port, path: "/v1/chat/completions", headers: { host: `${name}.${space.name}` }, body: { model: "chat" } });
  const untilSaid = (name, text) => eventually(async () => expect((await ask(name)).text).to.include(text));

  it("serves an AI Backend and a pool, and changes a key, a host and the Pods without a failed request", async () => {
    await untilSaid("ai", "Hello from old");
    await untilSaid("llm", "Hello from pod-0");
    const traffic = watchForFailures([() => ask("ai"), () => ask("ai"), () => ask("llm"), () => ask("llm")]);
    try {
      await space.apply(secret("key", { Authorization: "key-2" }));
      await eventually(() => providers[0].requests.at(-1).headers.authorization === "Bearer key-2");
      await space.apply(aiBackend("ai", "key", providers[1]));
      await untilSaid("ai", "Hello from new");
      await space.apply(pod("new", "llm", servers[1].host));
      await space.delete(pod("old"));
      await eventually(async () => {
        for (let count = 0; count < 10; count++) expect((await ask("llm")).text).to.include("Hello from pod-1");
      });
    } finally {
      expect(await traffic.stop()).to.deep.equal([]);
    }
    for (const each of [aiBackend("ai", "key", providers[1]), serverPool("llm")]) {
      await space.until(each, ({ status }) => conditionsOf(status).Accepted === "True Accepted");
    }
  });

  it("type-checks against the built package", () => {
    const flags = [
      "--ignoreConfig",
      "--noEmit",
      "--strict",
      "--skipLibCheck",
      "--module",
      "nodenext",
      "--types",
      "node",
    ];
    execFileSync("node_modules/.bin/tsc", [...flags, "docs/examples/host.ts"], { stdio: "inherit" });
  });
});
