import { toJson } from "@bufbuild/protobuf";
import { expect } from "chai";
import fc from "fast-check";
import { load } from "js-yaml";
import * as envoy from "../../../lib/envoy.js";
import { parseManifests, serialize, translate, translateBackend } from "../../../lib/index.js";
import { print } from "../../../translators/output/serialize.js";
import { objectGroups } from "../../support/arbitrary-objects.js";
import { goldenCases, translateCase } from "../../support/goldens.js";
import { backend, staticBackend } from "../../support/objects.js";

const SCHEMAS = {
  clusters: envoy.ClusterSchema,
  endpoints: envoy.ClusterLoadAssignmentSchema,
  listeners: envoy.ListenerSchema,
  routes: envoy.RouteConfigurationSchema,
  secrets: envoy.SecretSchema,
};

describe("serialize", () => {
  it("writes the proto JSON that protobuf-es does", () => {
    const generated = fc.sample(objectGroups, { seed: 1, numRuns: 10 }).map((groups) => translate(groups.flat()));
    for (const translation of [...goldenCases().map((one) => translateCase(one)), ...generated]) {
      const written = JSON.parse(serialize(translation, { format: "json", showSecrets: true }));
      for (const [list, schema] of Object.entries(SCHEMAS)) {
        expect(written[list]).to.eql(translation[list].map((one) => toJson(schema, one, { registry: envoy.registry })));
      }
    }
  });

  describe("with `only`", () => {
    const web = staticBackend("web", { host: "192.0.2.1", port: 80 });

    it("prints each section as it stands in the whole", () => {
      for (const translation of [translateCase(goldenCases()[0]), translateBackend(web)]) {
        const whole = serialize(translation);
        const sections = Object.keys(load(whole));
        expect(sections.map((section) => serialize(translation, { only: [section] })).join("")).to.equal(whole);
        expect(serialize(translation, { only: sections.toReversed() })).to.equal(whole);
      }
    });

    it("prints an empty mapping for the target of a refused Backend", () => {
      for (const format of ["yaml", "json"])
        expect(serialize(translateBackend(backend("empty")), { only: ["target"], format })).to.equal("{}\n");
    });

    it("refuses a section that the translation lacks, and a list of none", () => {
      const printing = (translation, only) => () => serialize(translation, { only });
      expect(printing(translate([]), ["cluster"])).to.throw(RangeError, 'no section "cluster"; did you mean clusters?');
      expect(printing(translate([]), ["constructor"])).to.throw(
        RangeError,
        "choose from clusters, endpoints, listeners",
      );
      expect(printing(translateBackend(web), ["routes"])).to.throw(RangeError, "from clusters, endpoints, filters");
      expect(printing(translate([]), [])).to.throw(RangeError, "no section is named");
    });
  });

  it("prints any data so that it reads back the same", () => {
    const tricky = fc.constantFrom(
      "yes",
      "No",
      "null",
      "1e3",
      "0x1",
      "a: b",
      "- a",
      "a\nb\n",
      " a",
      "",
      "~",
      "2025-01-01",
      "<<",
      "---",
    );
    const text = fc.oneof(tricky, fc.string({ unit: "grapheme" }));
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        text,
        fc.integer(),
        fc.boolean(),
        fc.array(tie("value"), { maxLength: 3 }),
        tie("map"),
      ),
      map: fc.dictionary(text, tie("value"), { maxKeys: 3, noNullPrototype: true }),
    }));
    const documents = fc.record(
      { kind: fc.constant("Thing"), a: value, many: fc.array(fc.nat(), { maxLength: 250, size: "max" }) },
      { noNullPrototype: true },
    );
    const property = fc.property(documents, (document) => {
      const [json, yaml] = ["json", "yaml"].map((format) => [...print(document, format)].join(""));
      expect(json).to.equal(`${JSON.stringify(document, undefined, 2)}\n`);
      expect(load(yaml)).to.eql(document);
      expect(parseManifests(yaml).objects).to.eql([document]);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
});
