import {
  type Endpoint,
  isModelMethod,
  MODEL_LIST,
} from "../../../translators/plugins/backend/ai/providers/provider.js";
import { providerOf } from "../../../translators/plugins/backend/ai/providers/registry.js";
import { ORIGINAL_NAMESPACE, UNADDRESSED_HEADER } from "../../../translators/plugins/backend/ai/wire.js";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import { LARGE_BODY_BYTES } from "../protocol/body-budget.js";
import type { Mutation } from "../protocol/exchange.js";
import type { Authorizers } from "./authorizer.js";
import type { ClientRequest } from "./client-request.js";
import { forwardedHeaders } from "./forwarded-headers.js";
import { Rejection, tooLarge } from "./rejection.js";
import { type Decoding, type RequestBody, readBody, withModelInEach } from "./request-body.js";
import { type Call, selectCall } from "./select-call.js";

/** For a name that goes in the path. Envoy answers a bare 500 if a header grows past its limit. */
const MAX_MODEL_LENGTH = 256;

/** One try at sending a request to one member. */
export interface Attempt {
  /** Whether `address` must be given the body. */
  needsBody: boolean;
  /** The answer to the headers where the body is needed. It lets the request go only if no credential or model is to follow. */
  aim(): Mutation;
  /** All that the member's request must differ in, from the client's and from any earlier attempt's. */
  address(body?: Uint8Array, decoding?: Decoding): Promise<Mutation>;
}

/** Plans an attempt. This, and `address`, throw a Rejection for a request that must not be sent. */
export async function planAttempt(
  member: ProviderSettings,
  request: ClientRequest,
  authorizers: Authorizers,
): Promise<Attempt> {
  const call = selectCall(member, request);
  const length = request.original["content-length"];
  if (Number(length) > member.maxBodyBytes) throw tooLarge(member.maxBodyBytes);

  const lacksModel = member.api.model === undefined && member.path === undefined && isModelMethod(call.name);
  const pathModel = lacksModel ? modelInPath(request.pathname) : undefined;
  const endpointFor = (model?: string) => endpointOf(member, call, model);
  const planned = endpointFor(pathModel);
  const authorizer = await authorizers.forAttempt(member, planned, request);
  const rewritesBody = (request.hasBody || request.method === "POST") && planned.bodyModel !== undefined;
  const readsBody = rewritesBody || (lacksModel && pathModel === undefined);
  const metadata = { [ORIGINAL_NAMESPACE]: request.original };
  const encoding = request.original["content-encoding"]?.replaceAll("\n", ",");
  const headersFor = ({ path }: Endpoint) => ({
    ...forwardedHeaders(member, call.name, request),
    "content-length": length,
    "content-encoding": encoding,
    ":authority": member.authority,
    ":path": member.path ?? withQuery(path, call.query),
  });
  // Envoy keeps a body that it may have to send again, and the budget must learn when all of it has arrived.
  const isKept = member.retried === true && Number(length) > LARGE_BODY_BYTES;

  return {
    // Without a length, Envoy would send the body in chunks, which some providers refuse, and would not limit it.
    needsBody: request.hasBody && (readsBody || length === undefined || isKept || authorizer?.needsBody === true),
    aim() {
      const isComplete = !authorizer && !readsBody;
      return { ...(isComplete && setOrRemove(headersFor(planned), request)), metadata };
    },
    async address(sent, decoding) {
      const body = readsBody
        ? await readBody(sent ?? new Uint8Array(), encoding, member.maxBodyBytes, decoding)
        : undefined;
      const endpoint = endpointFor(lacksModel ? (pathModel ?? modelInBody(body)) : undefined);
      const rewritten = body && rewrite(body, endpoint);
      const headers = {
        ...headersFor(endpoint),
        "content-length": (rewritten ?? sent)?.length.toString() ?? length,
        "content-encoding": rewritten ? undefined : encoding,
      };
      const finished = { method: request.method, path: headers[":path"], headers, body: rewritten ?? sent };
      const authorization = await authorizer?.authorize(finished);
      return { ...setOrRemove({ ...headers, ...authorization }, request), body: rewritten, metadata };
    },
  };
}

function endpointOf({ api, path }: ProviderSettings, { name }: Call, clientModel: string | undefined): Endpoint {
  if (clientModel && clientModel.length > MAX_MODEL_LENGTH) {
    throw new Rejection("missing_model", `The model's name is longer than ${MAX_MODEL_LENGTH} characters.`);
  }
  const endpoint = providerOf(api).endpoint(
    clientModel === undefined ? api : { ...api, model: clientModel },
    name,
    path,
  );
  // Only a configured model replaces the one in the body.
  return api.model === undefined || name.endsWith(MODEL_LIST) ? { ...endpoint, bodyModel: undefined } : endpoint;
}

/** The model in a path such as `/v1beta/models/NAME:generateContent`. */
function modelInPath(pathname: string): string | undefined {
  const start = pathname.indexOf("/models/");
  const end = pathname.lastIndexOf(":");
  if (start < 0 || end <= start + "/models/".length) return undefined;
  try {
    return decodeURIComponent(pathname.slice(start + "/models/".length, end));
  } catch {
    throw new Rejection("missing_model", "The model's name in the path is not valid percent-encoding.");
  }
}

function modelInBody(body: RequestBody | undefined): string {
  const model = body?.json.model?.replace(/^models\//, "");
  if (model && !/\p{Surrogate}/u.test(model)) return model;
  throw new Rejection("missing_model", "The request names no model. Use a path such as /models/NAME:generateContent.");
}

/** The new body, unless the one that was sent will do. */
function rewrite(body: RequestBody, { bodyModel, modelList }: Endpoint): Uint8Array | undefined {
  if (bodyModel === undefined) return undefined;
  return modelList ? withModelInEach(body, modelList, bodyModel) : body.json.withModel(bodyModel);
}

function withQuery(path: string, query: URLSearchParams): string {
  const own = new URLSearchParams(/\?.*/.exec(path)?.[0]);
  const added = new URLSearchParams([...query].filter(([name]) => !own.has(name))).toString();
  return added === "" ? path : `${path}${path.includes("?") ? "&" : "?"}${added}`;
}

function setOrRemove(headers: Record<string, string | undefined>, { present }: ClientRequest): Mutation {
  const set = Object.entries(headers).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return {
    setHeaders: Object.fromEntries(set),
    removeHeaders: [UNADDRESSED_HEADER, ...present.filter((name) => headers[name] === undefined)],
  };
}
