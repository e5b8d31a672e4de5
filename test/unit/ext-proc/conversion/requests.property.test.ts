import { expect } from "chai";
import fc from "fast-check";
import { conversations, WRITERS } from "../../../support/arbitrary-conversations.js";
import { requestFor, runs, SERVERS, serve } from "../../../support/conversions.js";

describe("a generated conversation", () => {
  for (const [format, write] of Object.entries(WRITERS)) {
    for (const server of SERVERS.filter((each) => each.format !== format)) {
      it(`in ${format} becomes a request that ${server.name} takes, with no text lost`, () => {
        const property = fc.property(conversations.map(write), (body) => {
          const { json } = requestFor(server, format, body);
          serve(server, json);
          const wordsOf = (value) => new Set(JSON.stringify(value).match(/word\d+\b/g));
          expect(wordsOf(json)).to.deep.equal(wordsOf(body));
        });
        fc.assert(property, runs(25));
      });
    }
  }
});
