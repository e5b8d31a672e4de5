import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect } from "chai";
import { validate } from "../../lib/index.js";
import { ManifestCode } from "../../lib/manifests/codes.js";
import { AdmissionCode } from "../../schemas/admission/codes.js";
import { Code } from "../../translators/sdk/codes.js";
import { DEFAULT_OPTIONS } from "../../translators/sdk/options.js";
import { runCommand } from "../support/command.js";
import { brokenLinks, pagesOf } from "../support/manual.js";
import { temporaryFolder } from "../support/temporary-folder.js";

// test/e2e/tutorials.test.ts runs the blocks of the tutorials, which build on each other.
const pages = pagesOf(".").filter(({ file }) => !file.startsWith("docs/tutorials/"));

/** A block whose info string goes on with `fragment` is not whole, and is left out. */
function blocksOf(language) {
  const fence = new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms");
  return pages.flatMap(({ file, text }) => [...text.matchAll(fence)].map(([, code]) => ({ file, code })));
}

describe("the manual", () => {
  it("shows only manifests that are valid", () => {
    expect(blocksOf("yaml")).to.not.be.empty;
    for (const { file, code } of blocksOf("yaml")) {
      const kgateway = /^# --kgateway (\S+)/.exec(code)?.[1];
      // A block may show a policy without its target.
      const { ok, resources } = validate(code, { strict: true, kgateway, ignore: ["PolicyWithoutTarget"] });
      expect(
        resources.flatMap(({ diagnostics }) => diagnostics),
        file,
      ).to.eql([]);
      expect(ok, file).to.equal(true);
    }
  });

  it("shows TypeScript that type-checks and runs in a project that has installed the package", async function () {
    this.timeout(120_000);
    const cwd = temporaryFolder();
    mkdirSync(join(cwd, "node_modules"));
    symlinkSync(resolve("."), join(cwd, "node_modules/envoy-backends"));
    for (const name of ["@bufbuild", "@connectrpc", "@types", "pino", "prom-client"]) {
      symlinkSync(resolve("node_modules", name), join(cwd, "node_modules", name));
    }
    copyFileSync("fixtures/examples/five-kinds.yaml", join(cwd, "manifests.yaml"));
    const programs = blocksOf("ts").map(({ file, code }, index) => ({
      code,
      name: `${file.replace(/\W/g, "-")}-${index}`,
    }));
    for (const { name, code } of programs) writeFileSync(join(cwd, `${name}.mts`), code);

    const run = (command, ...args) =>
      promisify(execFile)(command, args, { cwd, env: { ...process.env, UPDATE: "1" } }).catch((error) => {
        throw new Error(`${error.message}${error.stdout}`);
      });
    const sources = programs.map(({ name }) => `${name}.mts`);
    await run(
      resolve("node_modules/.bin/tsc"),
      "--strict",
      "--module",
      "nodenext",
      "--types",
      "node",
      "--skipLibCheck",
      ...sources,
    );
    const runnable = programs.filter(({ code }) => !code.includes("envoy-backends/kube"));
    await Promise.all(runnable.map(({ name }) => run(process.execPath, `${name}.mjs`)));
    expect(readFileSync(join(cwd, "golden.yaml"), "utf8")).to.contain("backend_default_web_0");
  });

  it("has no broken link", () => {
    expect(brokenLinks(".")).to.eql([]);
  });

  it("lists every diagnostic code, and no other", () => {
    const listed = readFileSync("docs/diagnostics.md", "utf8").match(/(?<=^\| `)\w+/gm);
    expect(listed).to.have.members([ManifestCode, AdmissionCode, Code].flatMap(Object.values));
  });
});

describe("the page of options", () => {
  const page = readFileSync("docs/options.md", "utf8");
  const cellsOf = (text, column) => (text.match(/^\|.*/gm) ?? []).map((row) => row.split("|")[column]).join();

  /** A section lists its commands on a line such as "Commands: `serve`, `picker`." */
  function listedFlags(command) {
    const sections = page
      .split(/^## /m)
      .filter((text) => /^Commands: [^.]*/m.exec(text)?.[0].includes(`\`${command}\``));
    return sections.flatMap((text) => cellsOf(text, 1).match(/(?<=`)-[\w-]+/g) ?? []);
  }

  it("has the flags of every command, each once and in a section for that command", async () => {
    const overview = await runCommand(["--help"]);
    const commands = overview.stdout.split("Commands:")[1].match(/(?<=^ {2})(?!help)\w+/gm);
    expect(commands).to.include("serve");
    for (const command of commands) {
      const { stdout } = await runCommand([command, "--help"]);
      const flags = stdout.match(/(?<=^ {2}(?:-\w, )?)-[\w-]+/gm).filter((flag) => !["-h", "--help"].includes(flag));
      const listed = listedFlags(command);
      const missing = flags.filter((flag) => !listed.includes(flag));
      const extra = listed.filter((flag, index) => !flags.includes(flag) || listed.indexOf(flag) < index);
      expect({ missing, extra }, command).to.eql({ missing: [], extra: [] });
      expect(stdout).to.match(new RegExp(`^Examples?:\\n +.*envoy-backends ${command} `, "m"));
      expect(readFileSync("docs/commands.md", "utf8")).to.contain(`| [\`${command}\`](`);
    }
  });

  it("has every option in the API report", () => {
    const reports = readdirSync("docs/api").map((file) => readFileSync(join("docs/api", file), "utf8"));
    const types = reports.join("").match(/interface (\w+Options|EnvoyLimits|ServicePerGateway)\b.*?^}/gms);
    const options = types.flatMap((type) => type.match(/(?<=^ {4}(?:readonly )?)\w+(?=[?:(])/gm) ?? []);
    expect(options).to.include.members(["serveTokens", "strict", "maxHeapBytes"]);
    const listed = cellsOf(page, 2).match(/\w+/g);
    expect([...options, ...Object.keys(DEFAULT_OPTIONS)].filter((option) => !listed.includes(option))).to.eql([]);
  });
});
