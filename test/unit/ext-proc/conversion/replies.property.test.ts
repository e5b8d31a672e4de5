import { expect } from "chai";
import fc from "fast-check";
import { CLIENTS, failureOf, RESULTS } from "../../../support/chat-clients.js";
import { connectionThrough, ONE_OF_EACH_FORMAT, recut, runs, SERVERS } from "../../../support/conversions.js";
import { TOKENS } from "../../../support/servers/scripted-model.js";

const AWKWARD = [
  "a",
  " ",
  "\n",
  "\r\n",
  "\n\ndata: [DONE]\n\n",
  '"',
  "\\",
  "é",
  "東",
  "👋",
  "\u2028",
  "\ufeff",
  "{",
  "}",
  "\0",
];
const text = fc.string({ unit: fc.constantFrom(...AWKWARD), minLength: 1, maxLength: 12 });
const key = fc.oneof(text, fc.constantFrom("city", "__proto__", "constructor"));
const value = fc.oneof(text, fc.integer(), fc.constantFrom(null, true, 0.5, [], {}, [{ a: [1] }]));
const input = fc.array(fc.tuple(key, value), { maxLength: 3 }).map(Object.fromEntries);
const call = fc.record({ name: fc.constantFrom(...Object.keys(RESULTS)), input }, { noNullPrototype: true });
const turn = fc.record(
  { reasoning: text, text, calls: fc.array(call, { maxLength: 3 }), isCutOff: fc.boolean() },
  { requiredKeys: ["calls"] },
);
const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 600 })), { minLength: 1 });
const ignore = () => {};

for (const [format, client] of Object.entries(CLIENTS)) {
  const { requests, endings } = client;

  for (const server of ONE_OF_EACH_FORMAT.filter((each) => each.format !== format)) {
    describe(`a reply from ${server.format} to the SDK of ${format}`, () => {
      const ask = (options, onText?) => client.ask(connectionThrough(format, server, options), requests.tools, onText);

      it("is what the model said, whether it is plain or a stream cut at any bytes", async () => {
        const property = fc.asyncProperty(turn, sizes, async (said, lengths) => {
          // OpenAI's stream helper throws at `length` if it has arguments to parse, so only text is cut off.
          const isCutOff = said.isCutOff && said.calls.length === 0;
          const script = () => ({ ...said, isCutOff });
          const expected = {
            reasoning: said.reasoning ?? "",
            text: said.text ?? "",
            calls: said.calls,
            ending: endings[isCutOff ? "cutOff" : said.calls.length > 0 ? "calls" : "complete"],
            usage: { input: TOKENS.input, cached: TOKENS.cached, output: TOKENS.output },
          };
          expect(client.read(await ask({ script }))).to.deep.equal(expected);
          const streamed = await ask({ script, cut: (chunks) => recut(chunks, lengths) }, ignore);
          expect(client.read(streamed)).to.deep.equal(expected);
        });
        await fc.assert(property, runs(8));
      });

      it("fails if the stream stops at any byte before the model has finished", async () => {
        const property = fc.asyncProperty(fc.nat(), async (position) => {
          const cut = (chunks) => {
            const end = chunks.findIndex((chunk) =>
              /finish_reason":"|stop_reason":"|finishReason|stopReason/.test(chunk),
            );
            const bytes = Buffer.concat(chunks.slice(0, end));
            return [bytes.subarray(0, position % (bytes.length + 1))];
          };
          expect((await failureOf(ask({ cut }, ignore))).message).to.include("The server's reply cannot be read");
        });
        await fc.assert(property, runs(5));
      });
    });
  }

  describe(`a conversation in ${format} that moves to another server at every step`, () => {
    // Unconverted, the request has to suit the model as it is. The two Google APIs would not take each other's signatures.
    const able = SERVERS.filter((each) =>
      each.format === format ? ONE_OF_EACH_FORMAT.includes(each) : each.kind !== "gemini",
    );
    const step = fc.record({
      server: fc.constantFrom(...able),
      reasoning: fc.constantFrom("Hmm.", undefined),
      text: fc.constantFrom("So.", undefined),
      callCount: fc.nat(2),
      onText: fc.constantFrom(undefined, ignore),
    });

    it("is accepted by each, with the SDK's replies sent back as they are", async () => {
      const property = fc.asyncProperty(fc.array(step, { minLength: 2, maxLength: 5 }), async (steps) => {
        let [body, pending] = [requests.tools, 0];
        for (const { server, reasoning, text, callCount, onText } of steps) {
          const calls = Object.keys(RESULTS)
            .slice(0, callCount)
            .map((name) => ({ name, input: { city: "Oslo" } }));
          const script = ({ results, thinks }) => {
            expect(results.map((result) => result.text)).to.have.members(Object.values(RESULTS).slice(0, pending));
            // With manual thinking, Claude never opens a turn without it.
            const opens = thinks && pending === 0 && server.model.includes("4-5");
            return { reasoning: opens ? "Hmm." : reasoning, text: callCount === 0 ? "Done." : text, calls };
          };
          const reply = await client.ask(connectionThrough(format, server, { script }), body, onText).catch((error) => {
            throw error.cause ?? error;
          });
          [body, pending] = [client.answered(body, reply), callCount];
        }
      });
      await fc.assert(property, runs(15));
    });
  });
}
