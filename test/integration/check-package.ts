// Installs the package outside the checkout, from its tarball and from a git URL, and uses it as a newcomer would.
// It needs the npm registry and takes a minute or two, so `.ci/run` runs it and `npm test` does not.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "chai";
import { brokenLinks, pagesOf } from "../support/manual.js";
import { temporaryFolder } from "../support/temporary-folder.js";

const { name, exports, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" });

const SHIPPED = [
  /^dist\/(?!lib\/tools)/,
  /^docs\//,
  /^fixtures\/(deploy|examples|service-per-gateway)\//,
  /^schemas\/(generated\/)?crds\//,
  /^([A-Z]+(\.md)?|package\.json)$/,
];

const PROGRAM = `
import { create } from "@bufbuild/protobuf";
import { applyBackends, parseManifests, translateBackend } from "envoy-backends";
import { RouteSchema } from "envoy-backends/envoy";
${Object.keys(exports)
  .filter((entry) => exports[entry].endsWith(".js"))
  .map((entry, index) => `export * as entry${index} from "${join(name, entry)}";`)
  .join("\n")}

const { objects } = parseManifests(${JSON.stringify(readFileSync("fixtures/golden/static-hosts/input.yaml", "utf8"))});
const { target } = translateBackend(objects[0]);
const { action } = applyBackends(create(RouteSchema), [{ target }]);
console.log(action.case === "route" && action.value.clusterSpecifier.value);
`;

function tryInstalled(source) {
  const project = temporaryFolder();
  writeFileSync(join(project, "package.json"), '{ "type": "module", "private": true }');
  const tools = ["typescript", "@types/node"].map((tool) => `${tool}@${devDependencies[tool]}`);
  run(project, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", source, ...tools);

  const installed = join(project, "node_modules", name);
  expect(pagesOf(installed)).to.have.deep.members(pagesOf("."));
  expect(brokenLinks(installed), "links to what `files` in package.json leaves out").to.eql([]);

  const golden = resolve("fixtures/golden/lambda");
  const translated = run(project, "node_modules/.bin/envoy-backends", "translate", join(golden, "input.yaml"));
  expect(translated).to.equal(readFileSync(join(golden, "expected.yaml"), "utf8"));

  writeFileSync(join(project, "main.ts"), PROGRAM);
  // Without skipLibCheck, so that our declarations are checked too.
  run(project, "node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--types", "node", "main.ts");
  expect(run(project, process.execPath, "main.js")).to.equal("backend_default_addresses_0\n");
  console.log(`Installed from ${source}: the command, every entry point and the manual's links work.`);
}

try {
  const folder = temporaryFolder();
  const [{ filename, files }] = JSON.parse(run(".", "npm", "pack", "--silent", "--json", "--pack-destination", folder));
  expect(files.filter(({ path }) => !SHIPPED.some((pattern) => pattern.test(path)))).to.eql([]);
  expect(readFileSync("package-lock.json", "utf8")).to.not.contain('"resolved"');
  console.log(run(".", "node_modules/.bin/publint", "--strict", join(folder, filename)));
  tryInstalled(join(folder, filename));
  tryInstalled(`git+${pathToFileURL(resolve("."))}`);
} catch (error) {
  console.error(error.message, error.stdout ?? "");
  process.exitCode = 1;
}
