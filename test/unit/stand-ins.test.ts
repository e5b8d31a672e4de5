// The conversion tests are only as good as their stand-ins, so each vendor's own SDK judges those here, with no gateway.
import { Readable } from "node:stream";
import { BedrockRuntimeClient, ConverseCommand, ConverseStreamCommand } from "@aws-sdk/client-bedrock-runtime";
import { GoogleGenAI } from "@google/genai";
import { expect } from "chai";
import { ANSWER, CITY_SCHEMA, CLIENTS, failureOf, MODES, RESULTS } from "../support/chat-clients.js";
import { send } from "../support/http.js";
import { AWS } from "../support/servers/bedrock.js";
import { CITIES, REASONING } from "../support/servers/scripted-model.js";
import { startStrictServer } from "../support/servers/strict-server.js";

const NAMES = Object.keys(RESULTS);
const CALLS = NAMES.map((name, index) => ({ name, input: { city: CITIES[index] } }));
const all = (items, key) => items.flatMap((item) => item[key] ?? []);

/** Anthropic takes its key either way, and its newer SDK sends a bearer token. The gateway always sends this header. */
const anthropic = {
  ...CLIENTS.AnthropicMessages,
  ask: ({ url, apiKey }, ...rest) =>
    CLIENTS.AnthropicMessages.ask({ url, defaultHeaders: { "x-api-key": apiKey, authorization: null } }, ...rest),
};

const google = (vertexai) => ({
  requests: {
    tools: {
      contents: [{ role: "user", parts: [{ text: "How is it there?" }] }],
      config: {
        tools: [{ functionDeclarations: NAMES.map((name) => ({ name, parametersJsonSchema: CITY_SCHEMA })) }],
        thinkingConfig: { includeThoughts: true },
      },
    },
  },
  async ask({ url: baseUrl, apiKey }, body, onText) {
    const authClient = { getRequestHeaders: async () => new Headers({ authorization: `Bearer ${apiKey}` }) };
    const account = vertexai ? { project: "p", location: "us-east1", googleAuthOptions: { authClient } } : { apiKey };
    const { models } = new GoogleGenAI({ vertexai, ...account, httpOptions: { baseUrl } });
    const chunks = onText ? await models.generateContentStream(body) : [await models.generateContent(body)];
    const parts = [];
    for await (const { candidates } of chunks) parts.push(...candidates[0].content.parts);
    return parts.filter(({ text }) => text !== "");
  },
  read: (parts) => ({
    text: all(
      parts.filter(({ thought }) => !thought),
      "text",
    ).join(""),
    reasoning: all(
      parts.filter(({ thought }) => thought),
      "text",
    ).join(""),
    calls: all(parts, "functionCall").map(({ name, args }) => ({ name, input: args })),
  }),
  answered(body, parts) {
    const results = all(parts, "functionCall").map(({ name }) => ({
      functionResponse: { name, response: { output: RESULTS[name] } },
    }));
    return { ...body, contents: [...body.contents, { role: "model", parts }, { role: "user", parts: results }] };
  },
});

const aws = {
  requests: {
    tools: {
      messages: [{ role: "user", content: [{ text: "How is it there?" }] }],
      toolConfig: { tools: NAMES.map((name) => ({ toolSpec: { name, inputSchema: { json: CITY_SCHEMA } } })) },
      additionalModelRequestFields: { thinking: { type: "enabled", budget_tokens: 1024 } },
    },
  },
  async ask({ url: endpoint, apiKey, tamper = (text) => text }, { model: modelId, ...body }, onText) {
    const credentials = { ...AWS.credentials, ...(apiKey === "wrong" && { secretAccessKey: apiKey }) };
    // The SDK's own handler speaks only HTTP/2.
    const requestHandler = {
      async handle({ port, path, headers, body }) {
        const reply = await send({ port, path, headers, body: tamper(Buffer.from(body).toString()) });
        return { response: { statusCode: reply.status, headers: reply.headers, body: Readable.from([reply.bytes]) } };
      },
    };
    const client = new BedrockRuntimeClient({ ...AWS, credentials, endpoint, requestHandler, maxAttempts: 1 });
    if (!onText) return (await client.send(new ConverseCommand({ modelId, ...body }))).output.message.content;
    const events = [];
    for await (const event of (await client.send(new ConverseStreamCommand({ modelId, ...body }))).stream)
      events.push(event);
    return all(events, "contentBlockStop").map(({ contentBlockIndex }) => bedrockBlock(events, contentBlockIndex));
  },
  read: (content) => ({
    text: all(content, "text").join(""),
    reasoning: content[0].reasoningContent.reasoningText.text,
    calls: all(content, "toolUse").map(({ name, input }) => ({ name, input })),
  }),
  answered(body, content) {
    const results = all(content, "toolUse").map(({ toolUseId, name }) => ({
      toolResult: { toolUseId, content: [{ text: RESULTS[name] }] },
    }));
    return {
      ...body,
      messages: [...body.messages, { role: "assistant", content }, { role: "user", content: results }],
    };
  },
};

