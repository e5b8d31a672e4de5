import { readFileSync } from "node:fs";
import { expect } from "chai";
import { runCommand } from "../../support/command.js";
import { backendRef, gateway, object, route, rule } from "../../support/objects.js";
import { temporaryFolder } from "../../support/temporary-folder.js";

const GOOD = `apiVersion: gateway.kgateway.dev/v1alpha1
kind: Backend
metadata: { name: a }
spec:
  type: Static
  static:
    hosts:
      - host: a.example
        port: 80
`;
const ODD_FILE = "odd, 100% <&>.yaml";

describe("the validate command", () => {
  const cwd = temporaryFolder({
    "good.yaml": GOOD,
    "warning.yaml": GOOD.replace("80", "0443"),
    [ODD_FILE]: `${GOOD}        "<a>&\\"%\\n::error::\\x01": 1\n---\nkind: Deployment\napiVersion: apps/v1\n`,
    "widget.yaml": "apiVersion: test.example.com/v1\nkind: Widget\nmetadata: { name: a }\n",
    "crds/widget.yaml": readFileSync("fixtures/admission/widget-crd.yaml"),
    "chart/Chart.yaml": "name: chart",
    "chart/templates/a.yaml": GOOD,
  });
  const run = (args, input?) => runCommand(["validate", ...args], { cwd, input, env: { GITHUB_WORKSPACE: cwd } });
  const runOdd = async (format) => {
    const { code, stdout, stderr } = await run([ODD_FILE, "warning.yaml", "-o", format]);
    expect([code, stderr]).to.deep.equal([1, ""]);
    return stdout;
  };

  it("reads stdin and folders, and sums up", async () => {
    expect(await run(["-", ".", "--exclude", "odd*", "--exclude", "crds"], GOOD)).to.deep.equal({
      code: 0,
      stderr: "",
      stdout: [
        "warning.yaml:9:9: warning: Backend default/a: spec.static.hosts[0].port: starts with 0, so it is read as octal " +
          "(0443 is 291); drop the 0, or quote it [SurprisingNumber]",
        "3 valid, 0 invalid, 0 skipped, 1 warning; passed over 2 unrelated files, 1 folder of Helm templates, 2 excluded paths",
        'To check a chart, pipe in the rendered output: "helm template . | envoy-backends validate -"\n',
      ].join("\n"),
    });
  });

  const EXITS = [
    ["warning.yaml --strict", 1, "1 invalid"],
    ["warning.yaml --strict --ignore SecretNotFound,SurprisingNumber", 0, "1 valid"],
    ["widget.yaml", 1, "[NothingChecked]"],
    ["widget.yaml -o junit", 1, '<failure type="NothingChecked"'],
    ["widget.yaml --crd crds", 0, "1 valid"],
    ["good.yaml --kgateway 2.5", 2, "2.4, any"],
    ["absent.yaml", 2, "absent.yaml does not exist"],
    ["good.yaml --crd good.yaml", 2, "holds no CustomResourceDefinition"],
    ["good.yaml --ignore SecretsNotFound", 2, "did you mean SecretNotFound?"],
    ["good.yaml --fail-on ZeroWeight", 2, "did you mean ZeroWeights?"],
    ["good.yaml --gateway edge", 2, "write NAMESPACE/NAME"],
    ["good.yaml -n Team", 2, "lower-case"],
    ["good.yaml -o xml", 2, "junit"],
  ];
  for (const [args, code, text] of EXITS) {
    it(`exits ${code} for ${args}`, async () => {
      const result = await run(args.split(" "));
      expect(result.code).to.equal(code);
      expect(code === 2 ? result.stderr : result.stdout).to.contain(text);
    });
  }

  it("names the --kgateway flag that a Backend needs, and takes it", async () => {
    const untyped = GOOD.replace("  type: Static\n", "");
    expect((await run(["-"], untyped)).stdout).to.contain("pass --kgateway 2.4");
    expect((await run(["-", "--kgateway", "2.4"], untyped)).code).to.equal(0);
  });

  it("loads kgateway's further schemas only when the input or a flag needs them", async () => {
    const policy = "apiVersion: gateway.kgateway.dev/v1alpha1\nkind: TrafficPolicy\nmetadata: { name: a }\nspec: {}\n";
    const loadedBy = async (args, input?) => {
      const { stderr } = await runCommand(["validate", ...args], { cwd, input, env: { NODE_DEBUG: "module" } });
      return [...new Set(stderr.match(/kgateway-\w+(?=\.cjs)/g))];
    };
    const loaded = [loadedBy(["good.yaml"]), loadedBy(["good.yaml", "--kgateway", "2.4"]), loadedBy(["-"], policy)];
    expect(await Promise.all(loaded)).to.deep.equal([[], ["kgateway-backends"], ["kgateway-policies"]]);
  });

  it("writes JSON", async () => {
    const { summary, resources } = JSON.parse(await runOdd("json"));
    expect(summary).to.deep.equal({ valid: 1, invalid: 1, skipped: 1 });
    expect(resources[0]).to.deep.nested.include({
      file: ODD_FILE,
      line: 1,
      "diagnostics[0].code": "UnknownField",
      "diagnostics[0].line": 10,
    });
  });

  it("writes JUnit, escaped for XML", async () => {
    const xml = await runOdd("junit");
    expect(xml).to.contain('<testsuites name="envoy-backends" tests="3" failures="1" errors="0" skipped="1">');
    expect(xml).to.contain('<testsuite name="odd, 100% &lt;&amp;&gt;.yaml"');
    expect(xml).to.contain("hosts[0].&lt;a&gt;&amp;&quot;%\\u000a::error::\\u0001: unknown field");
    expect(xml).to.contain("<system-out>warning.yaml:9:9: warning:");
  });

  it("writes SARIF, with each file as a URI", async () => {
    const [{ tool, results }] = JSON.parse(await runOdd("sarif")).runs;
    expect(results.map(({ level, ruleIndex }) => `${level} ${tool.driver.rules[ruleIndex].id}`)).to.deep.equal([
      "error UnknownField",
      "warning SurprisingNumber",
    ]);
    expect(results[0].locations[0].physicalLocation).to.deep.equal({
      artifactLocation: { uri: "odd%2C%20100%25%20%3C%26%3E.yaml" },
      region: { startLine: 10, startColumn: 9 },
    });
  });

  it("writes nothing that SARIF takes for a placeholder or a link", async () => {
    const { stdout } = await run(["-", "-o", "sarif"], `${GOOD}"{0}[a](1)": 1\n`);
    expect(JSON.parse(stdout).runs[0].results[0].message.text).to.contain("{{0}}\\[a\\](1): unknown field");
  });

  it("writes GitHub annotations, into which a manifest cannot put a command", async () => {
    const lines = (await runOdd("github")).trimEnd().split("\n");
    expect(lines).to.have.length(3);
    expect(lines[0]).to.match(
      /^::error file=odd%2C 100%25 <&>\.yaml,line=10,col=9,title=UnknownField::Backend .*"%25\\u000a::error/,
    );
    expect(lines[1]).to.match(/^::warning file=warning\.yaml,line=9,/);
  });
});

