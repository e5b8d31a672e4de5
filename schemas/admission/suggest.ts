import { distance } from "fastest-levenshtein";

/** The candidate that `word` is most likely a slip for, if any is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  if (word.length > 100) return undefined;
  const written = fold(word);
  let best: string | undefined;
  let least = Number.POSITIVE_INFINITY;
  for (const candidate of candidates) {
    const cost = slips(written, fold(candidate));
    if (cost < least) [best, least] = [candidate, cost];
  }
  return best;
}

/** Lists values as prose: `a, b or c`. */
export function alternatives(values: readonly string[]): string {
  return values.length < 2 ? values.join("") : `${values.slice(0, -1).join(", ")} or ${values.at(-1)}`;
}

/** The edits between two words, where two letters that have changed places count as one. */
export function editsBetween(a: string, b: string): number {
  const edits = distance(a, b);
  return edits === 2 && [...a].sort().join() === [...b].sort().join() ? 1 : edits;
}

function fold(word: string): string {
  return word.toLowerCase().replace(/[-_ ]/g, "");
}

function slips(written: string, candidate: string): number {
  const edits = editsBetween(written, candidate);
  const shorter = Math.min(written.length, candidate.length);
  if (edits <= Math.min(3, Math.floor(candidate.length / 3))) return edits;
  if (shorter >= 4 && (candidate.startsWith(written) || written.startsWith(candidate))) return 3 + edits;
  return Number.POSITIVE_INFINITY;
}
