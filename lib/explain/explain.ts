import type { ExplainRequest, Explanation } from "../../translators/explain/explanation.js";
import type { TranslateOptions } from "../../translators/incremental/setup.js";

/**
 * Says where a request would go under these objects, or what the gateway would answer. It needs no Envoy and sends
 * nothing. The options are those of `translate`, but absent Secrets and Services are stubbed by default.
 *
 * @throws RangeError if the request or an option is not valid, or several Gateways have a route for the request.
 */
export async function explain(
  objects: Iterable<unknown>,
  request: ExplainRequest,
  options: TranslateOptions = {},
): Promise<Explanation> {
  const given = [...objects];
  // A host that only translates is spared loading the processor.
  const [{ explainAmongGateways }, { readRequest }, { dryProcessor }] = await Promise.all([
    import("../../translators/explain/choose-gateway.js"),
    import("../../translators/explain/request.js"),
    import("./dry-processor.js"),
  ]);
  const explanation = await explainAmongGateways(given, readRequest(request), options, dryProcessor);
  // This drops the keys that are undefined, so that a test can compare the result with what the command prints.
  return JSON.parse(JSON.stringify(explanation));
}
