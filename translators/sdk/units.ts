import { parseQuantity } from "../../schemas/admission/cel/library/quantity.js";

const MS_PER_UNIT: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** Whether text is a duration as the Gateway API writes one, such as `1m30s`. */
export function isDuration(text: string): boolean {
  return /^(?:\d{1,5}(?:ms|h|m|s)){1,4}$/.test(text);
}

/** The length of a duration that `isDuration` accepts. */
export function millisecondsOf(duration: string): number {
  const parts = [...duration.matchAll(/(\d+)(ms|h|m|s)/g)];
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (MS_PER_UNIT[unit] ?? 0), 0);
}

/** The bytes in a size as Kubernetes writes one, such as `512Ki`, rounded up. It is `undefined` for any other text. */
export function bytesOf(size: string | number): number | undefined {
  const quantity = parseQuantity(String(size));
  return quantity && Math.ceil(Number(`${quantity.digits}e${quantity.exponent}`));
}
