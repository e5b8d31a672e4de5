import type { Resource } from "../../schemas/resource.js";
import { indexesBy } from "./list-index.js";

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/** Whether a value, which is `undefined` for an absent label, meets a requirement. */
export const OPERATORS = new Map<string, (value: string | undefined, values: (string | undefined)[]) => boolean>([
  ["In", (value, values) => values.includes(value)],
  ["NotIn", (value, values) => !values.includes(value)],
  ["Exists", (value) => value !== undefined],
  ["DoesNotExist", (value) => value === undefined],
]);

/** An empty selector matches everything, and an unknown operator nothing. */
export function matchesSelector(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: Record<string, string> = {},
): boolean {
  const label = (key: string) => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    Object.entries(matchLabels).every(([key, value]) => label(key) === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => OPERATORS.get(operator)?.(label(key), values))
  );
}

const byLabel = indexesBy<Resource>(({ metadata }) => labelTexts(metadata.labels));

/** The objects of a list that have all these labels, in order. It reads only those that have the rarest of the labels. */
export function withLabels<T extends Resource>(list: readonly T[], matchLabels: Record<string, string> = {}): T[] {
  const [rarest] = labelTexts(matchLabels).sort((a, b) => byLabel(list).count(a) - byLabel(list).count(b));
  const candidates = rarest === undefined ? list : (byLabel(list).items(rarest) as readonly T[]);
  return candidates.filter(({ metadata }) => matchesSelector({ matchLabels }, metadata.labels));
}

/** Each label as `key=value`. */
export function labelTexts(labels?: Record<string, string>): string[] {
  return Object.entries(labels ?? {}).map(([key, value]) => `${key}=${value}`);
}
