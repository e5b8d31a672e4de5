import { expect } from "chai";
import fc from "fast-check";
import { conversations, WRITERS } from "../../../support/arbitrary-conversations.js";
import { requestFor, runs, SERVERS, serve } from "../../../support/conversions.js";

describe("a generated conversation", () => {
  for (const [format, write] of Object.entries(WRITERS)) {
    for (const server of SERVERS.filter((each) => each.format !== format)) {
      it(`in ${format} becomes a request that ${server.name} takes, with no text lost`, () => {
        // Before version 3, Gemini cannot use tools and write JSON at once. Its own refusal reaches the client.
        const possible = conversations.filter(
          ({ tools, schema }) => !(tools && schema && server.model.includes("gemini-2")),
        );
        const property = fc.property(possible.map(write), (body) => {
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
