import { expect } from "chai";
import fc from "fast-check";
import { parseJson, printJson } from "../../../../lib/ext-proc/formats/neutral/json-text.js";

const again = (text) => printJson(parseJson(text, "the body"));

describe("the JSON of a conversion", () => {
  it("keeps every digit of a long integer, wherever it stands", () => {
    fc.assert(
      fc.property(fc.bigInt(), fc.string(), (id, key) => {
        const text = `[${id},{${JSON.stringify(`${key}\\`)}:${id}},"${id}"]`;
        expect(again(text)).to.equal(text);
      }),
      { seed: 1 },
    );
  });

  it("reads and prints all else as JSON does", () => {
    const safe = fc.jsonValue().filter((value) => !/\d{16}/.test(JSON.stringify(value).replace(/\.\d+/g, "")));
    fc.assert(
      fc.property(safe, (value) => {
        const text = JSON.stringify(value, null, 1);
        expect(parseJson(text, "the body")).to.eql(JSON.parse(text));
      }),
      { seed: 1 },
    );
  });

  it("does not make JSON of a long integer that stands as a key", () => {
    for (const gap of ["", " ".repeat(200)])
      expect(() => again(`{12345678901234567890${gap}:1}`)).to.throw("not valid JSON");
  });
});
