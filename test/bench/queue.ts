// Measures what a pool's queue does for a light consumer beside a heavy one, on simulated model servers.
import { median } from "./median.js";
import { type Contest, contest } from "./simulation/two-consumers.js";
import { WORKLOADS, type Workload } from "./simulation/workloads.js";

/** The queue was tuned on seeds 1 and 2. */
const SEEDS = [11, 12, 13];
/** The light consumer's rate and the heavy one's, as multiples of the pool's capacity. */
const [LIGHT, HEAVY] = [0.1, 10];
/** More than any simulated server can take, in requests a second. */
const FLOOD = 10;

/** The consumers' arrivals are Poisson, whatever a workload says of bursts. */
const named = (name: string) => WORKLOADS.find((workload) => workload.name.startsWith(name));
const UNSHARED = { ...named("no sharing"), name: "no sharing" };
/** A workload, the number of servers, and the seconds to measure. A small pool needs longer to gather enough requests. */
const CASES: [Workload, number, number][] = [
  [UNSHARED, 8, 120],
  [UNSHARED, 2, 300],
  [UNSHARED, 32, 30],
  [named("one hot prefix"), 8, 60],
  // The light consumer alone takes this long to fill the caches.
  [named("shared system prompts"), 8, 180],
  [named("many adapters"), 8, 30],
];

function compare(workload: Workload, servers: number, seconds: number) {
  const measure = (load: Pick<Contest, "light" | "heavy" | "queue">) => {
    const runs = SEEDS.map((seed) => contest({ workload, servers, seed, seconds, ...load }));
    return { p90: median(runs.map(({ p90 }) => p90)), throughput: median(runs.map(({ throughput }) => throughput)) };
  };
  const capacity = measure({ light: 0, heavy: FLOOD, queue: false }).throughput;
  const [light, heavy] = [LIGHT * capacity, HEAVY * capacity];
  const alone = measure({ light, heavy: 0, queue: false });
  const [without, queued] = [false, true].map((queue) => measure({ light, heavy, queue }));
  const where = `${workload.name}, ${servers} servers`;
  const firstToken = (how: string, { p90 }: typeof alone) => ({
    work: `light consumer's p90 first token ${how} the queue, ${where}`,
    measured: `${p90.toFixed(3)} s`,
    baseline: `${alone.p90.toFixed(3)} s, alone`,
    ratio: p90 / alone.p90,
  });
  return [
    firstToken("without", without),
    firstToken("with", queued),
    {
      work: `throughput with the queue, ${where}`,
      measured: `${queued.throughput.toFixed(2)}/s a server`,
      baseline: `${without.throughput.toFixed(2)}, without`,
      // Lower is better, as in every row.
      ratio: without.throughput / queued.throughput,
    },
  ];
}

export async function run() {
  return CASES.flatMap((each) => compare(...each));
}
