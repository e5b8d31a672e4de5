// Whether `serve --envoy` keeps its promises while servers fail, files change and the processor pauses.
import { FULL_RUN, runChaos } from "./chaos/run-chaos.js";

const SHOWN_PROBLEMS = 20;
const mebibytes = (bytes: number) => `${Math.round(bytes / 2 ** 20)} MiB`;

export async function run({ seed }) {
  const { problems, outcomes, peaks, requests, pauses, rewrites, passedOver } = await runChaos(seed);
  if (problems.length > 0) {
    process.exitCode = 1;
    console.error(problems.slice(0, SHOWN_PROBLEMS).join("\n\n"));
    console.error(`\nProblems: ${problems.length}. To repeat the run: npm run bench -- chaos ${seed}`);
  }
  const count = (work, measured) => ({ work, measured, baseline: "" });
  return [
    count(`chaos, seed ${seed}`, `${requests} requests, ${rewrites} rewritten files, ${pauses} pauses`),
    count("requests for which a member was passed over", passedOver),
    ...Object.entries(outcomes)
      .sort(([, one], [, other]) => other - one)
      .map(([outcome, times]) => count(outcome, times)),
    count("problems", problems.length),
    ...Object.entries(FULL_RUN.memoryLimits).map(([name, limit]) => ({
      work: `peak resident memory of ${name}`,
      measured: mebibytes(peaks[name]),
      baseline: `${mebibytes(limit)}, its limit`,
      ratio: peaks[name] / limit,
    })),
  ];
}
