import { once } from "node:events";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import Anthropic from "@anthropic-ai/sdk";
import { expect } from "chai";
import OpenAI from "openai";
import { llmPolicy, member, withRoutes } from "../support/ai-backends.js";
import { ANSWER, CITY_SCHEMA, CLIENTS, failureOf, MODES, PNG, RESULTS } from "../support/chat-clients.js";
import { startGateway } from "../support/gateway.js";
import { backend, secret } from "../support/objects.js";
import { AWS } from "../support/servers/bedrock.js";
import { CITIES, GREETING, REASONING, STRUCTURED, TOKENS } from "../support/servers/scripted-model.js";
import { startStrictServer } from "../support/servers/strict-server.js";

const CALLS = Object.keys(RESULTS).map((name, index) => ({ name, input: { city: CITIES[index] } }));
const USAGE = { input: TOKENS.input, cached: TOKENS.cached, output: TOKENS.output };

/** Where each format wants what a request may hold. */
const CHAT = {
  format: "OpenAIChat",
  call: /^chat\/completions$/,
  image: { "messages[0].content[0].image_url.url": `data:image/png;base64,${PNG}` },
  structured: { "response_format.json_schema.schema": CITY_SCHEMA },
};
const GEMINI = {
  format: "Gemini",
  call: /generateContent$/i,
  model: "gemini-3-flash",
  image: { "contents[0].parts[0].inlineData": { mimeType: "image/png", data: PNG } },
  structured: { "generationConfig.responseJsonSchema": CITY_SCHEMA },
};
const SERVERS = {
  vllm: { ...CHAT, kind: "openai", model: "qwen3" },
  azure: { ...CHAT, kind: "azureopenai", model: "gpt-5", hidesReasoning: true },
  anthropic: {
    kind: "anthropic",
    format: "AnthropicMessages",
    call: /^messages$/,
    model: "claude-haiku-4-5",
    image: { "messages[0].content[0].source": { type: "base64", media_type: "image/png", data: PNG } },
    structured: { "output_config.format.schema": CITY_SCHEMA },
    cached: { "system[0].cache_control.type": "ephemeral" },
  },
  gemini: { ...GEMINI, kind: "gemini" },
  vertex: { ...GEMINI, kind: "vertexai" },
  bedrock: {
    kind: "bedrock",
    format: "BedrockConverse",
    call: /^converse/,
    model: "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    image: { "messages[0].content[0].image": { format: "png", source: { bytes: PNG } } },
    structured: { "outputConfig.textFormat.structure.jsonSchema.schema": JSON.stringify(CITY_SCHEMA) },
    cached: { "system[1].cachePoint.type": "default" },
  },
};

const ONE_OF_EACH_FORMAT = ["azure", "anthropic", "gemini", "bedrock"];
/** Each client fails over from every format and to every format. Together they go through all twelve pairs. */
const PAIRS = Object.fromEntries(
  Object.keys(CLIENTS).map((format, step) => [
    format,
    ONE_OF_EACH_FORMAT.map((first, index, all) => [first, all[(index + step + 1) % all.length]]),
  ]),
);

/** A promise, and the function that resolves it. */
function signal() {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  return [released, release];
}

