// The CPU time that an ext_proc server spends on one request from real Envoy.
import { chatBody } from "./ext-proc/chat-body.js";
import { compare, micros, ratioOf } from "./ext-proc/compare.js";
import { call } from "./ext-proc/load.js";
import { withRigs } from "./ext-proc/rig.js";

const KB = 1024;
const EMPTY = "empty node:http2 handler";

/**
 * At 1 MB about half of the processor's time is full garbage collections, and V8 takes some hundred requests to settle
 * how often it runs them. A round must hold many, and so must the warm-up.
 */
const SIZES = [
  { name: "1 KB", bytes: KB, requests: 2000, connections: 16, rounds: 7, warmUps: 5, baseline: EMPTY },
  { name: "32 KB", bytes: 32 * KB, requests: 1000, connections: 16, rounds: 7, warmUps: 1, baseline: "Go" },
  { name: "1 MB", bytes: KB * KB, requests: 200, connections: 4, rounds: 5, warmUps: 2, baseline: "Go" },
];

export function run() {
  const servers = ["seldom scraping processor", "Go", EMPTY, "processor on Connect"] as const;
  return withRigs([...servers], 4, async ([ours, go, empty, connect]) => {
    const rows = [];
    for (const { name, bytes, requests, baseline, ...plan } of SIZES) {
      const on = (rig, host = "pool") => ({ rig, call: call(host, chatBody(bytes)), requests });
      const contenders = {
        picker: on(ours),
        [baseline]: on(baseline === EMPTY ? empty : go),
        "AI processor": on(ours, "ai"),
      };
      const small = { Go: on(go), "picker on a host's Connect router": on(connect) };
      const samples = await compare({ ...contenders, ...(baseline === EMPTY && small) }, plan);
      for (const contender of Object.keys(samples).filter((each) => each !== baseline)) {
        rows.push({
          work: `${contender}, ${name}`,
          measured: `${micros(samples[contender], "server")} µs`,
          baseline: `${micros(samples[baseline], "server")} µs, ${baseline}`,
          ...ratioOf(samples[contender], samples[baseline], "server"),
        });
      }
    }
    return rows;
  });
}