describe("the validate command, given routes", () => {
  const text = (...objects) => objects.map((one) => JSON.stringify(one)).join("\n---\n");
  const nas = object("gateway.envoyproxy.io/v1alpha1", "Backend", "nas");
  const sticky = { sessionPersistence: { sessionName: "s" } };
  const cwd = temporaryFolder({
    "advised.yaml": text(gateway("gateway", [{}]), route("r", [sticky, {}])),
    "others/route.yaml": text(route("r", [rule("/", { ...backendRef(nas), kind: "Upstream" })])),
    "others/upstream.yaml": text({ ...nas, kind: "Upstream" }),
  });
  const run = (args) => runCommand(["validate", ...args.split(" ")], { cwd });

  /** The codes of the warnings that a report says have failed the run. */
  const FAILURES = {
    text: (out) => /^These warnings fail the run: (.*)/m.exec(out)?.[1].split(", ") ?? [],
    github: (out) => /^::error.*: (.*)/m.exec(out)?.[1].split(", ") ?? [],
    json: (out) => JSON.parse(out).resources[1].diagnostics.flatMap(({ code, fails }) => (fails ? code : [])),
    junit: (out) => out.match(/(?<=<failure type=")\w+/g) ?? [],
    sarif(out, code) {
      const [{ invocations, results }] = JSON.parse(out).runs;
      expect(invocations[0].exitCode).to.equal(code);
      return results.flatMap(({ ruleId, properties }) => (properties?.fails ? ruleId : []));
    },
  };
  for (const [format, failuresIn] of Object.entries(FAILURES)) {
    it(`agrees with its exit code in ${format}`, async () => {
      const flags = ["--strict --ignore IgnoredField", "--fail-on UnreachableRule"];
      const results = await Promise.all(flags.map((one) => run(`advised.yaml -o ${format} ${one}`)));
      expect(results.map(({ code, stdout }) => [code, failuresIn(stdout, code)])).to.eql([
        [0, []],
        [1, ["UnreachableRule"]],
      ]);
      expect(results[0].stdout).to.contain("UnreachableRule");
    });
  }

  it("reads the files of the other projects' kinds that routes name, and holds a named Gateway to our limits", async () => {
    const [lenient, named] = await Promise.all([run("others"), run("others --gateway default/gateway")]);
    expect(lenient.code).to.equal(0);
    expect(lenient.stdout).to.contain("1 valid, 0 invalid, 1 skipped").and.not.contain("Upstream");
    expect(named.code).to.equal(1);
    expect(named.stdout).to.contain("[InvalidReference]");
  });
});
