import { createServer } from "node:http2";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { Registry } from "prom-client";
import { createProcessor, PROCESSOR_HTTP2_OPTIONS } from "../../lib/ext-proc/index.js";
import { Health } from "../../schemas/generated/proto/grpc/health/v1/health_pb.js";
import { translate } from "../../translators/translate.js";
import { listen } from "./http.js";
import { metricValue } from "./picker-client.js";

/** Our service on a host's own router and server, beside a service of the host's. */
export async function mountPicker(objects, { host, ...options } = {}) {
  const registry = new Registry();
  const processor = createProcessor({ registry, ...options });
  processor.update(translate(objects, { hostPickers: "all" }).processor);
  function routes(router) {
    router.service(Health, { check: () => ({ status: 1 }) });
    processor.routes(router);
  }
  const server = await listen(createServer(PROCESSOR_HTTP2_OPTIONS, connectNodeAdapter({ routes })), { host });
  return {
    port: server.port,
    metric: (name) => metricValue(registry, `picker_${name}`),
    close: () => server.close().then(processor.close),
  };
}
