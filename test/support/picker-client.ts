import { createClient } from "@connectrpc/connect";
import { createWritableIterable } from "@connectrpc/connect/protocol";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";
import { ExternalProcessor } from "../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { Health } from "../../schemas/generated/proto/grpc/health/v1/health_pb.js";

export function headerMessage(headers, endOfStream = false) {
  const list = Object.entries(headers).map(([key, value]) => ({ key, rawValue: Buffer.from(value) }));
  return { headers: { headers: list }, endOfStream };
}

/** The sum of the series of `envoy_backends_<name>` that have the labels given. */
export async function metricValue(registry, name, labels = {}) {
  const { values } = await registry.getSingleMetric(`envoy_backends_${name}`).get();
  return values
    .filter((series) => Object.entries(labels).every(([key, value]) => series.labels[key] === value))
    .reduce((sum, { value }) => sum + value, 0);
}

/** Speaks to a picker as a gateway would, for the parts of the protocol that Envoy cannot be made to show. */
export function connectToPicker(baseUrl, tls?) {
  const sessionManager = new Http2SessionManager(baseUrl, {}, tls);
  const transport = createGrpcTransport({ baseUrl, sessionManager });
  return {
    health: createClient(Health, transport),
    close: () => sessionManager.abort(),
    /** Opens one stream. `end` closes it, and gives all the responses that `next` has not taken. */
    open(headers?) {
      const requests = createWritableIterable();
      const responses = createClient(ExternalProcessor, transport)
        .process(requests, { headers })
        [Symbol.asyncIterator]();
      let pending = responses.next();
      async function next() {
        const { value } = await pending;
        if (value) pending = responses.next();
        return value;
      }
      return {
        next,
        send: (kind, value, more = {}) => requests.write({ request: { case: kind, value }, ...more }),
        async end() {
          requests.close();
          const rest = [];
          for (let response = await next(); response; response = await next()) rest.push(response);
          return rest;
        },
      };
    },
  };
}
