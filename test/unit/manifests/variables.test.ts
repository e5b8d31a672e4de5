// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Flux's variables.
import { expect } from "chai";
import { parseManifests } from "../../../lib/index.js";
import { FLUX_CASES, FLUX_VARIABLES } from "../../support/flux-cases.js";

const parse = (spec, variables = FLUX_VARIABLES, metadata = {}) =>
  parseManifests(JSON.stringify({ apiVersion: "a.b/v1", kind: "A", metadata, spec }), { variables }).objects[0].spec;

describe("Flux's variables", () => {
  it("give what Flux gives", () => {
    expect(FLUX_CASES.map(([text]) => [text, parse(text)])).to.eql(FLUX_CASES);
  });

  it("are replaced in keys too", () => {
    expect(parse({ "${HOST}/a": ["${PORT}"] })).to.eql({ "a.example.com/a": [8080] });
  });

  it("stay as they are written where they have no value, or where Flux could not parse the text", () => {
    for (const text of ["${UNSET}", "${UNSET^^}", "${HOST", "${a.b}", "${}", "${HOST-x}", "${".repeat(100_000)]) {
      expect(parse(text)).to.equal(text);
    }
    expect(parse("${UNSET}.${HOST}")).to.equal("${UNSET}.a.example.com");
    const nested = `${"${A:-".repeat(5000)}x${"}".repeat(5000)}`;
    expect(parse(nested)).to.equal(nested);
  });

  it("stay in an object that turns substitution off, and wherever none is asked for", () => {
    for (const key of ["labels", "annotations"]) {
      const metadata = { [key]: { "kustomize.toolkit.fluxcd.io/substitute": "disabled" } };
      expect(parse("$$ ${HOST}", FLUX_VARIABLES, metadata)).to.equal("$$ ${HOST}");
    }
    expect(parseManifests("a: $$ ${A:=b}").objects).to.eql([{ a: "$$ ${A:=b}" }]);
  });

  it("need names that Flux allows", () => {
    expect(() => parse("", { "a-b": "c" })).to.throw(RangeError, "a name of letters");
  });
});
