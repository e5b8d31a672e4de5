// The kubelet's part of `kubectl logs`. The tests of mirroring look for their requests in the echo servers' logs.
import { once } from "node:events";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { LOGS } from "./programs.js";

const fileOf = ({ namespace, name }) => join(LOGS, `${namespace}_${name}.log`);

/** Writes each line of a Pod's process to the Pod's file, after the time. */
export function recordLog({ metadata }, { stdout, stderr }) {
  const record = (line) => appendFileSync(fileOf(metadata), `${new Date().toISOString()} ${line}\n`);
  for (const stream of [stdout, stderr]) createInterface(stream).on("line", record);
}

/** Answers the API server's `/containerLogs/NAMESPACE/POD/CONTAINER`, and resolves with its port. */
export async function startLogServer(keyPair) {
  const server = createServer(keyPair, (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "https://kubelet");
    const [, , namespace, name] = pathname.split("/");
    const file = fileOf({ namespace, name });
    if (!existsSync(file)) return response.writeHead(404).end();
    const since = new Date(searchParams.get("sinceTime") ?? 0);
    const entries = [...readFileSync(file, "utf8").matchAll(/^(\S+) (.*\n)/gm)];
    response.end(entries.map(([, time, line]) => (new Date(time) >= since ? line : "")).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}
