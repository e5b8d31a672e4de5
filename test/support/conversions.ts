// A gateway's conversions with no network, between an official client and a strict stand-in.
import { convertReply, convertStream, isStream } from "../../lib/ext-proc/conversion/convert-reply.js";
import { convertRequest, withoutForeignSignatures } from "../../lib/ext-proc/conversion/convert-request.js";
import { printJson } from "../../lib/ext-proc/formats/neutral/json-text.js";
import { cut } from "./neutral-model.js";
import { anthropic } from "./servers/anthropic.js";
import { bedrock } from "./servers/bedrock.js";
import { gemini } from "./servers/gemini.js";
import { openaiChat } from "./servers/openai-chat.js";
import { answerOf } from "./servers/strict-server.js";

const servers = (format, api, kind, models, apiVersion?) =>
  models.map((model) => ({ name: `${model} at ${kind}`, format, api, kind, model, apiVersion }));

/** Models of each format that differ in what they take. The first of each reasons, and shows it. */
export const SERVERS = [
  ...servers("OpenAIChat", openaiChat, "openai", ["qwen3", "gpt-5", "gpt-5.6", "gpt-4o"]),
  ...servers("AnthropicMessages", anthropic, "anthropic", ["claude-haiku-4-5", "claude-opus-4-8"], "2023-06-01"),
  ...servers("AnthropicMessages", anthropic, "anthropic", ["claude-sonnet-4-6", "claude-opus-5-5"], "2026-10-21"),
  ...servers("Gemini", gemini, "vertexai", ["gemini-3-flash", "gemini-2.5-pro"], "v1"),
  ...servers("Gemini", gemini, "gemini", ["gemini-3-pro", "gemini-2.5-flash"], "v1beta"),
  ...servers("BedrockConverse", bedrock, "bedrock", [
    "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "global.anthropic.claude-opus-4-8",
    "global.anthropic.claude-opus-5-5",
    "amazon.nova-pro-v1:0",
    "meta.llama3-3-70b-instruct-v1:0",
  ]),
];

export const ONE_OF_EACH_FORMAT = SERVERS.filter(({ format }, index) => format !== SERVERS[index - 1]?.format);

/** Options for fast-check. SEED and RUNS_FACTOR search further than the suite does. */
export const runs = (count) => ({
  seed: Number(process.env.SEED ?? 1),
  numRuns: count * Number(process.env.RUNS_FACTOR ?? 1),
  includeErrorInReport: true,
});

/** The body as the server would parse it, and the plan for its reply. */
export function requestFor({ format, kind, model, apiVersion }, client, body) {
  const target = { provider: kind, apiVersion, selfHosted: model === "qwen3" };
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const { body: converted, plan } = convertRequest(text, { client, server: format, target, model });
  // Envoy carries the plan as JSON.
  return { json: JSON.parse(printJson(converted)), plan: JSON.parse(JSON.stringify(plan)) };
}

/** The stand-in's answer. Throws a Refusal if the real API would refuse the body. */
export function serve({ api, kind, model, apiVersion }, json, { stream = false, script = undefined } = {}) {
  return answerOf(api, { kind, model, json, stream, headers: { "anthropic-version": apiVersion } }, script);
}

/** What the client gets for a server's answer that arrives in these chunks. */
export function replyFor(plan, { status = 200, headers, chunks }) {
  const head = { status, contentType: headers["content-type"] };
  if (!isStream(plan, head)) return convertReply(plan, head, Buffer.concat(chunks));
  const converter = convertStream(plan);
  const body = chunks.map((chunk) => converter.write(chunk)).join("") + converter.end();
  return { status, contentType: "text/event-stream", body };
}

/** For a client's `ask`. `handle` turns the text of the request into `{status, contentType, body}`. */
export function connectionTo(handle) {
  const fetch = async (_url, init) => {
    const { status, contentType, body } = handle(init.body);
    return new Response(body, { status, headers: { "content-type": contentType } });
  };
  return { url: "http://gateway.invalid", fetch };
}

/** For a client's `ask`. The server plays `script`, and `cut` decides in which chunks its answer arrives. */
export function connectionThrough(client, server, { script = undefined, cut = (chunks) => chunks } = {}) {
  return connectionTo((text) => {
    if (client === server.format) {
      const json = JSON.parse(Buffer.from(withoutForeignSignatures(Buffer.from(text), client)).toString());
      const { status, headers, chunks } = serve(server, json, { stream: json.stream, script });
      return { status, contentType: headers["content-type"], body: Buffer.concat(chunks) };
    }
    const { json, plan } = requestFor(server, client, text);
    const answer = serve(server, json, { stream: plan.stream, script });
    return replyFor(plan, { ...answer, chunks: cut(answer.chunks) });
  });
}

/** The same bytes, in chunks whose sizes repeat those given. */
export const recut = (chunks, sizes) => cut(Buffer.concat(chunks), sizes);
