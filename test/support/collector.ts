import { createServer } from "node:http";
import { createServer as createHttp2Server, createSecureServer } from "node:http2";
import { buffer } from "node:stream/consumers";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { listen } from "./http.js";

const GRPC_PATH = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const GRPC_PREFIX_BYTES = 5;
const KINDS = ["unspecified", "internal", "server", "client"];
const STATUS_ERROR = 2;

/**
 * A stand-in for an OpenTelemetry collector, on loopback, which takes OTLP over gRPC or else over HTTP at `path`.
 * `spans` holds what it has decoded, and `bodies` the bytes. While `hangs` is set, it answers nothing.
 */
export async function startCollector({ grpc = false, tls, path = "/v1/traces", port } = {}) {
  const collector = { spans: [], bodies: [], authorities: new Set(), hangs: false };
  const [wantedPath, type] = grpc ? [GRPC_PATH, "application/grpc"] : [path, "application/x-protobuf"];
  async function serve(request, response) {
    const { method, url, headers } = request;
    const body = await buffer(request).catch(() => undefined);
    if (!body || collector.hangs) return;
    if (method !== "POST" || url !== wantedPath || headers["content-type"] !== type) {
      return void response.writeHead(404).end();
    }
    collector.bodies.push(body);
    collector.authorities.add(headers[":authority"] ?? headers.host);
    collector.spans.push(...spansOf(body.subarray(grpc ? GRPC_PREFIX_BYTES : 0)));
    response.writeHead(200, { "content-type": type });
    if (grpc) response.addTrailers({ "grpc-status": "0" });
    response.end(Buffer.alloc(grpc ? GRPC_PREFIX_BYTES : 0));
  }
  const plaintext = grpc ? createHttp2Server : createServer;
  const server = tls ? createSecureServer({ ...tls, allowHTTP1: !grpc }, serve) : plaintext(serve);
  return Object.assign(collector, await listen(server, { port }));
}

/** The fields of a protobuf message: a function from a field's number to its values. */
function fieldsOf(bytes = new Uint8Array()) {
  const reader = new BinaryReader(bytes);
  const fields = [];
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (type === WireType.Varint) fields.push([number, Number(reader.int64())]);
    else fields.push([number, Buffer.from(type === WireType.LengthDelimited ? reader.bytes() : reader.skip(type))]);
  }
  return (wanted) => fields.filter(([number]) => number === wanted).map(([, value]) => value);
}

/** The field numbers are those of `ExportTraceServiceRequest` and the messages within it. */
function spansOf(request) {
  const children = (message, number) => message(number).map((bytes) => fieldsOf(bytes));
  return children(fieldsOf(request), 1).flatMap((resourceSpans) => {
    const resource = attributesOf(children(resourceSpans, 1)[0](1));
    const spans = children(resourceSpans, 2).flatMap((scopeSpans) => children(scopeSpans, 2));
    return spans.map((span) => ({
      resource,
      traceId: span(1)[0].toString("hex"),
      id: span(2)[0].toString("hex"),
      traceState: span(3)[0]?.toString(),
      parentId: span(4)[0]?.toString("hex"),
      name: span(5)[0]?.toString(),
      kind: KINDS[span(6)[0]],
      start: span(7)[0].readBigUInt64LE(),
      attributes: attributesOf(span(9)),
      failed: fieldsOf(span(15)[0])(3)[0] === STATUS_ERROR,
    }));
  });
}

/** Text and integers, which is all that the gateway sends. */
function attributesOf(pairs) {
  const entries = pairs.map((bytes) => {
    const pair = fieldsOf(bytes);
    const value = fieldsOf(pair(2)[0]);
    return [pair(1)[0].toString(), value(1)[0]?.toString() ?? value(3)[0]];
  });
  return Object.fromEntries(entries);
}