describe("conversion between formats, through Envoy", () => {
  const servers = {};
  let gateway;

  const to = (name) => ({ url: `http://127.0.0.1:${gateway.port}/${name}` });
  const received = (name) => servers[name].requests.at(-1);

  function provider(name) {
    const { host, port, kind } = servers[name];
    const { model } = SERVERS[name];
    const auth = { type: "Secret", secretRef: { name: "aws" } };
    if (kind === "bedrock") return { host, port, bedrock: { model, region: AWS.region, auth } };
    return {
      host,
      port,
      ...member(servers[name], { [kind === "azureopenai" ? "deploymentName" : "model"]: model }).provider,
    };
  }

  function backendOf(names) {
    const priorityGroups = names.map((name) => ({ providers: [{ name, ...provider(name) }] }));
    const ai = names.length > 1 ? { priorityGroups } : { llm: provider(names[0]) };
    const made = backend(names.join("-"), { type: "AI", ai });
    // Without a policy, chat goes to a compatible endpoint and Responses to vLLM. Azure keeps both of OpenAI's formats.
    const listed = names.filter((name) => name !== "azure" && name !== "bedrock");
    const formats = [...new Set(listed.map((name) => SERVERS[name].format))];
    return formats.length > 0 ? [made, llmPolicy(made, { formats })] : [made];
  }

  before(async () => {
    for (const [name, { kind }] of Object.entries(SERVERS)) servers[name] = await startStrictServer(kind);
    const { accessKeyId: accessKey, secretAccessKey: secretKey } = AWS.credentials;
    const objects = [
      secret("aws", { accessKey, secretKey }),
      ...[...Object.keys(SERVERS).map((name) => [name]), ...Object.values(PAIRS).flat()].flatMap(backendOf),
    ];
    gateway = await startGateway(withRoutes(objects), { translate: { kgateway: "2.1" } });
    expect(gateway.translation.diagnostics.filter(({ severity }) => severity === "error")).to.deep.equal([]);
  });

  beforeEach(() => {
    for (const server of Object.values(servers)) Object.assign(server, { faults: {}, requests: [] });
  });

  after(async () => {
    await gateway?.stop();
    await Promise.all(Object.values(servers).map((server) => server.close()));
  });

  for (const [format, client] of Object.entries(CLIENTS)) {
    const { requests, endings } = client;
    const sdk = format === "AnthropicMessages" ? Anthropic : OpenAI;
    /** The text of an error, from where the client's format has it. */
    const messageOf = ({ error }) =>
      sdk === Anthropic ? error.type === "error" && error.error.message : error.message;

    for (const [name, server] of Object.entries(SERVERS)) {
      if (server.format === format || (name === "azure" && format === "OpenAIResponses")) continue;

      describe(`from ${format} to ${name}`, () => {
        for (const [mode, onText] of MODES) {
          it(`completes a ${mode} tool conversation with reasoning`, async () => {
            const reply = await client.ask(to(name), requests.tools, onText);
            const reasoning = server.hidesReasoning ? "" : REASONING;
            expect(client.read(reply)).to.deep.equal({
              reasoning,
              text: "Let me look.",
              calls: CALLS,
              ending: endings.calls,
              usage: USAGE,
            });

            const answer = await client.ask(to(name), client.answered(requests.tools, reply), onText);
            // The server still reasons only if it got its own reasoning back, as Claude would otherwise refuse.
            expect(client.read(answer)).to.deep.equal({
              reasoning: reasoning && "Now I know.",
              text: ANSWER,
              calls: [],
              ending: endings.complete,
              usage: USAGE,
            });
            expect(JSON.stringify(received(name).json))
              .to.include("Be brief.")
              .and.not.include("skip_thought");
            for (const { call } of servers[name].requests) expect(call).to.match(server.call);
          });
        }

        it("carries an image, a schema for the output, and a cache mark", async () => {
          for (const feature of ["image", "structured", "cached"]) {
            const { text } = client.read(await client.ask(to(name), requests[feature]));
            expect(text).to.equal(feature === "structured" ? JSON.stringify(STRUCTURED) : GREETING);
            if (server[feature]) expect(received(name).json).to.deep.nested.include(server[feature]);
          }
        });

        // The reply's way depends on the server's format alone.
        if (name === "azure" || name === "vertex") return;

        it("gives an error with its status, in the client's shape", async () => {
          const errors = [
            [400, sdk.BadRequestError],
            [429, sdk.RateLimitError],
            [503, sdk.InternalServerError],
          ];
          for (const [index, [status, type]] of errors.entries()) {
            servers[name].faults = { status, gzip: index === 0 };
            const error = await failureOf(client.ask(to(name), requests.plain, MODES[index % 2][1]));
            expect(error).to.be.instanceOf(type);
            expect([error.status, messageOf(error)]).to.deep.equal([
              status,
              `${server.kind} is failing with ${status}`,
            ]);
          }
        });

        it("sends text on while a gzipped stream is still open", async () => {
          const [hasText, release] = signal();
          servers[name].faults = { gzip: true, midway: () => hasText };
          const reply = await client.ask(to(name), requests.tools, release);
          expect(client.read(reply)).to.deep.include({ text: "Let me look.", calls: CALLS, usage: USAGE });
        });

        it("fails a stream that the server ends early or with an error", async () => {
          const breaks = [
            [(response, api) => response.end(api.streamError("It broke.")), /It broke\./],
            [(response) => response.end(), /ended before the reply was complete/],
          ];
          for (const [end, message] of breaks) {
            const [hasText, release] = signal();
            servers[name].faults = { midway: (...args) => hasText.then(() => end(...args)) };
            expect((await failureOf(client.ask(to(name), requests.tools, release))).message).to.match(message);
          }
        });
      });
    }

    describe(`failover in the middle of a tool conversation in ${format}`, () => {
      for (const [first, second] of PAIRS[format]) {
        it(`goes from ${first} to ${second}, plain and streamed`, async () => {
          for (const [, onText] of MODES) {
            servers[first].faults = {};
            const reply = await client.ask(to(`${first}-${second}`), requests.tools, onText);
            servers[first].faults = { status: 503 };
            const answer = await client.ask(to(`${first}-${second}`), client.answered(requests.tools, reply), onText);
            expect(client.read(answer)).to.deep.include({ text: ANSWER, ending: endings.complete, usage: USAGE });
          }
          expect([first, second].map((name) => servers[name].requests.length)).to.deep.equal([4, 2]);
          for (const name of [first, second]) {
            const isNative = name === "azure" && format === "OpenAIResponses";
            expect(received(name).call).to.match(isNative ? /^responses$/ : SERVERS[name].call);
          }
        });
      }
    });
  }

  it("fails each client's stream when the server's connection drops", async () => {
    const clients = Object.values(CLIENTS);
    const signals = clients.map(signal);
    const allHaveText = Promise.all(signals.map(([hasText]) => hasText));
    servers.bedrock.faults = { midway: (response) => allHaveText.then(() => response.destroy()) };
    const asking = clients.map((client, index) => client.ask(to("bedrock"), client.requests.tools, signals[index][1]));
    for (const error of await Promise.all(asking.map(failureOf)))
      expect(error.message).to.match(/terminated|Connection error/);
  });

  describe("a reply on the wire", () => {
    const { requests, ask, read } = CLIENTS.OpenAIChat;
    const post = (name, fields) =>
      fetch(`${to(name).url}/v1/chat/completions`, {
        method: "POST",
        body: JSON.stringify({ model: "m", ...requests.tools, ...fields }),
      });
    const whole = (change) => (answer) => ({ ...answer, ...change(Buffer.concat(answer.chunks), answer.headers) });

    it("has none of the server's own bytes where a chunk ends inside an event", async () => {
      const [hasHead, release] = signal();
      const thirds = (bytes) => ({
        chunks: [[0, 20], [20, 40], [40, 60], [60]].map((range) => bytes.subarray(...range)),
      });
      servers.gemini.faults = { rewrite: whole(thirds), midway: () => hasHead };
      const reply = await post("gemini", { stream: true }).finally(release);
      expect(await reply.text()).to.match(/^(data: \{"id".*\n\n)+data: \[DONE\]\n\n$/);
    });

    for (const [encoding, compress] of Object.entries({
      gzip: gzipSync,
      deflate: deflateSync,
      br: brotliCompressSync,
    })) {
      it(`loses the server's length and its encoding ${encoding}, plain and streamed`, async () => {
        servers.anthropic.faults.rewrite = whole((bytes, headers) => ({
          headers: { ...headers, "content-encoding": encoding, "content-length": compress(bytes).length },
          chunks: [compress(bytes)],
        }));
        for (const [, onText] of MODES) {
          expect(read(await ask(to("anthropic"), requests.tools, onText))).to.deep.include({
            calls: CALLS,
            usage: USAGE,
          });
        }
      });
    }

    it("is a plain error, not compressed, where a request for a stream gets a gzipped one", async () => {
      servers.anthropic.faults = { status: 400, gzip: true };
      const reply = await post("anthropic", { stream: true });
      const { status, headers } = reply;
      expect([status, headers.get("content-type"), headers.get("content-encoding")]).to.deep.equal([
        400,
        "application/json",
        null,
      ]);
      expect((await reply.json()).error.message).to.equal("anthropic is failing with 400");
    });

    it("is an error in the client's shape where the server's has no body, is a page, or is no reply", async () => {
      const cases = [
        [200, "", 502, "is empty"],
        [200, "<html>", 502, "is not valid JSON"],
        [403, "<html>", 403, "<html>"],
        [404, "", 404, "The server answered 404."],
      ];
      for (const [sent, body, status, message] of cases) {
        const headers = { "content-type": "text/html", "content-length": body.length, "retry-after": "3" };
        servers.anthropic.faults.rewrite = () => ({ status: sent, headers, chunks: [body] });
        const reply = await post("anthropic");
        expect([reply.status, reply.headers.get("retry-after")]).to.deep.equal([status, "3"]);
        expect((await reply.json()).error.message).to.include(message);
      }
    });

    it("keeps the status of an error that cannot be decoded", async () => {
      const headers = { "content-encoding": "gzip", "retry-after": "3" };
      servers.anthropic.faults.rewrite = () => ({ status: 429, headers, chunks: ["not gzip"] });
      const reply = await post("anthropic");
      expect([reply.status, reply.headers.get("retry-after")]).to.deep.equal([429, "3"]);
    });

    it("stops at the server when the client leaves", async () => {
      const [isMidway, release] = signal();
      const midway = (response) => {
        release(response);
        return once(response, "close");
      };
      servers.anthropic.faults = { gzip: true, midway };
      const [reply, atServer] = await Promise.all([post("anthropic", { stream: true }), isMidway]);
      await Promise.all([once(atServer, "close"), reply.body.cancel()]);
      expect(atServer.writableEnded).to.equal(false);
    });
  });

  it("gives back the names of a hundred renamed tools, which Envoy carries from the request to the reply", async () => {
    const { requests, ask, read } = CLIENTS.OpenAIChat;
    const names = Array.from({ length: 100 }, (_, index) => `天気 "${index}" ${"x".repeat(100)}`);
    const tools = names.map((name) => ({ type: "function", function: { name, parameters: CITY_SCHEMA } }));
    for (const [, onText] of MODES) {
      const { calls } = read(await ask(to("anthropic"), { ...requests.tools, tools }, onText));
      expect(calls.map(({ name }) => name)).to.deep.equal([names[0], names.at(-1)]);
    }
  });

  it("passes on Gemini's delay as Retry-After", async () => {
    servers.gemini.faults = { status: 429 };
    const error = await failureOf(CLIENTS.OpenAIChat.ask(to("gemini"), CLIENTS.OpenAIChat.requests.plain));
    expect(error.headers.get("retry-after")).to.equal("7");
  });

  it("refuses by name what cannot be carried, and sends nothing", async () => {
    const cases = [
      ["OpenAIChat", { n: 2 }, /^400 .*\bn\b/],
      ["OpenAIResponses", { previous_response_id: "resp_1" }, /^400 .*previous_response_id/],
      ["AnthropicMessages", { container: "container_1" }, /^400 .*container/],
    ];
    for (const [format, fields, message] of cases) {
      const error = await failureOf(
        CLIENTS[format].ask(to("gemini"), { ...CLIENTS[format].requests.plain, ...fields }),
      );
      expect(error.message).to.match(message);
    }
    expect(servers.gemini.requests).to.deep.equal([]);
  });
});
