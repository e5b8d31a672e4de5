import { constants, createGzip } from "node:zlib";
import { startProvider } from "../provider.js";
import { anthropic } from "./anthropic.js";
import { bedrock } from "./bedrock.js";
import { gemini } from "./gemini.js";
import { openaiChat } from "./openai-chat.js";
import { openaiResponses } from "./openai-responses.js";
import { Refusal, refuseIf } from "./rules.js";
import { nextTurn, signerOf } from "./scripted-model.js";

/** By the `call` that `startProvider` finds in a path. */
const APIS = {
  "chat/completions": openaiChat,
  responses: openaiResponses,
  messages: anthropic,
  generateContent: gemini,
  streamGenerateContent: gemini,
  converse: bedrock,
  "converse-stream": bedrock,
};

/** The API in which each kind of provider words an error, where the path names no call. */
const NATIVE = { openai: openaiChat, azureopenai: openaiChat, anthropic, gemini, vertexai: gemini, bedrock };

/**
 * What an API answers to a request, as `{status, headers, chunks}`, with no network. Throws a Refusal where the real one
 * would refuse. It takes only the signatures that were issued for the same `kind`.
 */
export function answerOf(api, { kind, model, json, headers = {}, stream = false }, script = nextTurn) {
  const call = { kind, model, json, headers, sign: signerOf(kind) };
  const conversation = api.read(call);
  const { reasoning, ...rest } = script(conversation);
  const turn = { ...rest, reasoning: conversation.thinks ? reasoning : undefined };
  const chunks = stream ? api.stream(turn, call) : [JSON.stringify(api.reply(turn, call))];
  const type = stream ? api.streamType : "application/json";
  return { status: 200, headers: { "content-type": type }, chunks: chunks.map((chunk) => Buffer.from(chunk)) };
}

export function errorOf(api, status, message) {
  const { headers, body } = api.error(status, message);
  return {
    status,
    headers: { "content-type": "application/json", ...headers },
    chunks: [Buffer.from(JSON.stringify(body))],
  };
}

/**
 * A provider on loopback that refuses what the real one would, in its error shape, and otherwise plays the scripted
 * model. Each of `requests` has the `problem` that it was refused for. Tests may set `faults` at any time:
 *
 * - `status`: answers every request with this error.
 * - `gzip`: compresses each reply, a stream as one gzip member that is flushed after each event.
 * - `rewrite(answer)`: gives the `{status, headers, chunks}` to send in place of the answer.
 * - `midway(response, api)`: is awaited before the last three events of a stream, which it may end.
 */
export async function startStrictServer(kind) {
  const server = await startProvider({ kind, token: `${kind}-token` });
  server.faults = {};
  server.intercept = async (request, response) => {
    const api = APIS[request.call] ?? NATIVE[kind];
    const answer = await judge(api, request, server).catch((error) => {
      request.problem = error.message;
      return errorOf(api, error instanceof Refusal ? error.status : 500, error.message);
    });
    await send(server.faults.rewrite?.(answer) ?? answer, response, api, server.faults);
    return true;
  };
  return server;
}

async function judge(api, request, { kind, faults }) {
  const { call, json, url } = request;
  refuseIf(request.problem, request.problem, request.status);
  refuseIf(!APIS[call], `${kind} has no call ${call}`, 404);
  await api.authenticate?.(request);
  refuseIf(faults.status, `${kind} is failing with ${faults.status}`, faults.status);
  refuseIf(call === "streamGenerateContent" && !url.includes("alt=sse"), "This stand-in streams only with alt=sse.");
  return answerOf(api, { ...request, kind, stream: json.stream === true || /stream/.test(call) });
}

async function send({ status, headers, chunks }, response, api, { gzip, midway }) {
  response.writeHead(status, { ...headers, ...(gzip && { "content-encoding": "gzip" }) });
  const body = gzip ? createGzip({ flush: constants.Z_SYNC_FLUSH }) : response;
  if (gzip) body.pipe(response);
  for (const [index, chunk] of chunks.entries()) {
    if (index === chunks.length - 3) await midway?.(response, api);
    if (response.writableEnded || response.destroyed) return;
    await new Promise((resolve) => body.write(chunk, resolve));
  }
  body.end();
}
