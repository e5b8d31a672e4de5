// Whether the processor's memory stays flat over 500,000 requests, no two of them with the same prompt.
import { chatBody, TARGET_MODEL } from "./ext-proc/chat-body.js";
import { call, drive } from "./ext-proc/load.js";
import { withRigs } from "./ext-proc/rig.js";

const STEPS = 10;
const STEP_REQUESTS = 50_000;

/** In each hundred: 20 for the AI processor, one unknown model, one broken body, one of 32 KB and 77 plain picks. */
function nthCall(seed: number) {
  const place = seed % 100;
  if (place < 20) return call("ai", chatBody(1024, { seed }));
  if (place === 20) return call("pool", chatBody(1024, { seed, model: `unknown-${seed}` }), { status: 404 });
  if (place === 21) return call("pool", chatBody(1024, { seed }).subarray(0, 500), { status: 400 });
  if (place === 22) return call("pool", chatBody(32 * 1024, { seed }));
  return call("pool", chatBody(1024, place % 2 === 0 ? { seed } : { seed, model: TARGET_MODEL }));
}

const mebibytes = (bytes: number) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

/** By the second step the code is compiled and the scheduler's memory of prefixes is full. */
function row(name: string, bytes: number[]) {
  return {
    work: `${name} after ${STEPS * STEP_REQUESTS} requests`,
    measured: mebibytes(bytes.at(-1)),
    baseline: `${mebibytes(bytes[1])}, after ${2 * STEP_REQUESTS}`,
    ratio: bytes.at(-1) / bytes[1],
  };
}

export function run() {
  return withRigs(["processor"], 8, async ([{ port, usage }]) => {
    const [heap, resident] = [[], []];
    for (let step = 1, sent = 0; step <= STEPS; step++) {
      await drive(port, 32, () => (sent < step * STEP_REQUESTS ? nthCall(sent++) : undefined));
      const { heapUsed, rss } = await usage({ collect: true });
      console.error(`after ${sent} requests: heap ${mebibytes(heapUsed)}, resident ${mebibytes(rss)}`);
      heap.push(heapUsed);
      resident.push(rss);
    }
    return [row("live heap", heap), row("resident memory", resident)];
  });
}
