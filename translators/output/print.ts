import { dump } from "js-yaml";

export type Format = "yaml" | "json";

export function print(value: unknown, format: Format): string {
  if (format === "json") return `${JSON.stringify(value, undefined, 2)}\n`;
  // The round trip applies `toJSON` and drops what is undefined, so that both formats say the same.
  return dump(JSON.parse(JSON.stringify(value)), { noRefs: true, lineWidth: -1, quotingType: '"' });
}
