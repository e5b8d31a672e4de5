import type { Problem } from "../../schemas/diagnostic.js";

/** A problem at an offset in a document's text. */
export interface Flaw extends Problem {
  offset: number;
}

/** Ends the reading of one document. */
export class DocumentError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly offset = 0,
  ) {
    super(message);
  }
}

export const RENDER_FIRST = 'pipe in the rendered output: "helm template . | envoy-backends validate -"';
export const IF_TEMPLATE = `if this is a template, ${RENDER_FIRST}`;
