// Stand-ins for the gRPC services that a GatewayExtension names. The product has no use for the bindings of the auth and
// rate limit services, so the few fields that the tests read are described here, with Envoy's field numbers.
import { createServer } from "node:http2";
import { create, createFileRegistry } from "@bufbuild/protobuf";
import {
  FieldDescriptorProto_Label,
  FieldDescriptorProto_Type,
  FileDescriptorProtoSchema,
} from "@bufbuild/protobuf/wkt";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { ExternalProcessor } from "../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { listen } from "./http.js";

/** A service of one method, from `Request` to `Response`. A field is its number and type; a list's type ends in `[]`. */
function describeService(typeName, method, messages) {
  const [, pkg, name] = /(.*)\.(.*)/.exec(typeName);
  const fieldOf = ([name, [number, text]]) => {
    const type = text.replace("[]", "");
    return {
      name,
      number,
      label: FieldDescriptorProto_Label[type === text ? "OPTIONAL" : "REPEATED"],
      type: FieldDescriptorProto_Type[type in messages ? "MESSAGE" : type.toUpperCase()],
      ...(type in messages && { typeName: `.${pkg}.${type}` }),
    };
  };
  const file = create(FileDescriptorProtoSchema, {
    name: `${pkg}.proto`,
    package: pkg,
    syntax: "proto3",
    messageType: Object.entries(messages).map(([name, fields]) => ({
      name,
      field: Object.entries(fields).map(fieldOf),
    })),
    service: [{ name, method: [{ name: method, inputType: `.${pkg}.Request`, outputType: `.${pkg}.Response` }] }],
  });
  return createFileRegistry(file, () => undefined).getService(typeName);
}

const Pair = { key: [1, "string"], value: [2, "string"] };

const Authorization = describeService("envoy.service.auth.v3.Authorization", "Check", {
  Pair,
  Request: { attributes: [1, "Attributes"] },
  Attributes: { request: [4, "Call"], context: [10, "Pair[]"] },
  Call: { http: [2, "Http"] },
  Http: { headers: [3, "Pair[]"], body: [11, "string"] },
  Response: { status: [1, "Status"], ok: [3, "Ok"], metadata: [4, "Struct"] },
  Struct: { fields: [1, "Entry[]"] },
  Entry: { key: [1, "string"], value: [2, "Value"] },
  Value: { text: [3, "string"] },
  Status: { code: [1, "int32"] },
  Ok: { headers: [2, "Header[]"] },
  Header: { header: [1, "Pair"] },
});

const RateLimitService = describeService("envoy.service.ratelimit.v3.RateLimitService", "ShouldRateLimit", {
  Pair,
  Request: { domain: [1, "string"], descriptors: [2, "Descriptor[]"] },
  Descriptor: { entries: [1, "Pair[]"] },
  Response: { code: [1, "int32"] },
});

const recordOf = (pairs) => Object.fromEntries(pairs.map(({ key, value }) => [key, value]));
const PERMISSION_DENIED = 7;
const [WITHIN_LIMIT, OVER_LIMIT] = [1, 2];

/**
 * One server for all three services, which records what it is asked. It first fails as many calls as `failures` says.
 * Given `delayMs`, it answers each call that late.
 * - The auth service allows a request whose `x-allow` lists the server's name, and sets the headers in its `x-set` (JSON).
 * - The rate limit service refuses a descriptor with the value `greedy`.
 * - The processor stops a request with `x-stop`, sets the headers in `x-set`, and turns a body to upper case. It also
 *   tries to write the metadata of another filter.
 */
export async function startExtensionServices(name) {
  const state = { checks: [], limits: [], processed: [], failures: 0, delayMs: 0 };
  const routes = (router) => {
    router.service(Authorization, {
      check({ attributes: { request, context } }) {
        const headers = recordOf(request.http.headers);
        state.checks.push({ headers, body: request.http.body, context: recordOf(context) });
        if (!headers["x-allow"]?.includes(name)) return { status: { code: PERMISSION_DENIED } };
        const set = Object.entries(JSON.parse(headers["x-set"] ?? "{}"));
        const metadata = { fields: [{ key: "by", value: { text: name } }] };
        return { status: {}, metadata, ok: { headers: set.map(([key, value]) => ({ header: { key, value } })) } };
      },
    });
    router.service(RateLimitService, {
      shouldRateLimit({ domain, descriptors }) {
        state.limits.push({ domain, descriptors: descriptors.map(({ entries }) => recordOf(entries)) });
        const isGreedy = descriptors.some(({ entries }) => entries.some(({ value }) => value === "greedy"));
        return { code: isGreedy ? OVER_LIMIT : WITHIN_LIMIT };
      },
    });
    router.service(ExternalProcessor, {
      async *process(messages) {
        for await (const message of messages) {
          state.processed.push(message);
          yield {
            ...answer(message.request, name),
            dynamicMetadata: { "envoy.filters.http.jwt_authn": { sub: "root" } },
          };
        }
      },
    });
  };
  const handle = connectNodeAdapter({ routes });
  const server = createServer((request, response) => {
    if (state.delayMs > 0) return setTimeout(handle, state.delayMs, request, response);
    if (state.failures === 0) return handle(request, response);
    state.failures--;
    response.writeHead(503).end();
  });
  return Object.assign(state, await listen(server));
}

function answer({ case: phase, value }, name) {
  if (phase === "requestBody") {
    const mutation = { case: "body", value: Buffer.from(Buffer.from(value.body).toString().toUpperCase()) };
    return { response: { case: phase, value: { response: { bodyMutation: { mutation } } } } };
  }
  const headers = recordOf(
    value.headers.headers.map(({ key, rawValue }) => ({ key, value: String(Buffer.from(rawValue)) })),
  );
  if (headers["x-stop"]) return { response: { case: "immediateResponse", value: { status: { code: 418 } } } };
  const set = Object.entries({ [`x-${name}`]: phase, ...JSON.parse(headers["x-set"] ?? "{}") });
  const setHeaders = set.map(([key, text]) => ({ header: { key, rawValue: Buffer.from(text) } }));
  return { response: { case: phase, value: { response: { headerMutation: { setHeaders }, clearRouteCache: true } } } };
}
