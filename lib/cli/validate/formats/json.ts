import type { Format } from "./format.js";

export const json: Format = ({ summary, resources, skippedFiles, diagnostics }, stream) => {
  stream.write(`${JSON.stringify({ summary, resources, skippedFiles, diagnostics }, null, 2)}\n`);
};