function bedrockBlock(events, index) {
  const own = (type) => all(events, type).filter(({ contentBlockIndex }) => contentBlockIndex === index);
  const [[opening], deltas] = [own("contentBlockStart"), all(own("contentBlockDelta"), "delta")];
  if (opening)
    return { toolUse: { ...opening.start.toolUse, input: JSON.parse(all(all(deltas, "toolUse"), "input").join("")) } };
  const reasoning = all(deltas, "reasoningContent");
  if (reasoning.length === 0) return { text: all(deltas, "text").join("") };
  return {
    reasoningContent: {
      reasoningText: { text: all(reasoning, "text").join(""), signature: reasoning.at(-1).signature },
    },
  };
}

/** Each is what the refusal must say, and an edit that spoils the second request of the conversation. */
const GOOGLE_MISTAKES = [
  ["Extra inputs", (body) => Object.assign(body.config, { httpOptions: { extraBody: { max_tokens: 1 } } })],
  ["missing a thought_signature", (body) => delete body.contents[1].parts[2].thoughtSignature],
  ["Corrupted thought signature", (body) => Object.assign(body.contents[1].parts[2], { thoughtSignature: "AAAA" })],
  ["number of function response parts", (body) => body.contents[2].parts.pop()],
  ["number of function response parts", (body) => body.contents[2].parts.reverse()],
  ["function call turn comes immediately after", (body) => body.contents.shift()],
  ["function response turn comes immediately after", (body) => body.contents.splice(1, 1)],
  ["must have a text parameter", (body) => Object.assign(body.contents[0].parts[0], { text: "" })],
  ["name: should be", (body) => Object.assign(body.config.tools[0].functionDeclarations[0], { name: "1st" })],
  ["only one of", (body) => Object.assign(body.config.thinkingConfig, { thinkingBudget: 1, thinkingLevel: "LOW" })],
];

const CASES = [
  {
    title: "OpenAI chat",
    kind: "openai",
    model: "qwen3",
    sdk: CLIENTS.OpenAIChat,
    mistakes: [
      ["thinking: Extra inputs", (body) => Object.assign(body, { thinking: {} })],
      ["must be followed by tool messages", (body) => body.messages.pop()],
      ["must be a response to a preceding", (body) => body.messages.splice(2, 1)],
      ["id: should be", (body) => Object.assign(body.messages[2].tool_calls[0], { id: "x".repeat(41) })],
      ["name: should be", (body) => Object.assign(body.tools[0].function, { name: "a.b" })],
      ["only allowed when 'tools'", (body) => Object.assign(body, { tools: undefined, tool_choice: "auto" })],
      ["Use 'max_completion_tokens'", (body) => Object.assign(body, { model: "gpt-5", max_tokens: 5 })],
      ["Function tools with reasoning_effort", (body) => Object.assign(body, { model: "gpt-5.6" })],
      ["only the default (1)", (body) => Object.assign(body, { model: "gpt-5", temperature: 0 })],
      ["the word 'json'", (body) => Object.assign(body, { model: "gpt-5", response_format: { type: "json_object" } })],
    ],
  },
  {
    title: "OpenAI Responses",
    kind: "openai",
    model: "gpt-5",
    sdk: CLIENTS.OpenAIResponses,
    mistakes: [
      ["could not be verified", (body) => Object.assign(body.input[1], { encrypted_content: "AAAA" })],
      ["No tool output found", (body) => body.input.pop()],
      ["No tool call found", (body) => body.input.splice(3, 1)],
      ["id: should be", (body) => Object.assign(body.input[3], { id: "toolu_1" })],
    ],
  },
  {
    title: "Anthropic Messages",
    kind: "anthropic",
    model: "claude-haiku-4-5",
    sdk: anthropic,
    mistakes: [
      ["seed: Extra inputs", (body) => Object.assign(body, { seed: 1 })],
      ["max_tokens: Field required", (body) => delete body.max_tokens],
      ["not blank", (body) => Object.assign(body.messages[1].content[1], { text: " " })],
      ["id: should be", (body) => Object.assign(body.messages[1].content[2], { id: "functions.call:0" })],
      ["without `tool_result` blocks", (body) => body.messages[2].content.pop()],
      ["without `tool_result` blocks", (body) => body.messages[2].content.unshift({ type: "text", text: "Here:" })],
      ["unexpected `tool_use_id`", (body) => body.messages[1].content.pop()],
      ["Invalid `signature`", (body) => Object.assign(body.messages[1].content[0], { thinking: "Edited." })],
      ["Expected `thinking`", (body) => body.messages[1].content.shift()],
      ["must be greater than", (body) => Object.assign(body, { max_tokens: 2048 })],
      ["forces tool use", (body) => Object.assign(body, { tool_choice: { type: "any" } })],
      ["adaptive thinking is not supported", (body) => Object.assign(body, { thinking: { type: "adaptive" } })],
      ["is not supported for this model", (body) => Object.assign(body, { model: "claude-opus-4-8" })],
      ["maximum allowed number", (body) => Object.assign(body, { max_tokens: 128_000, stream: true })],
      ["'system' is not supported", (body) => body.messages.push({ role: "system", content: "Be brief." })],
      ["in this version", (body) => Object.assign(body, { temperature: 1 })],
    ],
  },
  { title: "the Gemini API", kind: "gemini", model: "gemini-3-flash", sdk: google(false), mistakes: GOOGLE_MISTAKES },
  { title: "Vertex AI", kind: "vertexai", model: "gemini-3-flash", sdk: google(true), mistakes: GOOGLE_MISTAKES },
  {
    title: "Bedrock Converse",
    kind: "bedrock",
    model: "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    sdk: aws,
    mistakes: [
      ["toolConfig field must be defined", (body) => delete body.toolConfig],
      ["must start with a user message", (body) => body.messages.shift()],
      ["must alternate", (body) => body.messages.unshift(body.messages[0])],
      ["not blank", (body) => Object.assign(body.messages[1].content[1], { text: "" })],
      ["toolUseId: should be", (body) => Object.assign(body.messages[1].content[2].toolUse, { toolUseId: "a|b" })],
      ["without `tool_result` blocks", (body) => body.messages[2].content.pop()],
      ["Invalid `signature`", (body) => delete body.messages[1].content[0].reasoningContent.reasoningText.signature],
      ["Expected `thinking`", (body) => body.messages[1].content.shift()],
      ["extraneous key [thinking]", (body) => Object.assign(body, { model: "meta.llama3-70b-instruct-v1:0" })],
    ],
  },
];

