import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { buffer } from "node:stream/consumers";
import { eventually } from "../support/eventually.js";
import { freePort, listen, send } from "../support/http.js";

/**
 * A real llama.cpp server at `host` and `port`. It has `/v1/messages` too, so a reply alone would not show that a request
 * was converted. A relay in front of it therefore notes each of its `calls`, and changes nothing.
 */
export async function startLlamaServer({ binary, model, name, host, port }) {
  const inner = { host: "127.0.0.1", port: await freePort() };
  const flags = ["--offline", "--no-webui", "--no-warmup", "--metrics", "--threads", "1", "--ctx-size", "2048"];
  const child = spawn(binary, [...flags, "--model", model, "--host", inner.host, "--port", String(inner.port)], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  const log = [];
  child.stderr.on("data", (bytes) => log.push(bytes));
  const exited = once(child, "close");
  const isReady = async () => child.exitCode !== null || (await send({ ...inner, path: "/health" })).status === 200;
  const stop = () => child.kill("SIGKILL") && exited;
  await eventually(isReady, { timeoutMs: 120_000 }).catch(stop);
  if (child.killed || child.exitCode !== null) throw new Error(`llama-server did not start:\n${Buffer.concat(log)}`);

  const calls = [];
  const relay = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const body = await buffer(incoming);
    if (url !== "/metrics") calls.push({ method, url, json: JSON.parse(body.toString() || "null") });
    forward({ ...inner, method, path: url, headers, agent: false }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    )
      .on("error", () => response.destroy())
      .end(body);
  });
  const bound = await listen(relay, { host, port });
  return {
    name,
    host,
    calls,
    /** How many tokens llama.cpp itself says that it has written. */
    async tokensWritten() {
      const { text } = await send({ ...inner, path: "/metrics" });
      return Number(text.match(/^llamacpp:tokens_predicted_total (\S+)$/m)[1]);
    },
    close: () => Promise.all([bound.close(), stop()]),
  };
}
