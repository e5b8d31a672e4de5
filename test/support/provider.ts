import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { brotliDecompressSync, gunzipSync, inflateSync } from "node:zlib";
import { listen } from "./http.js";
import { REPLIES } from "./provider-replies.js";

const BEARER = ["authorization", "Bearer "];
const CREDENTIAL_HEADERS = ["authorization", "api-key", "x-api-key", "x-goog-api-key", "cookie", "proxy-authorization"];
const DECODERS = { gzip: gunzipSync, deflate: inflateSync, br: brotliDecompressSync };

const OPENAI_CALL = "(?<call>chat/completions|completions|embeddings|responses|responses/input_tokens|models)";
const GOOGLE_CALL = "models/(?<model>[^/:]+):(?<call>\\w+)";
const VERTEX_PARENT = "/v1(?:beta1)?/projects/[^/]+/locations/[^/]+";

/** The paths that each provider serves, with the credential header that its SDK sends there, and the reply's format. */
const APIS = {
  openai: [[`/v1/${OPENAI_CALL}`, BEARER, "openai"]],
  azureopenai: [
    ["/openai/deployments/(?<model>[^/]+)/(?<call>chat/completions|completions|embeddings)", ["api-key", ""], "openai"],
    ["/openai/(?<call>responses|models)", ["api-key", ""], "openai"],
    [`/openai/v1/${OPENAI_CALL}`, ["api-key", ""], "openai"],
  ],
  anthropic: [
    ["/v1/(?<call>messages|messages/count_tokens|models)", ["x-api-key", ""], "anthropic"],
    ["/v1/(?<call>chat/completions)", BEARER, "openai"],
  ],
  gemini: [
    [`/v1(?:beta)?/${GOOGLE_CALL}`, ["x-goog-api-key", ""], "google"],
    ["/v1(?:beta)?/(?<call>models)", ["x-goog-api-key", ""], "google"],
    ["/v1beta/openai/(?<call>chat/completions|embeddings|models)", BEARER, "openai"],
  ],
  vertexai: [
    [`${VERTEX_PARENT}/publishers/google/${GOOGLE_CALL}`, BEARER, "google"],
    ["/v1beta1/publishers/google/(?<call>models)", BEARER, "google"],
    [`${VERTEX_PARENT}/endpoints/openapi/(?<call>chat/completions)`, BEARER, "openai"],
  ],
  // Its credential is a signature. servers/strict-server.ts checks that, and answers.
  bedrock: [["/model/(?<model>[^/]+)/(?<call>converse|converse-stream)", undefined, "bedrock"]],
};

/**
 * A stand-in for an LLM provider, on loopback. It refuses a request unless its path, credential, length and body are
 * as the provider's SDK would send them, and answers any other with "Hello from NAME".
 *
 * - `kind` is a key of a Backend's `provider`.
 * - `token` is the key that it accepts, or a list of them. Without one, it accepts no credential.
 * - `requests` holds all that it received, each with the `problem` that it found, if any.
 * - `intercept(request, response)`, if set, sees each request first, and returns true once it has answered.
 * - `betweenEvents()`, if set, is awaited after the first piece of text of a stream.
 */
export async function startProvider({ kind = "openai", name = kind, token, tls, port, record = true } = {}) {
  const provider = { kind, name, token, requests: [], intercept: undefined, betweenEvents: undefined };
  const serve = async (incoming, response) => {
    const { method, url, headers, socket } = incoming;
    const body = await incoming.toArray().then(Buffer.concat, () => undefined);
    if (!body) return;
    const request = { method, url, headers, body, servername: socket.servername };
    Object.assign(request, inspect(request, provider));
    if (record) provider.requests.push(request);
    if (!(await provider.intercept?.(request, response))) await answer(request, response, provider);
  };
  const server = tls ? createTlsServer(tls, serve) : createServer(serve);
  server.keepAliveTimeout = 0;
  return Object.assign(provider, await listen(server, { port }));
}

/** An `intercept` that answers every request with an error. */
export function failWith(status) {
  return (_request, response) => {
    sendJson(response, status, { error: { message: `failing with ${status}` } });
    return true;
  };
}

function inspect({ method, url, headers, body }, { kind, token }) {
  const { pathname, searchParams } = new URL(`http://provider${url}`);
  const [pattern, credential, format] = APIS[kind].find(([pattern]) => pathname.match(`^${pattern}$`)) ?? [];
  if (!pattern) return { status: 404, problem: `${kind} has no ${pathname}` };
  const { call, model } = pathname.match(`^${pattern}$`).groups;
  const json = parse(body, headers["content-encoding"]);
  const seen = { format, call, json, model: model ? decodeURIComponent(model) : json?.model };

  const sent = CREDENTIAL_HEADERS.filter((name) => name in headers).map((name) => `${name}: ${headers[name]}`);
  const accepted = [token].flat().map((key) => (key ? `${credential?.[0]}: ${credential?.[1]}${key}` : ""));
  const isPost = call !== "models";
  const isDatedAzure = kind === "azureopenai" && !pathname.startsWith("/openai/v1/");
  const [, status, problem] =
    [
      [format in REPLIES && !REPLIES[format][call], 404, `${kind} has no call ${call}`],
      [method !== (isPost ? "POST" : "GET"), 405, "wrong method"],
      [credential && !accepted.includes(sent.join()), 401, "wrong credentials"],
      [searchParams.has("key"), 400, "a key in the URL"],
      [isDatedAzure && !searchParams.has("api-version"), 404, "no api-version"],
      [format === "anthropic" && !headers["anthropic-version"], 400, "no anthropic-version"],
      [isPost && headers["content-length"] !== String(body.length), 411, "no exact Content-Length"],
      [isPost && !json, 400, "the body is not JSON"],
      [isPost && !seen.model, 400, "no model"],
      [json?.requests?.some((item) => item.model !== `models/${seen.model}`), 400, "the batch names another model"],
    ].find(([failed]) => failed) ?? [];
  return { ...seen, status, problem };
}

function parse(body, encoding) {
  try {
    return JSON.parse((encoding ? DECODERS[encoding](body) : body).toString());
  } catch {
    return undefined;
  }
}

async function answer({ status, problem, format, call, model, json, url }, response, provider) {
  if (problem) return sendJson(response, status, { error: { message: `${provider.name}: ${problem}` } });
  const reply = REPLIES[format][call]({ model, json, pieces: ["Hello", ` from ${provider.name}`] });
  if (!Array.isArray(reply) || (format === "google" && !url.includes("alt=sse"))) return sendJson(response, 200, reply);

  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of reply) {
    const data = typeof event === "string" ? event : JSON.stringify(event);
    response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${data}\n\n`);
    if (data.includes('"Hello"')) await provider.betweenEvents?.();
  }
  response.end();
}

function sendJson(response, status, body) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}
