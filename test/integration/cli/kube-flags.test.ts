import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "chai";
import { runCommand, startCommand } from "../../support/command.js";
import { eventually } from "../../support/eventually.js";
import { listen } from "../../support/http.js";

describe("the commands, without a working cluster", () => {
  let folder, server, onConnection;

  before(async () => {
    folder = mkdtempSync(join(tmpdir(), "kubeconfig-"));
    server = await listen(createServer((socket) => onConnection(socket.on("error", () => {}))));
  });
  after(async () => {
    await server.close();
    rmSync(folder, { recursive: true });
  });

  function withKubeconfig(text) {
    const file = join(folder, "config");
    writeFileSync(file, text);
    return { env: { KUBECONFIG: file } };
  }
  const toServer = () =>
    withKubeconfig(
      JSON.stringify({
        "current-context": "test",
        clusters: [{ name: "test", cluster: { server: `https://127.0.0.1:${server.port}` } }],
        users: [{ name: "test", user: { token: "a-token" } }],
        contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
      }),
    );

  async function expectOneLine(args, options, pattern) {
    const { code, stdout, stderr } = await runCommand(args, options);
    expect(stderr)
      .to.match(/^error: .*\n$/)
      .and.to.match(pattern);
    expect({ code, stdout }).to.deep.equal({ code: 2, stdout: "" });
    return stderr;
  }

  for (const args of [
    ["serve", "--kube"],
    ["picker", "--pool", "default/llm"],
  ]) {
    it(`${args[0]} names the cause and the cure of an unreachable cluster`, async () => {
      onConnection = (socket) => socket.destroy();
      await expectOneLine(
        args,
        toServer(),
        /cannot reach the cluster at https:\/\/127\.0\.0\.1:\d+ \(.+\); check that/,
      );
    });
  }

  it("serve never quotes a kubeconfig that it cannot read", async () => {
    const stderr = await expectOneLine(
      ["serve", "--kube"],
      withKubeconfig("users: [{token: a-token"),
      /set KUBECONFIG/,
    );
    expect(stderr).not.to.include("a-token");
    await expectOneLine(["serve", "--kube"], withKubeconfig("clusters: []"), /no current context/);
  });

  it("serve stops when told to, while it waits for the cluster", async () => {
    let connected = false;
    onConnection = () => {
      connected = true;
    };
    const command = startCommand(["serve", "--kube"], toServer());
    await eventually(() => connected);
    expect(await command.stop()).to.equal(0);
    expect(command.stderr).to.equal("");
  });

  it("serve refuses flags that do not fit together, and bad values", async () => {
    const cases = [
      [["--kube", "a.yaml"], /either the manifests to serve, or --kube/],
      [["a.yaml", "--namespaces", "a"], /--namespaces works only with --kube/],
      [["--kube", "-n", "a"], /cannot be used with/],
      [["--kube", "--namespaces", "a,,b"], /commas/],
      [["--kube", "--controller-name", "mine"], /DOMAIN\/PATH/],
      [["--kube", "--lease", "mine"], /NAMESPACE\/NAME/],
      [["--kube", "--lease", "a/b..c"], /with a name of at most 253/],
      [["--kube", "--gateway-service", "a/b.c"], /with a name of at most 63/],
      [["--kube", "--controller-name", "a.-b/c"], /DOMAIN\/PATH/],
      [["--kube", "--bound-ports", "1-2"], /--bound-ports works only with --service-per-gateway/],
      [["--kube", "--service-per-gateway", "--bound-ports", "2-1"], /give 1 to 5000 ports/],
      [["--kube", "--service-per-gateway", "--namespaces", "a"], /add default to --namespaces/],
      [["--kube", "--picker-replicas", "0"], /whole number/],
      [["--kube", "--picker-limit", "memory=1GB"], /RESOURCE=AMOUNT/],
    ];
    for (const [args, pattern] of cases) await expectOneLine(["serve", ...args], toServer(), pattern);
  });
});
