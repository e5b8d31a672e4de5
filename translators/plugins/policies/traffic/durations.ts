import { millisecondsOf } from "../../../sdk/index.js";
import type { Envoy } from "./field.js";

export function optionalMs(duration: string | undefined): number | undefined {
  return duration === undefined ? undefined : millisecondsOf(duration);
}

export function optionalDuration(ms: number | undefined, envoy: Envoy) {
  return ms === undefined ? undefined : envoy.durationFromMs(ms);
}

export interface BackOff {
  baseMs?: number;
  maxMs?: number;
}

const ENVOY_BASE_MS = 1000;

/**
 * The back-off between the tries of a call that may take `callMs`. Envoy also takes its longest interval as the timeout
 * of each try, so a short one would cut off a service that answers in time.
 */
export function emitBackOff({ baseMs, maxMs }: BackOff, callMs: number, envoy: Envoy) {
  const base = baseMs || ENVOY_BASE_MS;
  const longest = Math.max(maxMs ?? base * 10, base, callMs);
  return { baseInterval: envoy.durationFromMs(base), maxInterval: envoy.durationFromMs(longest) };
}
