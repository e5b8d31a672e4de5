import { createServer } from "node:http";
import { createServer as createHttp2Server, createSecureServer } from "node:http2";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "./http.js";

/** Answers each request with JSON that describes it, after the milliseconds in its `x-delay` header. */
export async function startEchoServer({ name = "echo", host, port, tls, h2c = false } = {}) {
  const state = { name, requests: [] };
  async function answer(request, response) {
    const { method, url, headers, httpVersion, socket } = request;
    const body = String(await buffer(request).catch(() => ""));
    const seen = { name, method, url, headers, body, httpVersion, servername: socket.servername || undefined };
    state.requests.push(seen);
    if (headers["x-delay"]) await sleep(Number(headers["x-delay"]));
    response.writeHead(200, { "content-type": "application/json", "x-echo": name }).end(JSON.stringify(seen));
  }
  const server = tls
    ? createSecureServer({ ...tls, allowHTTP1: true }, answer)
    : (h2c ? createHttp2Server : createServer)(answer);
  server.keepAliveTimeout = 0;
  return Object.assign(state, await listen(server, { host, port }));
}
