import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { toJson } from "@bufbuild/protobuf";
import { load } from "js-yaml";
import { BootstrapSchema, registry } from "../../lib/envoy.js";
import { parseManifests, serialize, staticBootstrap, translate } from "../../lib/index.js";
import { createAuthority, tlsSecret } from "./certificates.js";
import { validateWithEnvoy } from "./envoy.js";

const ROOT = fileURLToPath(new URL("../../fixtures/golden", import.meta.url));

let authority;

export function testAuthority() {
  authority ??= createAuthority();
  return authority;
}

/** Each folder with an `input.yaml`, and optionally an `options.yaml` for `translate`. */
export function goldenCases() {
  return readdirSync(ROOT).map((name) => ({ name, path: (file) => join(ROOT, name, file) }));
}

/** No private key is committed: a case that names the Secret `default/certificate` gets a new one. */
export function translateCase({ path }, moreOptions = {}) {
  const text = readFileSync(path("input.yaml"), "utf8");
  const { objects, diagnostics } = parseManifests(text, { file: "input.yaml" });
  const options = existsSync(path("options.yaml")) ? load(readFileSync(path("options.yaml"), "utf8")) : {};
  const secrets = text.includes("name: certificate")
    ? [tlsSecret("certificate", testAuthority().issue("*.example.com"))]
    : [];
  const translation = translate([...objects, ...secrets], { ...options, ...moreOptions });
  return { ...translation, diagnostics: [...diagnostics, ...translation.diagnostics] };
}

/** What a case's folder must hold, by file name. An empty text means no file. */
export function expectedFiles(goldenCase) {
  const translation = translateCase(goldenCase);
  const lines = translation.diagnostics.map(
    ({ line, severity, code, object, field, message }) =>
      `${line}: ${severity} ${code}: ${object?.kind} ${object?.name}: ${field}: ${message}\n`,
  );
  return { "expected.yaml": serialize(translation), "diagnostics.txt": lines.join("") };
}

/** Rejects unless the real Envoy accepts a translation. Its `caFile` must exist. */
export function validateTranslation(translation) {
  return validateWithEnvoy(toJson(BootstrapSchema, staticBootstrap(translation), { registry }));
}
