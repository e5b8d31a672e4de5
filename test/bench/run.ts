// `npm run bench [NAME...]`: measures each figure beside its baseline, and prints a Markdown table.
// A number among the names is the seed of `chaos`.
const QUICK = ["validate", "translate", "incremental", "picker-cpu", "gateway-cpu", "latency", "scraping"];
const ALL = [...QUICK, "schedulers", "queue", "soak", "chaos"];

const isSeed = (word) => /^\d+$/.test(word);
const words = process.argv.slice(2);
const seed = Number(words.find(isSeed) ?? 1);
const names = words.filter((word) => !isSeed(word)).flatMap((name) => (name === "quick" ? QUICK : name));
const unknown = names.find((name) => !ALL.includes(name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Name some of ${ALL.join(", ")}, or "quick", or none for all.`);
  process.exit(2);
}

const format = (ratio) => ratio?.toPrecision(ratio < 0.1 ? 2 : 3) ?? "";
const printRow = (...cells) => console.log(`| ${cells.join(" | ")} |`);
printRow("Work", "Measured", "Baseline", "Ratio");
printRow("---", "---", "---", "---");
for (const name of names.length > 0 ? names : ALL) {
  const { run } = await import(`./${name}.js`);
  for (const { work, measured, baseline, ratio, range } of await run({ seed })) {
    const rounds = range ? ` (${range.map(format).join(" to ")})` : "";
    printRow(work, measured, baseline, format(ratio) + rounds);
  }
}
