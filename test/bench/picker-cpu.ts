// The CPU time that an ext_proc server spends on one request from real Envoy.
import { chatBody } from "./ext-proc/chat-body.js";
import { compare, micros, ratioOf } from "./ext-proc/compare.js";
import { call } from "./ext-proc/load.js";
import { withRigs } from "./ext-proc/rig.js";

const KB = 1024;
const EMPTY = "empty node:http2 handler";

const SIZES = [
  { name: "1 KB", bytes: KB, requests: 500, connections: 16, rounds: 36, warmUps: 16, baseline: EMPTY },
  { name: "32 KB", bytes: 32 * KB, requests: 300, connections: 16, rounds: 24, warmUps: 3, baseline: "Go" },
  { name: "1 MB", bytes: KB * KB, requests: 32, connections: 4, rounds: 36, warmUps: 6, baseline: "Go" },
];

export function run() {
  const servers = [
    "seldom scraping processor",
    "Go",
    EMPTY,
    "processor on Connect",
    "processor with Node's own heap",
  ] as const;
  return withRigs([...servers], 4, async ([ours, go, empty, connect, ownHeap]) => {
    const rows = [];
    for (const { name, bytes, requests, baseline, ...plan } of SIZES) {
      const on = (rig, host = "pool") => ({ rig, call: call(host, chatBody(bytes)), requests });
      const contenders = {
        picker: on(ours),
        [baseline]: on(baseline === EMPTY ? empty : go),
        "AI processor": on(ours, "ai"),
      };
      const further = {
        "1 KB": { Go: on(go), "picker on a host's Connect router": on(connect) },
        "1 MB": { "picker with Node's own heap": on(ownHeap) },
      };
      const samples = await compare({ ...contenders, ...further[name] }, plan);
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
