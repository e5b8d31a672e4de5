import { expect } from "chai";
import { toYaml } from "../bench/workload.js";
import { runCommand, startCommand, startServe } from "../support/command.js";
import { startEchoServer } from "../support/echo-server.js";
import { validateWithEnvoy } from "../support/envoy.js";
import { freePort, send } from "../support/http.js";
import { backendRef, gateway, object, route, rule, staticBackend } from "../support/objects.js";
import { exampleCrd, pluginProject } from "../support/plugin-project.js";
import { policy } from "../support/policies.js";

const CDN_LOOP = "envoy.extensions.filters.http.cdn_loop.v3";

const MODULES = {
  // It packs a filter that Envoy has and our bindings lack.
  "cdn.mjs": `
    import { create, createFileRegistry } from "@bufbuild/protobuf";
    import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
    import { httpFilter } from "envoy-backends/envoy";
    const field = [{ name: "cdn_id", jsonName: "cdnId", number: 1, type: 9, label: 1 }];
    const file = { name: "cdn.proto", package: "${CDN_LOOP}", syntax: "proto3", messageType: [{ name: "CdnLoopConfig", field }] };
    export const types = createFileRegistry(create(FileDescriptorProtoSchema, file), () => {});
    const filter = httpFilter("cdn", types.getMessage("${CDN_LOOP}.CdnLoopConfig"), { cdnId: "edge" });
    export default { group: "example.com", kind: "Cdn", attachesTo: [], resolve: () => 1, filters: () => [{ stage: "Fault", filter }] };`,
  "cdn-with-registry.mjs": `export { default, types as registry } from "./cdn.mjs";`,
  "token.mjs": `
    import { SecretValue } from "envoy-backends/sdk";
    export default {
      group: "example.com",
      kind: "Token",
      resolve: (_, context) => context.warn("OwnCode", "", "it is only a sample") ?? {},
      emit: () => ({ clusters: [], processor: { providers: [{ id: "own", token: new SecretValue("sk-own") }] } }),
    };`,
  "node_modules/@acme/limits/package.json": JSON.stringify({ exports: { import: "./index.mjs" } }),
  "node_modules/@acme/limits/index.mjs": `import limit from "../../../rate-limit.mjs"; export default [limit];`,
  "throws.mjs": `throw new Error("no licence\\nsecond line");`,
  "needy.mjs": `import "absent-dependency";`,
  "named.mjs": `export const plugin = {};`,
  "factory.mjs": `export default () => ({});`,
  "lame.mjs": `export default [{ group: "", kind: "A", resolve() {} }, { group: "", kind: "B" }];`,
  "typo.mjs": `export default { group: "", kind: "A", resolve() {}, reads: [undefined] };`,
  "registry.mjs": `export default { group: "", kind: "A", resolve() {} }; export const registry = [];`,
  "filters.mjs": `export default { group: "", kind: "A", resolve() {}, filters() { throw new Error("oops"); } };`,
};