const statusOf = (error) => error.status ?? error.$metadata?.httpStatusCode;

for (const { title, kind, model, sdk, mistakes } of CASES) {
  describe(`the stand-in for ${title}, with the vendor's SDK`, () => {
    const opening = { ...sdk.requests.tools, model };
    let server, connection;

    before(async () => {
      server = await startStrictServer(kind);
      connection = { url: `http://127.0.0.1:${server.port}`, apiKey: server.token };
    });

    after(() => server.close());

    for (const [mode, onText] of MODES) {
      it(`holds a ${mode} tool conversation`, async () => {
        const reply = await sdk.ask(connection, opening, onText);
        expect(sdk.read(reply)).to.deep.include({ reasoning: REASONING, text: "Let me look.", calls: CALLS });
        const answer = await sdk.ask(connection, sdk.answered(opening, reply), onText);
        expect(sdk.read(answer)).to.deep.include({ text: ANSWER, calls: [] });
      });
    }

    it("refuses each mistake with a 400 that the SDK can read", async () => {
      const valid = JSON.stringify(sdk.answered(opening, await sdk.ask(connection, opening)));
      for (const [message, spoil] of mistakes) {
        const body = JSON.parse(valid);
        spoil(body);
        const error = await failureOf(Promise.resolve(sdk.ask(connection, body)));
        expect(error.message).to.include(message);
        expect(statusOf(error), message).to.equal(400);
      }
    });

    it("refuses a wrong key", async () => {
      const error = await failureOf(sdk.ask({ ...connection, apiKey: "wrong" }, opening));
      expect(statusOf(error)).to.equal(kind === "bedrock" ? 403 : 401);
    });

    if (kind !== "bedrock") return;

    it("refuses a body that changed after it was signed", async () => {
      const tamper = (text) => text.replace("How", "Who");
      const error = await failureOf(sdk.ask({ ...connection, tamper }, opening));
      expect([error.name, error.message]).to.deep.equal([
        "AccessDeniedException",
        "The request signature we calculated does not match the signature you provided.",
      ]);
    });

    it("breaks a stream with an exception that the SDK throws", async () => {
      server.faults = { midway: (response, api) => response.end(api.streamError("It broke.")) };
      const error = await failureOf(sdk.ask(connection, opening, () => {}));
      expect([error.name, error.message]).to.deep.equal(["ModelStreamErrorException", "It broke."]);
    });
  });
}
