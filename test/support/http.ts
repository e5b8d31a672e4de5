import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { createServer } from "node:net";
import { buffer } from "node:stream/consumers";

/** Sends one request to loopback. Unlike `fetch`, it can set Host and use a Unix socket. An object body goes as JSON. */
export async function send({ body, tls = false, ...options }) {
  const isJson = body !== undefined && typeof body !== "string" && !(body instanceof Uint8Array);
  const request = (tls ? https : http).request({
    host: "127.0.0.1",
    method: body === undefined ? "GET" : "POST",
    agent: false,
    ...options,
    headers: { ...(isJson && { "content-type": "application/json" }), ...options.headers },
  });
  request.end(isJson ? JSON.stringify(body) : body);
  const [response] = await once(request, "response");
  // A server may answer and close while the body is still being written.
  request.on("error", () => {});
  const bytes = await buffer(response);
  const text = bytes.toString();
  return { status: response.statusCode, headers: response.headers, bytes, text, json: () => JSON.parse(text) };
}

/** Starts a Node server of any kind on loopback. `close` also ends its open connections. */
export async function listen(server, { host = "127.0.0.1", port = 0 } = {}) {
  const sockets = new Set();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
  });
  await once(server.listen({ host, port, backlog: 4096 }), "listening");
  return {
    host,
    port: server.address().port,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}

// Each of the two parallel workers has a range of its own, and each process its own place to start in that.
let nextPort = 10_000 + Number(process.env.MOCHA_WORKER_ID ?? 2) * 7000 + (process.pid % 50) * 100;

/** A port for another process to bind. It is below the ephemeral range, so no outgoing connection takes it meanwhile. */
export async function freePort() {
  for (;;) {
    const server = await listen(createServer(), { port: nextPort++ }).catch(() => undefined);
    await server?.close();
    if (server) return server.port;
  }
}
