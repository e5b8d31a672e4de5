import { execFile, execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "chai";
import { load } from "js-yaml";
import { serialize, translate } from "../../lib/index.js";
import { aiBackend, member } from "../support/ai-backends.js";
import { COMMAND } from "../support/command.js";
import { fromCondaForge, needPrograms } from "../support/conda.js";
import { startEchoServer } from "../support/echo-server.js";
import { envoyEnvironment, startEnvoy } from "../support/envoy.js";
import { envoyBinary } from "../support/envoy-binary.js";
import { eventually } from "../support/eventually.js";
import { freePort, send } from "../support/http.js";
import { startLambda } from "../support/lambda.js";
import { backend, secret, staticBackend } from "../support/objects.js";
import { v1Pool } from "../support/pools.js";
import { temporaryFolder } from "../support/temporary-folder.js";

const page = readFileSync("docs/other-hosts.md", "utf8");
const blocks = [...page.matchAll(/^```[^\n]*\n(.*?)^```/gms)].map(([, code]) => code);
const blockWith = (text) => blocks.find((code) => code.includes(text)) ?? expect.fail(`the page has no "${text}"`);

/** The page's files, with ports that are free here. */
const manifestFor = ({ port }) => blockWith("kind: Backend").replace("port: 3000", `port: ${port}`);
const hostConfigFor = (port) => blockWith("cds_config").replace("port_value: 8080", `port_value: ${port}`);

const CURE = "These tests need jq. Put it on the PATH, or install micromamba, mamba or conda.";

function jqBinary() {
  const onPath = spawnSync("sh", ["-c", "command -v jq"], { encoding: "utf8" }).stdout.trim();
  if (onPath) return onPath;
  const bin = fromCondaForge("jq-1.8", ["jq=1.8"], CURE);
  return bin && join(bin, "jq");
}

/** The settings of a shell in a folder with these files, where the package is installed and the programs are on the PATH. */
function project(files) {
  const programs = {
    "node_modules/.bin/envoy-backends": `#!/bin/sh\nexec "${process.execPath}" "${COMMAND}" "$@"`,
    // Hot restart takes a machine-wide lock.
    "bin/envoy": `#!/bin/sh\nexec "${envoyBinary()}" --disable-hot-restart --concurrency 1 "$@"`,
    "bin/jq": `#!/bin/sh\nexec "${jqBinary()}" "$@"`,
  };
  const cwd = temporaryFolder({ "package.json": "{}", ...programs, ...files });
  for (const program of Object.keys(programs)) chmodSync(join(cwd, program), 0o755);
  const env = { ...envoyEnvironment(), PATH: `${join(cwd, "bin")}:${process.env.PATH}`, npm_config_offline: "true" };
  return { cwd, env };
}

const run = (commands, shell) => promisify(execFile)("bash", ["-c", commands], shell);

/** The page's Envoy, with these clusters in place of its file, and its route to the cluster in the header `x-cluster`. */
async function startHost(clusters) {
  const port = await freePort();
  const config = load(hostConfigFor(port).replace("cluster: backend_default_web_0", "cluster_header: x-cluster"));
  const [, filter] = /jq '(.*)'/s.exec(blockWith("cds.new"));
  const folder = temporaryFolder({
    "cds.json": execFileSync(jqBinary(), [filter], { input: JSON.stringify({ clusters }) }),
  });
  config.dynamic_resources.cds_config.path_config_source.path = join(folder, "cds.json");
  const envoy = await startEnvoy(config);
  const ask = (cluster, { headers, ...more } = {}) =>
    send({ port, headers: { "x-cluster": cluster, ...headers }, ...more });
  return { ...envoy, ask };
}

describe("our clusters in another Envoy, as the manual gives it", () => {
  let first;
  let second;

  before(async function () {
    needPrograms(this, jqBinary, CURE);
    [first, second] = await Promise.all(["first", "second"].map((name) => startEchoServer({ name })));
  });
  after(() => Promise.all([first?.close(), second?.close()]));

  it("serves from a CDS file, follows a change, and keeps the file when a manifest is wrong", async () => {
    const port = await freePort();
    const shell = project({ "manifests/web.yaml": manifestFor(first), "envoy.yaml": hostConfigFor(port) });
    const cds = join(shell.cwd, "cds.json");
    const answerer = async () => (await send({ port })).headers["x-echo"];
    function record(server) {
      writeFileSync(join(shell.cwd, "manifests/web.yaml"), manifestFor(server));
      return run(blockWith("cds.new"), shell);
    }

    await record(first);
    expect(statSync(cds).mode & 0o777).to.equal(0o600);
    const envoy = spawn("bash", ["-c", `exec ${blockWith("envoy -c")}`], { ...shell, stdio: "ignore" });
    const closed = once(envoy, "close");
    try {
      expect(await eventually(answerer)).to.equal("first");
      await record(second);
      await eventually(async () => (await answerer()) === "second");

      const lastGood = readFileSync(cds, "utf8");
      expect(await record({ port: 0 }).catch(({ code }) => code)).to.equal(1);
      expect(readFileSync(cds, "utf8")).to.equal(lastGood);
    } finally {
      envoy.kill();
      await closed;
    }
  });

  // Envoy Gateway is not run here. Envoy gets what the patch would put in the place of the rule's cluster.
  it("writes an EnvoyPatchPolicy whose cluster Envoy serves under the rule's name", async () => {
    const shell = project({ "manifests/web.yaml": manifestFor(first) });
    await run(blockWith("EnvoyPatchPolicy"), shell);
    const { jsonPatches } = JSON.parse(readFileSync(join(shell.cwd, "patch.json"), "utf8")).spec;
    expect(jsonPatches.map(({ name }) => name)).to.eql(["httproute/default/web/rule/0"]);
    const host = await startHost([jsonPatches[0].operation.value]);
    const { headers } = await host.ask("httproute/default/web/rule/0").finally(host.stop);
    expect(headers["x-echo"]).to.equal("first");
  });

  describe("with a cluster alone", () => {
    const KEYS = { accessKeyId: "AKIDSECRET", secretAccessKey: "secret-from-the-secret" };
    const ask = (name, request?) => host.ask(`backend_default_${name}_0`, request);
    let host;
    let lambda;
    let unreached;
    let refused;

    before(async () => {
      lambda = await startLambda({ keys: [KEYS], handler: () => ({ status_code: 201, body: "made" }) });
      unreached = await startEchoServer();
      refused = await startEchoServer({ host: "127.0.0.2" });
      const aws = {
        auth: { type: "Secret", secretRef: { name: "aws" } },
        lambda: { accountId: "123456789012", functionName: "f", endpointURL: `http://127.0.0.1:${lambda.port}` },
      };
      const groups = ["down", "web"].map((name) => ({ backendRefs: [{ name }] }));
      const objects = [
        staticBackend("web", first),
        staticBackend("down", { host: "127.0.0.1", port: await freePort() }),
        backend("groups", { priorityGroups: groups }),
        backend("proxy", { dynamicForwardProxy: {} }),
        backend("lambda", { aws }),
        secret("aws", { accessKey: KEYS.accessKeyId, secretKey: KEYS.secretAccessKey }),
        aiBackend("ai", member({ ...unreached, token: "token" })),
        v1Pool("pool"),
      ];
      const translation = translate(objects, {
        kgateway: "any",
        allowCidrs: ["127.0.0.1/32"],
        processorAddress: `unix:${join(temporaryFolder(), "absent.sock")}`,
      });
      expect(translation.diagnostics).to.eql([]);
      host = await startHost(load(serialize(translation, { only: ["clusters"], showSecrets: true })).clusters);
    });
    after(() => Promise.all([host?.stop(), lambda?.close(), unreached?.close(), refused?.close()]));

    it("fails over between priority groups", async () => {
      expect((await ask("groups")).headers["x-echo"]).to.equal("first");
    });

    it("forwards a request to its Host, unless that is a refused address", async () => {
      const { headers } = await ask("proxy", { headers: { host: `127.0.0.1:${second.port}` } });
      expect(headers["x-echo"]).to.equal("second");
      expect((await ask("proxy", { headers: { host: `127.0.0.2:${refused.port}` } })).status).to.equal(503);
    });

    it("signs a Lambda's call, which then has the client's own parameters", async () => {
      const { status, text } = await ask("lambda", { body: "a", headers: { "x-amz-log-type": "Tail" } });
      expect([status, text]).to.eql([201, "made"]);
      expect(lambda.invocations[0].headers).to.include({ "x-amz-log-type": "Tail" });
    });

    it("accepts the file, which leaves out the picker's cluster", async () => {
      expect(await host.stat("cds.update_success")).to.equal(1);
    });

    it("sends nothing to an AI Backend", async () => {
      const { status } = await ask("ai", { path: "/v1/chat/completions", body: { model: "m", messages: [] } });
      expect([status, unreached.requests]).to.eql([500, []]);
    });
  });
});
