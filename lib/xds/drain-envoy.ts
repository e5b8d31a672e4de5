import { setTimeout as sleep } from "node:timers/promises";
import { PROCESSOR_CLUSTER } from "../../translators/envoy/processor.js";
import { callAdmin } from "./envoy-admin.js";

/** A request that has ended may still have part of its reply in Envoy, if the client reads slowly. */
const REPLIES = "http\\..+\\.downstream_(rq_active|cx_tx_bytes_buffered)";
/** A call to the processor outlasts its request for a moment, and Envoy can crash if it is stopped with one open. */
const PROCESSOR_CALLS = `cluster\\.${PROCESSOR_CLUSTER}\\.upstream_rq_active`;
const UNFINISHED = `^(${REPLIES}|${PROCESSOR_CALLS})$`;
const POLL_MS = 100;

/**
 * Makes Envoy take no new connection, and close each one that it has after its next response. Settles with true as soon
 * as no request or call to the processor is open, or with false when `signal` aborts, as `AbortSignal.timeout(30_000)`
 * would. Envoy is left running, and the processor must keep answering until then.
 *
 * @param adminSocket The path of the Unix socket of Envoy's admin interface. It rejects if Envoy is not there.
 */
export async function drainEnvoy(adminSocket: string, signal: AbortSignal): Promise<boolean> {
  const path = `/stats?usedonly&type=Gauges&filter=${encodeURIComponent(UNFINISHED)}`;
  try {
    await callAdmin(adminSocket, "POST", "/healthcheck/fail", signal);
    await callAdmin(adminSocket, "POST", "/drain_listeners", signal);
    // The pause comes first, so that a connection that was just accepted can send its request.
    do await sleep(POLL_MS, undefined, { signal });
    while (/^(?!http\.admin\.).+: [1-9]/m.test(await callAdmin(adminSocket, "GET", path, signal)));
    return true;
  } catch (error) {
    if (signal.aborted) return false;
    throw error;
  }
}
