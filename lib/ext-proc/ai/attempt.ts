import type { ProviderEndpoint } from "../../../translators/plugins/backend/ai/providers/provider.js";
import { UNADDRESSED_HEADER } from "../../../translators/plugins/backend/ai/wire.js";
import { ORIGINAL_NAMESPACE } from "../../../translators/plugins/llm/wire.js";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import { CONVERTED_REQUEST_HEADERS, planMetadata } from "../conversion/reply-service.js";
import { LARGE_BODY_BYTES } from "../protocol/body-budget.js";
import type { Mutation } from "../protocol/exchange.js";
import type { Authorizers } from "./authorizer.js";
import type { ClientRequest } from "./client-request.js";
import { forwardedHeaders } from "./forwarded-headers.js";
import { draftConverted, draftUnconverted, type MemberRequest } from "./member-request.js";
import { tooLarge } from "./rejection.js";
import { type Decoding, decodeBody } from "./request-body.js";
import { checkMethod, selectCall, unknownCall } from "./select-call.js";

/** One try at sending a request to one member. */
export interface Attempt {
  /** Whether `address` must be given the body. */
  needsBody: boolean;
  /** The answer to the headers where the body is needed. It lets the request go only if no credential or model is to follow. */
  aim(): Mutation;
  /** All that the member's request must differ in, from the client's and from any earlier attempt's. */
  address(body?: Uint8Array, decoding?: Decoding): Promise<Mutation>;
}

/**
 * Plans an attempt. This, and `address`, throw a Rejection for a request that must not be sent. `othersConvert` says
 * that another member of the Backend would convert this request, so that its history may hold that member's replies.
 */
export async function planAttempt(
  member: ProviderSettings,
  request: ClientRequest,
  authorizers: Authorizers,
  othersConvert = false,
): Promise<Attempt> {
  const call = selectCall(member, request);
  if (!call) throw unknownCall(request);
  checkMethod(call, request);
  const draft = call.converts
    ? draftConverted(member, call.converts, request)
    : draftUnconverted(member, call, request, othersConvert || request.wasConverted);
  const length = request.original["content-length"];
  if (Number(length) > member.maxBodyBytes) throw tooLarge(member.maxBodyBytes);
  const authorizer = await authorizers.forAttempt(member, draft.planned.endpoint, request);

  const encoding = request.original["content-encoding"]?.replaceAll("\n", ",");
  const headersFor = ({ endpoint, query, body, plan }: MemberRequest, sent?: Uint8Array) => ({
    ...forwardedHeaders(member, call.name, request),
    ...(plan && CONVERTED_REQUEST_HEADERS),
    "content-length": (body ?? sent)?.length.toString() ?? length,
    "content-encoding": body ? undefined : encoding,
    ":authority": member.authority,
    ":path": member.path ?? withQuery(endpoint, query),
  });
  const metadataFor = ({ plan }: MemberRequest) => ({
    [ORIGINAL_NAMESPACE]: request.original,
    ...((plan || request.wasConverted) && planMetadata(plan)),
  });
  // Envoy keeps a body that it may have to send again, and the budget must learn when all of it has arrived.
  const isKept = member.retried === true && Number(length) > LARGE_BODY_BYTES;

  return {
    // Without a length, Envoy would send the body in chunks, which some providers refuse, and would not limit it.
    needsBody:
      request.hasBody && (Boolean(draft.finish) || length === undefined || isKept || authorizer?.needsBody === true),
    aim() {
      const isComplete = !authorizer && !draft.finish;
      return {
        ...(isComplete && setOrRemove(headersFor(draft.planned), request)),
        metadata: metadataFor(draft.planned),
      };
    },
    async address(sent, decoding) {
      const decode = () => decodeBody(sent ?? new Uint8Array(), encoding, member.maxBodyBytes, decoding);
      const final = draft.finish ? draft.finish(await decode()) : draft.planned;
      const headers = headersFor(final, sent);
      const finished = { method: request.method, path: headers[":path"], headers, body: final.body ?? sent };
      const authorization = await authorizer?.authorize(finished);
      return {
        ...setOrRemove({ ...headers, ...authorization }, request),
        body: final.body,
        metadata: metadataFor(final),
      };
    },
  };
}

function withQuery({ path }: ProviderEndpoint, query: URLSearchParams): string {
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
