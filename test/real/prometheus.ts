import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../support/eventually.js";
import { freePort, send } from "../support/http.js";
import { temporaryFolder } from "../support/temporary-folder.js";

/** A real Prometheus on loopback, which runs these scrape jobs and evaluates this rule file every second. */
export async function startPrometheus({ binary, jobs, ruleFile }) {
  const [folder, port] = [temporaryFolder(), await freePort()];
  const global = { scrape_interval: "1s", evaluation_interval: "1s" };
  writeFileSync(join(folder, "rules.yml"), JSON.stringify(ruleFile));
  writeFileSync(
    join(folder, "prometheus.yml"),
    JSON.stringify({ global, rule_files: ["rules.yml"], scrape_configs: jobs }),
  );
  const child = spawn(binary, [`--web.listen-address=127.0.0.1:${port}`], {
    cwd: folder,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const log = [];
  child.stderr.on("data", (bytes) => log.push(bytes));
  const exited = once(child, "close");
  const stop = () => child.kill("SIGKILL") && exited;
  const isReady = async () => child.exitCode !== null || (await send({ port, path: "/-/ready" })).status === 200;
  await eventually(isReady).catch(stop);
  if (child.killed || child.exitCode !== null) throw new Error(`Prometheus did not start:\n${Buffer.concat(log)}`);

  async function call(path) {
    const { data, error } = (await send({ port, path: `/api/v1/${path}` })).json();
    if (error) throw new Error(`${decodeURIComponent(path)}: ${error}`);
    return data;
  }
  return {
    stop,
    /** Those that are pending or firing. */
    alerts: async () => (await call("alerts")).alerts,
    rules: async () => (await call("rules")).groups.flatMap(({ rules }) => rules),
    async query(expression) {
      const { result } = await call(`query?query=${encodeURIComponent(expression)}`);
      return result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
    },
  };
}
