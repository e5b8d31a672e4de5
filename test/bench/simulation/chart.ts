/** Sustainable rates by workload and then by scheduler, for one size of pool. */
export interface Panel {
  readonly servers: number;
  readonly rates: Record<string, Record<string, number>>;
}

// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS = ["#bbbbbb", "#777777", "#e69f00", "#cc79a7", "#0072b2"];
const [LEFT, TOP, PANEL_WIDTH, BAR, GROUP, PIXELS_PER_RATE] = [160, 100, 340, 11, 70, 44];

const text = (x: number, y: number, content: string, attributes = "") =>
  `<text x="${x}" y="${y}"${attributes && ` ${attributes}`}>${content}</text>`;

const bar = (x: number, y: number, width: number, index: number) =>
  `<rect x="${x}" y="${y}" width="${width}" height="${BAR - 1}" fill="${COLOURS[index]}"/>`;

function panel({ servers, rates }: Panel, column: number, format: (rate: number) => string) {
  const x = LEFT + column * PANEL_WIDTH;
  const bars = Object.values(rates).flatMap((byScheduler, row) =>
    Object.values(byScheduler).flatMap((rate, index) => {
      const [y, width] = [TOP + row * GROUP + index * BAR, Math.round(rate * PIXELS_PER_RATE)];
      const label = format(rate).replace("<", "&lt;");
      return [bar(x, y, width, index), text(x + width + 4, y + BAR - 2, label, 'font-size="10"')];
    }),
  );
  return [text(x, TOP - 12, `${servers} servers`, 'font-weight="bold"'), ...bars];
}

/** A bar chart in SVG, on its own white ground so that it also reads on a dark page. */
export function chart(panels: Panel[], format: (rate: number) => string) {
  const workloads = Object.keys(panels[0].rates);
  const schedulers = Object.keys(panels[0].rates[workloads[0]]);
  const [width, height] = [LEFT + panels.length * PANEL_WIDTH, TOP + workloads.length * GROUP];
  const title = "Simulated sustainable rate, in requests a second for each server (longer is better)";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="12">`,
    `<title>${title}</title>`,
    `<rect width="${width}" height="${height}" fill="white"/>`,
    text(16, 28, title, 'font-size="15" font-weight="bold"'),
    ...schedulers.flatMap((name, index) => [bar(16 + 130 * index, 46, 16, index), text(38 + 130 * index, 55, name)]),
    ...workloads.map((name, row) => text(LEFT - 10, TOP + row * GROUP + 31, name, 'text-anchor="end"')),
    ...panels.flatMap((each, column) => panel(each, column, format)),
    "</svg>\n",
  ].join("\n");
}
