import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect } from "chai";
import fc from "fast-check";
import { createAdmission } from "../../../lib/index.js";
import { parseManifests } from "../../../lib/manifests/parse-manifests.js";
import { readDefinitions, shapesOf } from "../../../lib/tools/bundled-definitions.js";
import { writeEditorSchemas } from "../../../lib/tools/editor-schemas.js";
import { policyShapes } from "../../../lib/tools/kgateway-definitions.js";
import { valuesFor } from "../../support/generated-objects.js";
import { temporaryFolder } from "../../support/temporary-folder.js";

describe("the JSON Schemas for editors", () => {
  const { objects } = parseManifests(readFileSync("fixtures/examples/ai-failover.yaml", "utf8"));
  const backend = objects.find(({ kind }) => kind === "Backend");
  let folder;
  const compile = (file) =>
    new Ajv({ strictTypes: false, validateFormats: false, code: { optimize: false } }).compile(
      JSON.parse(readFileSync(join(folder, file), "utf8")),
    );

  before(() => {
    folder = temporaryFolder({});
    writeEditorSchemas(folder);
  });

  it("accept an example, and any kind that is not ours", () => {
    const accepts = compile("all.json");
    for (const object of [...objects, { apiVersion: "apps/v1", kind: "Deployment" }]) {
      expect(accepts(object), JSON.stringify(accepts.errors)).to.equal(true);
    }
    expect(accepts({ ...backend, spec: { type: "static" } })).to.equal(false);
  });

  it("cover the policies, and the Backend of each release", () => {
    const ajv = new Ajv({ strictTypes: false, validateFormats: false, code: { optimize: false } });
    for (const file of readdirSync(folder, { recursive: true }).filter((path) => path.endsWith(".json"))) {
      ajv.addSchema(JSON.parse(readFileSync(join(folder, file), "utf8")), `file:///${file}`);
    }
    const accepts = (kind, spec) => ajv.validate("file:///kgateway-2.4/all.json", { ...backend, kind, spec });
    expect(accepts("Backend", { gcp: { host: "a" } })).to.equal(true);
    expect(accepts("Backend", backend.spec)).to.equal(false);
    expect(accepts("TrafficPolicy", { timeouts: { request: "1s" } })).to.equal(true);
    expect(accepts("TrafficPolicy", { timeout: {} })).to.equal(false);
  });

  it("accept a null wherever the API server drops it, and nowhere else", () => {
    const accepts = compile("gateway.kgateway.dev/backend_v1alpha1.json");
    const lambda = (aws) => ({
      ...backend,
      metadata: { name: "a", labels: null, annotations: { b: null } },
      spec: { type: "AWS", static: null, aws: { accountId: "123456789012", lambda: { functionName: "f" }, ...aws } },
      status: null,
    });
    expect(accepts(lambda({ region: null, auth: { type: "Secret", secretRef: { name: null } } }))).to.equal(true);
    expect(accepts(lambda({ lambda: { functionName: "f", invocationMode: null } }))).to.equal(true);
    expect(accepts(lambda({ accountId: null }))).to.equal(false);
  });

  it("accept every generated object that admission does", function () {
    this.timeout(60_000);
    const accepts = compile("all.json");
    const { admit } = createAdmission();
    const shapes = [...shapesOf(readDefinitions()), ...policyShapes()].filter(({ schema }) => schema.properties?.spec);
    const admitted = shapes.flatMap(({ apiVersions: [apiVersion], kind, schema }) =>
      fc
        .sample(valuesFor(schema.properties.spec, 12), { seed: 1, numRuns: 60 })
        .map((spec) => ({ apiVersion, kind, metadata: { name: "a" }, spec }))
        .filter((object) => admit(object).outcome === "admitted"),
    );
    expect(admitted.filter((object) => JSON.stringify(object).includes("null"))).to.have.length.above(10);
    for (const object of admitted) expect(accepts(object), JSON.stringify([object, accepts.errors])).to.equal(true);
  });

  it("refuse an unknown field", () => {
    const accepts = compile("gateway.kgateway.dev/backend_v1alpha1.json");
    expect(accepts(backend)).to.equal(true);
    expect(accepts({ ...backend, spec: { ...backend.spec, extra: 1 } })).to.equal(false);
  });
});
