import { expect } from "chai";
import { convertStream } from "../../../../lib/ext-proc/conversion/convert-reply.js";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
import {
  MAX_EVENT_BYTES,
  MAX_NESTING,
  MAX_TOOLS,
  MAX_VALUES,
} from "../../../../lib/ext-proc/formats/neutral/limits.js";
import { WRITERS } from "../../../support/arbitrary-conversations.js";
import { CLIENTS } from "../../../support/chat-clients.js";
import { ONE_OF_EACH_FORMAT, recut, replyFor, requestFor } from "../../../support/conversions.js";

const MEBIBYTE = 2 ** 20;
const QUESTION = { role: "user", parts: [{ type: "text", text: "Hi" }], calls: [], results: [] };
const nested = (depth) => JSON.parse(`${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`);
const pairs = Object.keys(CLIENTS).flatMap((format) =>
  ONE_OF_EACH_FORMAT.filter((server) => server.format !== format).map((server) => [format, server]),
);

function planFor(format, server, stream) {
  return requestFor(server, format, { ...CLIENTS[format].requests.tools, model: "m", stream });
}

describe("the limits of a conversion", () => {
  for (const [format, server] of pairs) {
    describe(`from ${format} to ${server.format}`, () => {
      const convert = (fields) => () =>
        requestFor(server, format, WRITERS[format]({ system: [], turns: [QUESTION], ...fields }));
      const withSchema = (properties) => convert({ tools: [{ name: "f", schema: { type: "object", properties } }] });

      it("takes a request at the limits of nesting and tools, and refuses one past them", () => {
        const withTools = (length) => convert({ tools: Array.from({ length }, (_, index) => ({ name: `f${index}` })) });
        withSchema(nested(MAX_NESTING - 5))();
        expect(withSchema(nested(MAX_NESTING))).to.throw(FormatError, `nested over ${MAX_NESTING} deep`);
        withTools(MAX_TOOLS)();
        expect(withTools(MAX_TOOLS + 1)).to.throw(FormatError, `tools has more than ${MAX_TOOLS}`);
      });

      it("never unfolds the arguments of an earlier call that are nested too deep", () => {
        const calls = [{ id: "call_1", name: "f", input: { city: "DEEP" }, result: [] }];
        const body = WRITERS[format]({
          system: [],
          turns: [QUESTION, { role: "assistant", parts: [], calls, results: calls }],
        });
        const text = JSON.stringify(body).replace(/\\?"DEEP\\?"/, `${"[".repeat(20_000)}${"]".repeat(20_000)}`);
        const convert = () => requestFor(server, format, text);
        // Anthropic's format has arguments as a part of the body. In the others they are text, which stays text.
        if (format === "AnthropicMessages") expect(convert).to.throw(FormatError, `nested over ${MAX_NESTING} deep`);
        else expect(JSON.stringify(convert().json)).to.match(/city\\+":\[{20000}/);
      });
    });
  }

  it("refuses a body of too many values", () => {
    const text = `{"model":"m","messages":[${"0,".repeat(MAX_VALUES)}0]}`;
    expect(() => requestFor(ONE_OF_EACH_FORMAT[1], "OpenAIChat", text)).to.throw(
      FormatError,
      `over ${MAX_VALUES} values`,
    );
  });

  for (const server of ONE_OF_EACH_FORMAT) {
    const [format] = pairs.find((pair) => pair[1] === server);

    it(`answers 502 for a reply in ${server.format} that is nested too deep`, () => {
      const { plan } = planFor(format, server, false);
      const chunks = [Buffer.from(JSON.stringify(nested(MAX_NESTING + 1)))];
      const { status, body } = replyFor(plan, { headers: { "content-type": "application/json" }, chunks });
      expect(status).to.equal(502);
      expect(body).to.include(`nested over ${MAX_NESTING} deep`);
    });

    it(`ends a stream in ${server.format} with an error as soon as one event is too long`, () => {
      const converter = convertStream(planFor(format, server, true).plan);
      const event = Buffer.from(server.api.streamError("x".repeat(MAX_EVENT_BYTES + 2 * MEBIBYTE)));
      const sent = recut([event], [MEBIBYTE])
        .slice(0, -1)
        .map((chunk) => converter.write(chunk));
      expect(sent.join("")).to.include("The server's reply cannot be read").and.include(String(MAX_EVENT_BYTES));
    });
  }
});