describe("the flag --plugin", function () {
  this.timeout(120_000);
  let cwd, server;
  const shop = route(
    "shop",
    ["cart", "news"].map((name) => ({ name, ...rule(`/${name}`, backendRef("web")) })),
  );
  const limit = (spec) => policy("RateLimit", "limit", [[shop, "cart"]], spec);
  const site = () => [gateway("gateway", [{}]), staticBackend("web", server), shop];
  const run = (line, ...objects) => runCommand(line.split(" "), { cwd, input: toYaml(objects) });

  before(async () => {
    server = await startEchoServer();
    const crd = exampleCrd("RateLimit", { perMinute: { type: "integer", default: 2 } });
    cwd = pluginProject({ ...MODULES, "crd.yaml": toYaml([crd]) });
  });
  after(() => server.close());

  it("has serve limit a rule through Envoy, with a default from --crd and a type that our bindings lack", async () => {
    const port = await freePort();
    const flags = ["--plugin=rate-limit.mjs", "--plugin=./cdn.mjs", "--crd=crd.yaml", `--port=80=${port}`];
    const serve = await startServe(["-", ...flags], { cwd, input: toYaml([...site(), limit()]) });
    try {
      const statuses = [];
      for (const path of ["/cart", "/cart", "/cart", "/news"]) statuses.push((await send({ port, path })).status);
      expect(statuses).to.eql([200, 200, 429, 200]);
      expect(serve.stderr).not.to.match(/"level":"(error|warn)"/);
    } finally {
      await serve.stop();
    }
  });

  it("has translate print a bootstrap that Envoy accepts, from a package and with a module's registry", async () => {
    const flags = "--plugin @acme/limits --plugin cdn-with-registry.mjs --crd crd.yaml";
    const { code, stdout, stderr } = await run(`translate - --bootstrap -o json ${flags}`, ...site(), limit());
    expect([code, stderr]).to.eql([0, ""]);
    expect(stdout)
      .to.match(/"maxTokens": ?2/)
      .and.match(/"cdnId": ?"edge"/);
    await validateWithEnvoy(JSON.parse(stdout));
  });

  it("reads a file in a folder that holds only a plugin's kind", async () => {
    const untargeted = policy("RateLimit", "limit", [], { perMinute: 0 });
    const files = { "in/site.yaml": toYaml(site()), "in/limit.yaml": toYaml([untargeted]) };
    const options = { cwd: pluginProject(files) };
    const commands = ["validate", "translate", "serve"].map((name) =>
      startCommand([name, "in", "--plugin=rate-limit.mjs"], options),
    );
    try {
      await Promise.all(commands.map((command) => command.waitFor(/give a whole number above 0/)));
    } finally {
      await Promise.all(commands.map((command) => command.stop()));
    }
  });

  it("names the cure when translate meets a type that no registry has", async () => {
    const { code, stderr } = await run("translate - --plugin cdn.mjs", ...site());
    expect(code).to.equal(2);
    expect(stderr).to.match(/^error: .*cdn_loop\.v3\.CdnLoopConfig.*`registry`.*`typedStruct`\n$/);
  });

  it("treats a plugin's own SecretValue as a secret", async () => {
    const token = object("example.com/v1", "Token", "token");
    const line = "translate - --plugin token.mjs";
    const [hidden, shown] = await Promise.all([run(line, token), run(`${line} --show-secrets`, token)]);
    expect(hidden.stdout).to.include("[redacted]").and.not.include("sk-own");
    expect(shown.stdout).to.include("sk-own");
  });

  it("has validate report a plugin's errors, and ignore its own codes", async () => {
    const objects = [...site(), limit({ perMinute: 0 }), object("example.com/v1", "Token", "token")];
    const line = "validate - --plugin rate-limit.mjs --plugin token.mjs";
    const [all, some] = await Promise.all([run(line, ...objects), run(`${line} --ignore OwnCode`, ...objects)]);
    expect([all.code, some.code]).to.eql([1, 1]);
    expect(all.stdout).to.include("[OwnCode]");
    expect(some.stdout).to.include("spec.perMinute: give a whole number above 0").and.not.include("OwnCode");
  });

  for (const [line, cause] of [
    ["validate - --plugin ./absent.mjs", "there is no such file"],
    ["validate - --plugin absent", "no package that exports it"],
    ["serve - --plugin throws.mjs", "it failed with: no licence"],
    ["validate - --plugin needy.mjs", "absent-dependency"],
    ["validate - --plugin named.mjs", "it exports no plugin"],
    ["validate - --plugin factory.mjs", "give an object with a group and a kind"],
    ["validate - --plugin lame.mjs", "item 1 of its default export is not a plugin; give it the function resolve"],
    ["validate - --plugin typo.mjs", "make reads a list"],
    ["validate - --plugin registry.mjs", "createRegistry"],
    ["translate - --plugin filters.mjs", "it failed with: oops"],
  ]) {
    it(`refuses \`${line}\` in one line`, async () => {
      const { code, stdout, stderr } = await run(line);
      expect([code, stdout]).to.eql([2, ""]);
      expect(stderr)
        .to.match(/^error: --plugin .*\n$/)
        .and.include(cause);
    });
  }
});
