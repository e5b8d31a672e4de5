// Writes docs/api, a report of all that each entry point exports. `npm run api` rewrites it, and with `--check` a
// difference is a failure. It reads the declarations in dist, so build first.
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Extractor, ExtractorConfig, ExtractorLogLevel } from "@microsoft/api-extractor";

const isCheck = process.argv.includes("--check");
const { exports } = JSON.parse(readFileSync("package.json", "utf8")) as { exports: Record<string, string> };
const entryPoints = Object.entries(exports).filter(([, file]) => file.endsWith(".js"));

mkdirSync(".cache", { recursive: true });
const stage = resolve(mkdtempSync(".cache/api-"));
try {
  stageDeclarations();
  const stale = entryPoints.filter(([name, file]) => !report(name === "." ? "index" : name.slice(2), file));
  if (stale.length > 0) {
    console.error(
      "The public API has changed. If that is meant, and breaks nobody, run `npm run api` and commit docs/api.",
    );
    process.exitCode = 1;
  }
} finally {
  rmSync(stage, { recursive: true });
}

/** Envoy's API is Envoy's promise. Posing as a package of its own, it is named in the reports and not spelt out. */
function stageDeclarations(): void {
  const bindings = join(stage, "node_modules/envoy-api");
  cpSync("dist", join(stage, "dist"), { recursive: true, filter: (path) => !path.endsWith(".js") });
  cpSync(join(stage, "dist/schemas/generated/proto"), bindings, { recursive: true });
  writeFileSync(join(bindings, "package.json"), '{ "name": "envoy-api", "type": "module" }');
  cpSync("package.json", join(stage, "package.json"));
  for (const name of readdirSync(join(stage, "dist"), { recursive: true, encoding: "utf8" })) {
    if (!name.endsWith(".d.ts")) continue;
    const file = join(stage, "dist", name);
    writeFileSync(file, readFileSync(file, "utf8").replace(/"[./a-z]*\/generated\/proto\//g, '"envoy-api/'));
  }
}

function report(name: string, file: string): boolean {
  const mainEntryPointFilePath = join(stage, file.replace(/\.js$/, ".d.ts"));
  const compilerOptions = { module: "nodenext", strict: true, skipLibCheck: true, types: ["node"] };
  const config = ExtractorConfig.prepare({
    configObject: {
      projectFolder: stage,
      mainEntryPointFilePath,
      compiler: { overrideTsconfig: { compilerOptions, files: [mainEntryPointFilePath] } },
      newlineKind: "lf",
      apiReport: {
        enabled: true,
        reportFileName: name,
        reportFolder: resolve("docs/api"),
        reportTempFolder: stage,
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: { default: { logLevel: ExtractorLogLevel.None } } },
    },
    configObjectFullPath: undefined,
    packageJsonFullPath: join(stage, "package.json"),
  });
  const result = Extractor.invoke(config, {
    localBuild: !isCheck,
    printApiReportDiff: true,
    messageCallback(message) {
      message.handled = message.logLevel === ExtractorLogLevel.Info;
    },
  });
  return result.succeeded;
}
