import { createSecureServer, createServer } from "node:http2";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { PROCESSOR_HTTP2_OPTIONS } from "../../lib/ext-proc/index.js";
import { headerOf, proceed, proceedWithTrailers, streamBody } from "../../lib/ext-proc/protocol/exchange.js";
import { ExternalProcessor } from "../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { listen } from "./http.js";

const DESTINATION = "x-gateway-destination-endpoint";

/**
 * Someone else's picker, as the inference extension's conformance tests use one: TLS, full duplex, and steered by the
 * client. It takes turns among the endpoints in `x-select`, or else in `endpoints`, and reports in `x-served` which
 * one the gateway says has answered.
 */
export async function startSteeredPicker(name, tls, endpoints, host?) {
  let turn = 0;
  async function* process(requests) {
    for await (const { request, metadataContext } of requests) {
      const { case: phase, value } = request;
      if (phase === "requestHeaders") {
        const choices = headerOf(value, "x-select")?.split(",") ?? endpoints;
        const pick = { [DESTINATION]: choices[turn++ % choices.length] };
        yield proceed(phase, { setHeaders: pick, metadata: { "envoy.lb": pick } });
      } else if (phase === "responseHeaders") {
        const served = metadataContext?.filterMetadata["envoy.lb"]?.[`${DESTINATION}-served`] ?? "unknown";
        yield proceed(phase, { setHeaders: { "x-served": served, "x-picked-by": name } });
      } else if (phase.endsWith("Body")) {
        yield* streamBody(phase, value.body, value.endOfStream);
      } else {
        yield proceedWithTrailers(phase);
      }
    }
  }
  const handler = connectNodeAdapter({ routes: (router) => router.service(ExternalProcessor, { process }) });
  return listen((tls ? createSecureServer : createServer)({ ...PROCESSOR_HTTP2_OPTIONS, ...tls }, handler), { host });
}
