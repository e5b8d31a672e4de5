import { exec } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "chai";
import { load } from "js-yaml";
import { routedBackends, toYaml } from "../../bench/workload.js";
import { aiBackend, member } from "../../support/ai-backends.js";
import { COMMAND, runCommand } from "../../support/command.js";
import { startEchoServer } from "../../support/echo-server.js";
import { startEnvoy } from "../../support/envoy.js";
import { freePort, send } from "../../support/http.js";
import { backend, backendRef, gateway, route, service, staticBackend } from "../../support/objects.js";
import { temporaryFolder } from "../../support/temporary-folder.js";

describe("the translate command", () => {
  const EXAMPLE = "fixtures/examples/five-kinds.yaml";
  const translate = (objects, ...flags) => runCommand(["translate", "-", ...flags], { input: toYaml(objects) });
  const web = (port) => staticBackend("web", { host: "192.0.2.1", port });

  it("prints a golden case as the library does", async () => {
    const { code, stdout } = await runCommand(["translate", "fixtures/golden/lambda/input.yaml"]);
    expect(stdout).to.equal(readFileSync("fixtures/golden/lambda/expected.yaml", "utf8"));
    expect(code).to.equal(0);
  });

  it("prints secrets only when asked to, and the same in JSON as in YAML", async () => {
    const run = (...flags) => runCommand(["translate", EXAMPLE, ...flags]).then(({ stdout }) => stdout);
    const [yaml, json, shown] = await Promise.all([run(), run("-o", "json"), run("--show-secrets")]);
    const lists = ["clusters", "endpoints", "listeners", "routes", "secrets", "processor", "kubernetes", "statuses"];
    expect(Object.keys(JSON.parse(json))).to.eql(lists);
    expect(load(yaml)).to.eql(JSON.parse(json));
    expect(yaml).to.not.match(/demo-\w+-key/);
    expect(shown.match(/demo-\w+-key/g)).to.have.members(["demo-access-key", "demo-secret-key", "demo-openai-key"]);
  });

  it("prints the sections of --only in their usual order, in either format", async () => {
    const run = (...flags) => runCommand(["translate", EXAMPLE, ...flags]).then(({ stdout }) => stdout);
    const [all, yaml, json] = await Promise.all([
      run(),
      run("--only", "routes,clusters"),
      run("--only", "routes, routes,", "--only", "clusters", "-o", "json"),
    ]);
    const { clusters, routes } = load(all);
    for (const some of [load(yaml), JSON.parse(json)])
      expect(Object.entries(some)).to.eql(Object.entries({ clusters, routes }));
  });

  it("reports an error that lies outside the sections of --only", async () => {
    const { code, stdout, stderr } = await translate([backend("empty")], "--only", "routes");
    expect([code, stdout]).to.eql([1, "routes: []\n"]);
    expect(stderr).to.contain("error: Backend default/empty");
  });

  it("prints all that is sound beside an error, and exits 1", async () => {
    const { code, stdout, stderr } = await translate([backend("empty"), web(80)], "-n", "shop");
    expect(load(stdout).clusters.map(({ name }) => name)).to.eql(["backend_shop_web_0"]);
    expect(stderr).to.match(/^<stdin>:1:1: error: Backend shop\/empty: spec: /);
    expect(code).to.equal(1);
  });

  it("prints text beyond ASCII as UTF-8", async () => {
    const matches = [{ headers: [{ name: "x-city", value: "Zürich" }] }];
    const { stdout } = await translate([gateway("gateway", [{}]), route("r", [{ matches }])]);
    expect(stdout).to.contain("exact: Zürich");
  });

  it("names both files of an object that is defined in two ways", async () => {
    const cwd = temporaryFolder();
    for (const [file, port] of Object.entries({ "a.yaml": 80, "b.yaml": 81 }))
      writeFileSync(join(cwd, file), toYaml([web(port)]));
    const { stdout, stderr } = await runCommand(["translate", "b.yaml", "a.yaml"], { cwd });
    expect(stderr).to.contain("(a.yaml:1, b.yaml:1) [DuplicateObject]");
    expect(stdout).to.not.contain(".yaml");
  });

  it("treats absent Secrets as present under --stub-secrets", async () => {
    const objects = routedBackends(5).filter(({ kind }) => kind !== "Secret");
    const [without, stubbed] = await Promise.all([translate(objects), translate(objects, "--stub-secrets")]);
    expect([without.code, stubbed.code]).to.eql([1, 0]);
  });

  it("treats absent Services as present under --stub-services", async () => {
    const objects = [gateway("gateway", [{}]), route("r", [{ backendRefs: [{ name: "chart", port: 8080 }] }])];
    const [without, stubbed] = await Promise.all([translate(objects), translate(objects, "--stub-services")]);
    expect([without.code, stubbed.code]).to.eql([1, 0]);
    expect(stubbed.stdout).to.contain("cluster: kube_default_chart_8080");
  });

  it("keeps its stubs to itself: `serve` refuses both flags", async () => {
    for (const flag of ["--stub-secrets", "--stub-services"]) {
      const { code, stderr } = await runCommand(["serve", "absent.yaml", flag]);
      expect(stderr).to.contain(`unknown option '${flag}'`);
      expect(code).to.equal(2);
    }
  });

  it("caps a multipool's attempts under --max-attempts-per-priority", async () => {
    const pool = ["a", "b", "c", "d"].map((model) => member({}, { model }));
    const { stdout } = await translate([aiBackend("ai", [pool, pool])], "--max-attempts-per-priority", "4");
    expect(stdout).to.contain("maxAttemptsPerPriority: 4");
  });

  it("prints a bootstrap that Envoy serves from", async () => {
    const [server, port] = [await startEchoServer(), await freePort()];
    const objects = service("web", [server]);
    const routed = [
      gateway("gateway", [{ port }]),
      route("all", [{ backendRefs: [backendRef(objects[0], { port: 80 })] }]),
    ];
    const { stdout } = await translate([...objects, ...routed], "--bootstrap", "--listen-address", "127.0.0.1");
    const envoy = await startEnvoy(load(stdout));
    const { status } = await send({ port }).finally(() => Promise.all([envoy.stop(), server.close()]));
    expect(status).to.equal(200);
  });

  it("takes a closed pipe for no error", async () => {
    const file = join(temporaryFolder(), "many.yaml");
    writeFileSync(file, toYaml(routedBackends(100)));
    const { stdout, stderr } = await promisify(exec)(`set -o pipefail; node ${COMMAND} translate ${file} | head -1`, {
      shell: "bash",
    });
    expect([stdout, stderr]).to.eql(["clusters:\n", ""]);
  });

  const misuses = {
    "a bootstrap that holds secrets": [["--bootstrap"], /add --show-secrets/],
    "a limit of no connections": [["--bootstrap", "--max-connections=0"], /0 connections is not valid/],
    "a mistyped section": [["--only", "clusters,route"], /no section "route"; did you mean routes\?/],
    "a list of no sections": [["--only", ""], /no section is named; choose from clusters, endpoints, /],
    "a part of a bootstrap": [["--only", "clusters", "--bootstrap"], /--only .* cannot be used with .*--bootstrap/],
    "a mistyped flag": [["--stub-secret"], /Did you mean --stub-secrets/],
    "a Gateway that is not there": [["--gateway", "default/absent"], /default\/absent is not in the input/],
    "an address in the place of a CIDR": [["--allow-cidr", "127.0.0.1"], /write one such as 127\.0\.0\.0\/8/],
  };
  for (const [title, [flags, message]] of Object.entries(misuses)) {
    it(`refuses ${title} in one line`, async () => {
      const { code, stdout, stderr } = await runCommand(["translate", EXAMPLE, ...flags]);
      expect(stderr)
        .to.match(/^error: .*\n$/)
        .and.match(message);
      expect([code, stdout]).to.eql([2, ""]);
    });
  }
});
