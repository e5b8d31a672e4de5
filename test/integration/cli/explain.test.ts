import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect } from "chai";
import { explain, parseManifests } from "../../../lib/index.js";
import { runCommand } from "../../support/command.js";
import { temporaryFolder } from "../../support/temporary-folder.js";

const page = readFileSync("docs/explain.md", "utf8");
const [, shop] = /^```yaml fragment\n(.*?)^```/ms.exec(page);
const examples = [...page.matchAll(/^```console\n\$ npx envoy-backends explain (.*?)\n(.*?)^```/gms)];
const CART = ["--url", "http://shop.example.com/cart"];

describe("the command explain", () => {
  const cwd = temporaryFolder();
  const run = (args, input) => runCommand(["explain", ...args], { cwd, input });
  before(() => {
    writeFileSync(join(cwd, "shop.yaml"), shop);
    symlinkSync(resolve("fixtures"), join(cwd, "fixtures"));
  });

  it("prints what its page shows", async () => {
    expect(examples).to.have.length(3);
    for (const [, line, stdout] of examples) {
      const args = line.match(/'[^']*'|\S+/g).map((word) => word.replaceAll("'", ""));
      expect(await run(args)).to.eql({ code: 0, stdout, stderr: "" });
    }
  });

  it("prints the library's answer as JSON, and takes a body from stdin", async () => {
    const { code, stdout } = await run(["shop.yaml", ...CART, "-d", "@-", "--no-stub-services", "-o", "json"], "a=b");
    const { objects } = parseManifests(shop, { file: "shop.yaml" });
    const expected = await explain(objects, { url: CART[1], body: "a=b" }, { stubServices: false });
    expect([code, expected.status]).to.eql([0, 500]);
    expect(JSON.parse(stdout)).to.eql(expected);
  });

  it("reads a Flux repository, with its namespaces and variables, and without its Services and Secrets", async () => {
    const args = ["fixtures/flux", "--var", "DOMAIN=example.com", "--url", "https://wiki.example.com", "-o", "json"];
    const { code, stdout } = await run(args);
    expect(code).to.equal(0);
    expect(JSON.parse(stdout).backends).to.eql([{ kind: "Service", namespace: "docs", name: "wiki-web", weight: 1 }]);
  });

  it("exits with 1 if no listener takes the URL, or if a document cannot be read", async () => {
    const closed = await run(["shop.yaml", "--url", "shop.example.com:81"]);
    expect(closed.code).to.equal(1);
    expect(closed.stdout).to.contain("the listeners take http://*:80");
    const unread = await run(["shop.yaml", "-", ...CART], "a: [");
    expect(unread.code).to.equal(1);
    expect(unread.stdout).to.contain("Service default/cart");
  });

  describe("in a Flux repository", () => {
    const chat = ["fixtures/flux", "--url", "https://chat.example.com/v1/chat/completions", "-H", "api-key: hush"];
    const request = [...chat, "-d", '{"model": "any", "messages": []}', "-o", "json", "--var", "DOMAIN=example.com"];
    const PATCHES =
      "warning: no patch is applied to HTTPRoute shop-staging/shop or HTTPRoute shop/shop; pipe in the output of kustomize build\n";

    it("takes namespaces from the kustomizations, and variables from --var, Flux and their defaults", async () => {
      const { code, stdout, stderr } = await run([...request, "--var", "GPU_HOST=192.0.2.7"]);
      expect({ code, stderr }).to.eql({ code: 0, stderr: PATCHES });
      const { route, backends, shares } = JSON.parse(stdout);
      expect(route).to.include({ name: "chat", file: "fixtures/flux/apps/teams/ai/chat/app/httproute.yaml", line: 13 });
      expect(backends).to.eql([{ kind: "Backend", namespace: "ai", name: "models", weight: 1 }]);
      expect(shares[0].attempts.map(({ host, model }) => [host, model])).to.eql([
        ["192.0.2.7:8000", "qwen3"],
        ["api.anthropic.com", "claude-sonnet-4-5"],
      ]);
      expect(stdout).not.to.contain("hush");
    });

    it("names the variables that have no value", async () => {
      const { stderr } = await run(chat);
      expect(stderr).to.equal(
        `warning: there is no value for DOMAIN or GPU_HOST; give each with --var NAME=VALUE\n${PATCHES}`,
      );
    });
  });

  for (const [cause, args] of [
    ["--url", []],
    ["in quotes", [...CART, "-H", "Authorization:", "hush"]],
    ["has no value", [...CART, "-H", "Authorization:Bearer", "hush"]],
    ["no name and colon", [...CART, "-H", "Bearer hush"]],
    ["cannot be read", [...CART, "-d", "@absent.json"]],
    ["is not in the input", [...CART, "--gateway", "default/absent"]],
  ]) {
    it(`answers wrong usage with one line that says "${cause}"`, async () => {
      const { code, stdout, stderr } = await run(["shop.yaml", ...args]);
      expect({ code, stdout }).to.eql({ code: 2, stdout: "" });
      expect(stderr)
        .to.match(/^error: .*\n$/)
        .and.contain(cause)
        .and.not.contain("hush");
    });
  }
});
