import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { runCommand } from "../support/command.js";
import { gateway } from "../support/objects.js";
import { temporaryFolder } from "../support/temporary-folder.js";
import { treeOf, validateFolder } from "../support/trees.js";

const REPOSITORY = "fixtures/flux";
const GATEWAY = "infrastructure/gateway/gateway.yaml";
const WIKI = "apps/teams/docs/wiki/app/httproute.yaml";
const CHAT = "apps/teams/ai/chat/app";
const SHOP = "apps/shop/base/httproute.yaml";
const KEYS = "components/api-keys/api-keys.yaml";

/** Each has the file, the text that is replaced, its replacement, and all that is then reported. */
const MISTAKES = {
  "a misspelt field beside a variable": [WIKI, "timeouts:", "timeout:", `${WIKI}:17 UnknownField`],
  "a path with no leading slash, which a CEL rule refuses": [
    WIKI,
    "value: /",
    "value: wiki",
    `${WIKI}:14 FieldValueInvalid`,
  ],
  "a listener that the Gateway lacks": [WIKI, "sectionName: https", "sectionName: tls", `${WIKI}:7 RouteNotAttached`],
  "a parent without its namespace": [WIKI, "      namespace: network\n", "", `${WIKI}:7 ReferenceNotFound`],
  "a Service that no chart makes": [WIKI, "wiki-web", "wkii-web", `${WIKI}:21 ReferenceNotFound`],
  "two listeners of one name": [GATEWAY, "- name: https", "- name: http", `${GATEWAY}:11 FieldValueDuplicate`],
  "an expression that Envoy cannot compile": [
    `${CHAT}/httproute.yaml`,
    "messages)",
    "messages",
    `${CHAT}/httproute.yaml:16 InvalidValue`,
  ],
  "a Secret that nothing supplies": [
    `${CHAT}/backend.yaml`,
    "name: anthropic",
    "name: antropic",
    `${CHAT}/backend.yaml:26 SecretNotFound`,
  ],
  "a duration with no unit in a component": [
    KEYS,
    "fillInterval: 1m",
    "fillInterval: 60",
    `${KEYS}:17 FieldValueTypeInvalid`,
  ],
  "a port that the Service of a base lacks, once for each overlay": [
    SHOP,
    "port: 8080",
    "port: 80",
    `${SHOP}:14 InvalidReference`,
    `${SHOP}:14 InvalidReference`,
  ],
};

describe("translate on a base whose overlays would take the same port", () => {
  it("translates the files as they are written, and says so", async () => {
    const folder = treeOf({
      "base/gateway.yaml": gateway("gateway", [{}]),
      "base/kustomization.yaml": { resources: ["gateway.yaml"] },
      "one/kustomization.yaml": { namespace: "one", resources: ["../base"] },
      "two/kustomization.yaml": { namespace: "two", resources: ["../base"] },
    });
    const { code, stdout, stderr } = await runCommand(["translate", folder, "-o", "json"]);
    expect([code, JSON.parse(stdout).listeners.length]).to.eql([0, 1]);
    expect(stderr).to.match(/^warning: .* Gateway two\/gateway: .*\[NotRendered\]\n$/);
  });
});

describe("a repository that is laid out for Flux", () => {
  it("passes validate with no warning, and has its unknown values counted", async () => {
    const { code, stdout } = await runCommand(["validate", ".", "--fail-on", "all"], { cwd: REPOSITORY });
    expect(stdout).to.match(/^\d+ valid, 0 invalid, \d+ skipped, 12 values known only after rendering; /);
    expect(code).to.equal(0);
  });

  it("has fewer unknown values with --var, and the given ones are judged", async () => {
    const run = async (domain) =>
      JSON.parse((await runCommand(["validate", REPOSITORY, "-o", "json", "--var", `DOMAIN=${domain}`])).stdout);
    const [sound, faulty] = await Promise.all([run("example.com"), run("Example_com")]);
    expect(sound.summary).to.include({ invalid: 0, unrendered: 8 });
    expect(sound.resources.find(({ kind, name }) => kind === "HTTPRoute" && name === "wiki").unrendered).to.eql([
      "spec.rules[0].timeouts.request",
      "spec.rules[0].backendRefs[0]",
    ]);
    const invalid = faulty.resources.filter(({ status }) => status === "invalid");
    expect(invalid.map(({ name }) => name)).to.have.members(["public", "wiki", "chat"]);
  });

  it("translates with its namespaces, the given variables and the defaults of the others", async () => {
    const args = ["translate", REPOSITORY, "--stub-secrets", "--exclude", "shop", "--exclude", "wiki", "-o", "json"];
    const [given, missing] = await Promise.all([
      runCommand([...args, "--var", "DOMAIN=example.com", "--var", "GPU_HOST=gpu.example.com"]),
      runCommand(args),
    ]);
    expect([given.code, given.stderr]).to.eql([0, ""]);
    expect(given.stdout).to.contain("backend_ai_models_0").and.contain("chat.example.com").and.contain("8000");
    expect(missing.code).to.equal(1);
    expect(missing.stderr).to.match(/httproute\.yaml:11:7: .* give that a value with --var/);
  });

  it("refuses a --var with no name, and does not repeat it", async () => {
    const { code, stderr } = await runCommand(["validate", REPOSITORY, "--var", "hunter2"]);
    expect(code).to.equal(2);
    expect(stderr).to.contain("--var takes NAME=VALUE").and.not.contain("hunter2");
  });

  for (const [mistake, [file, right, wrong, ...expected]] of Object.entries(MISTAKES)) {
    it(`has ${mistake} reported`, async () => {
      const folder = temporaryFolder();
      cpSync(REPOSITORY, folder, { recursive: true });
      writeFileSync(join(folder, file), readFileSync(join(folder, file), "utf8").replace(right, wrong));
      const { ok, findings } = await validateFolder(folder, { strict: true });
      expect(findings).to.eql(expected);
      expect(ok).to.equal(false);
    });
  }
});
