import type { Output } from "./print-diagnostics.js";

/** A run that has read this many objects takes long enough for a person to wonder. */
const MANY_OBJECTS = 2000;

/** Does some work, and on a terminal says meanwhile what it is. The line is gone again before any result is written. */
export function withProgress<T>(verb: string, objects: number, stream: Output, work: () => T): T {
  if (!stream.isTTY || objects < MANY_OBJECTS) return work();
  stream.write(`${verb} ${objects.toLocaleString("en-US")} objects...`);
  try {
    return work();
  } finally {
    stream.write("\r\x1b[K");
  }
}
