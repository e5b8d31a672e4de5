import { connect } from "node:net";

export interface Call {
  readonly bytes: Buffer;
  readonly status: number;
  /** What the reply must contain. */
  readonly shows: string[];
}

/** A request as it goes on the wire, and what it must get. */
export function call(host: string, body: Buffer, options = {}): Call {
  const { status = 200, shows = [], path = "/v1/chat/completions", headers } = options;
  const all = {
    host,
    "user-agent": "bench",
    accept: "application/json",
    "content-type": "application/json",
    "content-length": body.length,
    ...headers,
  };
  const head = [`POST ${path} HTTP/1.1`, ...Object.entries(all).map(([name, value]) => `${name}: ${value}`)];
  return { bytes: Buffer.concat([Buffer.from(`${head.join("\r\n")}\r\n\r\n`), body]), status, shows };
}

/**
 * Keeps some connections busy until `next` gives no more calls, and returns each call's latency in milliseconds. It
 * writes to bare sockets, to leave the CPU to what is measured. Rejects at the first wrong reply.
 */
export async function drive(port: number, connections: number, next: () => Call | undefined) {
  const latencies: number[] = [];
  await Promise.all(Array.from({ length: connections }, () => driveConnection(port, next, latencies)));
  return latencies;
}

/** A source for `drive` that repeats one call for a time. */
export function repeat(each: Call, milliseconds: number) {
  const end = performance.now() + milliseconds;
  return () => (performance.now() < end ? each : undefined);
}

/** The same for a number of times. */
export function times(each: Call, count: number) {
  let left = count;
  return () => (left-- > 0 ? each : undefined);
}

function driveConnection(port: number, next: () => Call | undefined, latencies: number[]) {
  return new Promise<void>((resolve, reject) => {
    const socket = connect({ host: "127.0.0.1", port, noDelay: true }, send).setEncoding("latin1");
    let [current, sentAt, reply] = [undefined, 0, ""];
    function send() {
      [current, sentAt, reply] = [next(), performance.now(), ""];
      if (current) socket.write(current.bytes);
      else socket.end();
    }
    socket.on("data", (text) => {
      reply += text;
      if (!isWhole(reply)) return;
      const isRight =
        reply.startsWith(`HTTP/1.1 ${current.status}`) && current.shows.every((part) => reply.includes(part));
      if (!isRight) return socket.destroy(new Error(`Wrong reply: ${reply}`));
      latencies.push(performance.now() - sentAt);
      if (!reply.includes("connection: close")) return send();
      // Envoy closes the connection after a 400 of its own.
      resolve(driveConnection(port, next, latencies));
      socket.destroy();
    });
    socket.on("error", reject);
    socket.on("close", () => (current ? reject(new Error(`Envoy closed a connection: ${reply}`)) : resolve()));
  });
}

function isWhole(reply: string) {
  const headEnd = reply.indexOf("\r\n\r\n");
  if (headEnd === -1) return false;
  const length = /content-length: (\d+)/.exec(reply)?.[1];
  return length ? reply.length >= headEnd + 4 + Number(length) : reply.endsWith("\r\n0\r\n\r\n");
}
