import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { Redis } from "iovalkey";
import { fromCondaForge, needPrograms } from "./conda.js";
import { eventually } from "./eventually.js";
import { freePort } from "./http.js";
import { temporaryFolder } from "./temporary-folder.js";

const VERSION = "9.1.0";
const CURE = "These tests need valkey-server. Set VALKEY_SERVER to its path, or install micromamba, mamba or conda.";

function valkeyBinary() {
  if (process.env.VALKEY_SERVER) return process.env.VALKEY_SERVER;
  const bin = fromCondaForge(`valkey-${VERSION}`, [`valkey-server=${VERSION}`], CURE);
  return bin && join(bin, "valkey-server");
}

/** Call this first in `before`, with mocha's `this`. */
export const needValkey = (context) => needPrograms(context, valkeyBinary, CURE);

/**
 * A real Valkey on loopback, which keeps its data from `stop` to `start`. `call` runs one command. Between `freeze` and
 * `thaw` it takes connections and answers nothing.
 */
export async function startValkey({ password, args = [] } = {}) {
  const port = await freePort();
  const own = ["--bind", "127.0.0.1", "--port", String(port), "--dir", temporaryFolder(), "--appendonly", "yes"];
  let child;
  let closed;
  const kill = () => child.kill("SIGKILL");

  const valkey = {
    port,
    url: `redis://127.0.0.1:${port}`,
    async call(...command) {
      const client = new Redis({ host: "127.0.0.1", port, password, retryStrategy: () => null }).on("error", () => {});
      return await client.call(...command).finally(() => client.disconnect());
    },
    async start() {
      child = spawn(valkeyBinary(), [...own, ...(password ? ["--requirepass", password] : []), ...args]);
      process.once("exit", kill);
      closed = once(child, "close").finally(() => process.off("exit", kill));
      let log = "";
      child.stdout.on("data", (text) => {
        log += text;
      });
      await eventually(() => log.includes("Ready to accept") || child.exitCode !== null);
      if (child.exitCode !== null) throw new Error(`Valkey did not start:\n${log}`);
    },
    async stop() {
      valkey.thaw();
      child.kill("SIGTERM");
      await closed;
    },
    freeze: () => child.kill("SIGSTOP"),
    thaw: () => child.kill("SIGCONT"),
  };
  await valkey.start();
  return valkey;
}
