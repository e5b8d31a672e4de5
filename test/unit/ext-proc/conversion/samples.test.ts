// Recordings of real traffic that lie beside the checkout. Without them, there is nothing to run.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect } from "chai";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
import { CLIENTS, MODES } from "../../../support/chat-clients.js";
import {
  connectionTo,
  ONE_OF_EACH_FORMAT,
  recut,
  replyFor,
  requestFor,
  SERVERS,
  serve,
} from "../../../support/conversions.js";

const FOLDER = "../shared/llm";
const REQUEST_FOLDERS = { OpenAIChat: "completions", OpenAIResponses: "responses", AnthropicMessages: "messages" };
const REPLY_FOLDERS = {
  OpenAIChat: "completions",
  AnthropicMessages: "anthropic",
  Gemini: "vertex-gemini",
  BedrockConverse: "bedrock",
};

function samplesIn(folder, context) {
  if (!existsSync(FOLDER)) context.skip();
  return readdirSync(`${FOLDER}/${folder}`).map((name) => [name, readFileSync(`${FOLDER}/${folder}/${name}`)]);
}

/** Whether a message begins with the path of something that the body has. */
function namesAField(message, body) {
  const path = message.split(" ")[0].match(/[^.[\]]+/g);
  return path.reduce((value, key) => value?.[key], body) !== undefined;
}

describe("recorded traffic", () => {
  for (const [format, folder] of Object.entries(REQUEST_FOLDERS)) {
    it(`each request in ${format} becomes one that every server takes, or is refused by the name of a field`, function () {
      const faults = [];
      for (const [name, bytes] of samplesIn(`requests/${folder}`, this)) {
        for (const server of SERVERS.filter((each) => each.format !== format)) {
          try {
            serve(server, requestFor(server, format, bytes.toString()).json);
          } catch (error) {
            if (error instanceof FormatError && namesAField(error.message, JSON.parse(bytes))) continue;
            faults.push(`${name} for ${server.name}: ${error.message}`);
          }
        }
      }
      expect(faults).to.deep.equal([]);
    });
  }

  for (const server of ONE_OF_EACH_FORMAT) {
    it(`each reply in ${server.format} tells every SDK the same, plain and streamed, or becomes an error that names the fault`, async function () {
      for (const [name, bytes] of samplesIn(`replies/${REPLY_FOLDERS[server.format]}`, this)) {
        const type = bytes.toString().startsWith("{") ? "application/json" : server.api.streamType;
        const answer = { headers: { "content-type": type }, chunks: recut([bytes], [1, 50, 7]) };
        const outcomes = [];
        for (const [format, client] of Object.entries(CLIENTS).filter(([format]) => format !== server.format)) {
          const connection = connectionTo((text) => replyFor(requestFor(server, format, text).plan, answer));
          for (const [, onText] of MODES) {
            const said = ({ text, reasoning, calls, ending, usage }) => ({
              text,
              reasoning,
              // Each SDK makes something else of arguments that were cut off.
              calls: ending === client.endings.cutOff ? calls.map((call) => call.name) : calls,
              tokens: [usage.input ?? 0, usage.output ?? 0],
            });
            const refusal = ({ message }) => message.match(/The server's reply cannot be read: [^."]+/)?.[0] ?? message;
            outcomes.push(
              await client
                .ask(connection, { ...client.requests.tools, tools: undefined }, onText)
                .then(client.read)
                .then(said, refusal),
            );
          }
        }
        for (const outcome of outcomes) expect(outcome, name).to.deep.equal(outcomes[0]);
        if (typeof outcomes[0] === "string") expect(outcomes[0], name).to.match(/^The server's reply cannot be read: /);
      }
    });
  }
});
