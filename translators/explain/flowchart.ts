// Writes Mermaid's flowchart syntax.

const SHAPES = {
  gateway: ["([", "])"],
  route: ["[", "]"],
  backend: ["[(", ")]"],
  policy: ["{{", "}}"],
} as const;

export interface FlowchartNode {
  /** Nodes with one key are one node, which looks as the first did. */
  key: string;
  /** What its id is made from. An id that does not depend on other nodes keeps a diff short. */
  name: string;
  shape: keyof typeof SHAPES;
  /** Whatever a user has written in them must have gone through `literal`. */
  lines: string[];
  isBroken?: boolean;
}

/**
 * Text that Mermaid shows as it is. Even between quotes it would read HTML, Markdown, formulas, icons, directives and
 * `direction LR`, so all but a few characters become entities. Markdown would also make a link of `www.`.
 */
export function literal(text: string): string {
  return text.replace(/[^a-z\d/.=-]|(?<=www)\.|^[.=-]|(?<=^\d+)\./giu, (character) =>
    /[\p{Cc}\p{Cs}\p{Cf}]/u.test(character) ? "#65533;" : `#${character.codePointAt(0)};`,
  );
}

/** A chart that lists its nodes and edges once each, in the order in which they were first added. */
export class Flowchart {
  readonly #ids = new Map<string, string>();
  readonly #namesakes = new Map<string, number>();
  readonly #nodes: string[] = [];
  readonly #edges = new Set<string>();
  #hasBroken = false;

  /** Returns the node's id. */
  node({ key, name, shape, lines, isBroken = false }: FlowchartNode): string {
    const known = this.#ids.get(key);
    if (known) return known;
    // The shape comes first, since a kind that a user has written could be one of Mermaid's keywords.
    const stem = `${shape}_${name}`.replace(/[^a-z\d]+/gi, "_");
    const count = (this.#namesakes.get(stem) ?? 0) + 1;
    const id = count > 1 ? `${stem}__${count}` : stem;
    this.#namesakes.set(stem, count);
    this.#ids.set(key, id);
    this.#nodes.push(`${id}${SHAPES[shape].join(labelOf(lines))}${isBroken ? ":::broken" : ""}`);
    this.#hasBroken ||= isBroken;
    return id;
  }

  edge(from: string, arrow: "-->" | "-.->" | "-.-" | "-.-x", to: string, lines: string[]): void {
    this.#edges.add(`${from} ${arrow}${lines.some(Boolean) ? `|${labelOf(lines)}|` : ""} ${to}`);
  }

  toString(): string {
    const styles = this.#hasBroken ? ["classDef broken stroke:red,stroke-width:2px,stroke-dasharray:4"] : [];
    return `${["flowchart LR", ...this.#nodes, ...this.#edges, ...styles].join("\n  ")}\n`;
  }
}

function labelOf(lines: string[]): string {
  return `"${lines.filter(Boolean).join("<br>")}"`;
}
