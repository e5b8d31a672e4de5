import type { HTTPRoute } from "../../../schemas/kinds.js";
import { compareAge, groupBy } from "../../sdk/collections.js";
import { anchorOf, covers, type Demands, pathsAbove } from "./covering.js";

/** One match of a route, with all that decides its precedence. */
export interface Contender extends Demands {
  route: HTTPRoute;
  field: string;
  specificity: number;
  /** Its place among the route's matches. */
  position: number;
}

/** The matches that have one hostname on one listener. */
export interface Contest {
  /** The first in precedence of those that are equal to a match. */
  firstLike(match: Contender): Contender | undefined;
  /** One that takes every request of a match, and that `counts`. */
  covering(match: Contender, counts: (other: Contender) => boolean): Contender | undefined;
}

/**
 * A match is compared with only so many others under each path, those with the fewest exact conditions. A thousand
 * models on one path then cost no more each than ten do. Equal matches are always found.
 */
const MAX_COMPARED = 32;

export function precedes(a: Contender, b: Contender): boolean {
  return (b.specificity - a.specificity || compareAge(a.route, b.route) || a.position - b.position) < 0;
}

export function createContest(contenders: readonly Contender[]): Contest {
  const first = new Map<string, Contender>();
  for (const contender of contenders) {
    const known = first.get(contender.key);
    if (!known || precedes(contender, known)) first.set(contender.key, contender);
  }
  const byPath = groupBy(first.values(), (contender) => [anchorOf(contender)]);
  for (const [path, all] of byPath) {
    if (all.length > 1) byPath.set(path, all.sort(widestFirst).slice(0, MAX_COMPARED));
  }
  return {
    firstLike: ({ key }) => first.get(key),
    covering(match, counts) {
      for (const path of pathsAbove(match)) {
        const found = byPath.get(path)?.find((other) => counts(other) && covers(other, match));
        if (found) return found;
      }
      return undefined;
    },
  };
}

function widestFirst(a: Contender, b: Contender): number {
  const exact = ({ conditions }: Contender) => [...conditions.values()].filter(({ type }) => type === "Exact").length;
  return exact(a) - exact(b) || (precedes(a, b) ? -1 : 1);
}
