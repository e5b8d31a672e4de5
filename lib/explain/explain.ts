import { explainAmongGateways } from "../../translators/explain/choose-gateway.js";
import type { ExplainRequest, Explanation } from "../../translators/explain/explanation.js";
import { inspect } from "../../translators/explain/inspection.js";
import { drawGraph } from "../../translators/explain/mermaid-graph.js";
import { readRequest } from "../../translators/explain/request.js";
import type { TranslateOptions } from "../../translators/incremental/setup.js";
import { isEncryptedSecret } from "../manifests/rendering/encrypted.js";

/**
 * Says where a request would go under these objects, or what the gateway would answer. It needs no Envoy and sends
 * nothing. The options are those of `translate`, but absent Secrets and Services are stubbed by default.
 *
 * @throws RangeError if the request or an option is not valid.
 */
export async function explain(
  objects: Iterable<unknown>,
  request: ExplainRequest,
  options: TranslateOptions = {},
): Promise<Explanation> {
  return createExplainer(objects, options)(request);
}

/** Translates the objects once, for any number of requests. */
export function createExplainer(given: Iterable<unknown>, options: TranslateOptions) {
  const objects = readable(given);
  const input = { objects, options, together: inspect(objects, options) };
  return async (request: ExplainRequest): Promise<Explanation> => {
    // A host that only translates is spared loading the processor.
    const { dryProcessor } = await import("./dry-processor.js");
    const explanation = await explainAmongGateways(input, readRequest(request), dryProcessor);
    // This drops the keys that are undefined, so that a test can compare the result with what the command prints.
    return JSON.parse(JSON.stringify(explanation));
  };
}

/**
 * Draws the Gateways, their HTTPRoutes, and the backends and policies of those, as the text of a Mermaid flowchart. The
 * same objects in any order give the same text. The options and their defaults are those of `explain`.
 *
 * @throws RangeError if an option is not valid.
 */
export function mermaidGraph(objects: Iterable<unknown>, options: TranslateOptions = {}): string {
  return drawGraph(readable(objects), options);
}

/** An encrypted Secret counts as absent, so that a stub takes its place. */
function readable(objects: Iterable<unknown>): unknown[] {
  return [...objects].filter((object) => !isEncryptedSecret(object));
}
