// Compares the schedulers on simulated model servers, and redraws docs/scheduler-comparison.svg.
import { writeFileSync } from "node:fs";
import { median } from "./median.js";
import { chart } from "./simulation/chart.js";
import { CONTENDERS } from "./simulation/contenders.js";
import { failedShare, LOWEST_RATE, simulate, sustainableRate } from "./simulation/simulate.js";
import { LONG_REPLIES, ONE_FAILING, WORKLOADS, type Workload } from "./simulation/workloads.js";

/** `affinity` was tuned on seeds 1 and 2. A large pool is slow to simulate, and varies less. */
const SEEDS = new Map([
  [8, [11, 12, 13]],
  [100, [11]],
]);

const format = (rate: number) => (rate === 0 ? `< ${LOWEST_RATE}` : rate.toFixed(2));

function measure(servers: number, workload: Workload, name: string, figure: typeof sustainableRate) {
  return median(SEEDS.get(servers).map((seed) => figure({ workload, contender: CONTENDERS[name], servers, seed })));
}

function compare(servers: number, workload: Workload) {
  const rateOf = (name: string) => measure(servers, workload, name, sustainableRate);
  const rates = Object.fromEntries(Object.keys(CONTENDERS).map((name) => [name, rateOf(name)]));
  const [rival] = Object.keys(rates)
    .filter((name) => name !== "affinity")
    .sort((a, b) => rates[b] - rates[a]);
  return { servers, workload, rates, rival };
}

type Comparison = ReturnType<typeof compare>;

/** The ratio is the other's rate over ours, so that lower is better, as in every row. */
function rateRow({ servers, workload, rates }: Comparison, other: string) {
  return {
    work: `simulated rate, ${workload.name}, ${servers} servers`,
    measured: `${format(rates.affinity)}/s a server`,
    baseline: `${format(rates[other])}, ${other}`,
    ratio: rates[other] / rates.affinity,
  };
}

/** The highest rate says nothing of how a pool feels below it. */
function latencyRow({ servers, workload, rates, rival }: Comparison) {
  const [ours, theirs] = ["affinity", rival].map((name) =>
    measure(servers, workload, name, (trial) => {
      const waits = simulate(trial, 0.7 * rates[rival]).sort();
      return waits[Math.floor(0.9 * waits.length)];
    }),
  );
  return {
    work: `simulated p90 first token at 70% load, ${workload.name}, ${servers} servers`,
    measured: `${ours.toFixed(3)} s`,
    baseline: `${theirs.toFixed(3)} s, ${rival}`,
    ratio: ours / theirs,
  };
}

function failureRow(name: string) {
  const [ours, theirs] = [name, "least request"].map((each) => measure(8, ONE_FAILING, each, failedShare));
  return {
    work: `simulated requests lost by ${name}, ${ONE_FAILING.name}, 8 servers`,
    measured: `${(100 * ours).toFixed(1)}%`,
    baseline: `${(100 * theirs).toFixed(1)}%, least request`,
    ratio: ours / theirs,
  };
}

export async function run() {
  const pools = [...SEEDS.keys()].map((servers) => WORKLOADS.map((workload) => compare(servers, workload)));
  const panels = pools.map((comparisons) => ({
    servers: comparisons[0].servers,
    rates: Object.fromEntries(comparisons.map(({ workload, rates }) => [workload.name, rates])),
  }));
  writeFileSync(new URL("../../docs/scheduler-comparison.svg", import.meta.url), chart(panels, format));
  return [
    ...pools.map(([sharedPrompts]) => rateRow(sharedPrompts, "round robin")),
    rateRow(compare(8, LONG_REPLIES), "round robin"),
    ...pools.flat().map((comparison) => rateRow(comparison, comparison.rival)),
    ...pools.flat().map(latencyRow),
    ...["affinity", "filter-tree"].map(failureRow),
  ];
}
