import { listedFormats, memberCalls } from "../../../translators/plugins/backend/ai/member-calls.js";
import { providerOf } from "../../../translators/plugins/backend/ai/providers/registry.js";
import {
  CHAT_COMPLETIONS,
  FORMAT_CALLS,
  FORMAT_NAMES,
  formatOfCall,
  MODEL_LIST,
} from "../../../translators/plugins/llm/calls.js";
import type { FormatName, ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import { formatNamed, formatShownBy } from "../formats/registry.js";
import { type ClientRequest, splitPath } from "./client-request.js";
import { CLOSED_CALL, knownCall } from "./known-calls.js";
import { Rejection } from "./rejection.js";

/** The parameters with which the providers' model lists are paged. */
const LIST_PARAMETERS = ["limit", "after_id", "before_id", "pageSize", "pageToken", "filter"];

/** One of a provider's listed calls, named by the end of its path. */
export interface Call {
  name: string;
  /** The parameters that go on to the provider. */
  query: URLSearchParams;
  /** Present if the client speaks another format than this call. */
  converts?: { client: FormatName; server: FormatName };
  /** Set for a `pathOverride` that is no known call. */
  anyMethod?: boolean;
}

const callsByMember = new WeakMap<ProviderSettings, ReadonlySet<string>>();

function callsOf(member: ProviderSettings): ReadonlySet<string> {
  const calls = callsByMember.get(member) ?? memberCalls(member);
  callsByMember.set(member, calls);
  return calls;
}

/** The call that a request makes of one member, unless the member lacks it. */
export function selectCall(member: ProviderSettings, request: ClientRequest): Call | undefined {
  if (member.path !== undefined) return overriddenCall(member, member.path, request);
  if (request.call === undefined) return chat(member, request);
  if (!callsOf(member).has(request.call)) return convertedCall(request.call, serverFormatOf(member));
  const name = request.call === MODEL_LIST ? modelList(member, request) : request.call;
  return { name, query: queryFor(name, member, request) };
}

/** The call that an unlisted path means. Where a provider streams by path, the request's other signs of that count. */
function chat(member: ProviderSettings, request: ClientRequest): Call | undefined {
  const { nativeChat, nativeStream, assumedChat = nativeChat } = providerOf(member.api);
  const call = member.mixed || !callsOf(member).has(assumedChat) ? CHAT_COMPLETIONS : assumedChat;
  if (nativeStream && call === nativeChat) {
    const { parameter, value } = nativeStream;
    const streams = request.query.get(parameter) === value || request.accept.startsWith("text/event-stream");
    if (streams) return { name: nativeStream.call, query: new URLSearchParams({ [parameter]: value }) };
  }
  return selectCall(member, { ...request, call });
}

function modelList({ api }: ProviderSettings, request: ClientRequest): string {
  const { modelLists = {} } = providerOf(api);
  const format = formatShownBy(request);
  const byFormat = format && modelLists[format.name];
  return byFormat ?? Object.values(modelLists).find((call) => request.pathname.endsWith(call)) ?? MODEL_LIST;
}

/** With `pathOverride`, the client's path only shows its format. The server's is that of the path, or else a policy's. */
function overriddenCall(member: ProviderSettings, path: string, request: ClientRequest): Call {
  const { nativeChat, calls } = providerOf(member.api);
  const known = knownCall(splitPath(path).pathname);
  const own =
    known !== CLOSED_CALL && known && (calls.includes(known) || callsOf(member).has(known)) ? known : undefined;
  const listed = listedFormats(member);
  const client = request.call && formatOfCall(request.call);
  const server = own ? formatOfCall(own) : listed.length > 0 ? serverFormatOf(member) : undefined;
  // Unless the member lists its formats, a chat completion goes to the fixed path as it is, if the provider has that call.
  const isUndeclared = listed.length === 0 && request.call === CHAT_COMPLETIONS && calls.includes(CHAT_COMPLETIONS);
  const isSpoken = client === server || (!own && listed.some((name) => name === client)) || isUndeclared;
  const converted = request.call && !isSpoken ? convertedCall(request.call, server) : undefined;
  return converted ?? { name: own ?? nativeChat, query: new URLSearchParams(), anyMethod: !own };
}

/** The format to convert to: the provider's own if the member has it. */
function serverFormatOf(member: ProviderSettings): FormatName | undefined {
  const isSpoken = (name: FormatName) => formatNamed(name).server && callsOf(member).has(FORMAT_CALLS[name].chat);
  return [providerOf(member.api).format, ...FORMAT_NAMES].find(isSpoken);
}

function convertedCall(call: string, server: FormatName | undefined): Call | undefined {
  const client = formatOfCall(call);
  if (!client || !server || FORMAT_CALLS[client].chat !== call) return undefined;
  if (!formatNamed(client).client || !formatNamed(server).server) return undefined;
  return { name: FORMAT_CALLS[server].chat, query: new URLSearchParams(), converts: { client, server } };
}

/** Only listed parameters pass, as others can carry a credential, or change the method or the API's version. */
function queryFor(name: string, { api }: ProviderSettings, { query }: ClientRequest): URLSearchParams {
  const ofCall = name === CHAT_COMPLETIONS ? [] : providerOf(api).queryParameters;
  const allowed = name.endsWith(MODEL_LIST) ? LIST_PARAMETERS : ofCall;
  return new URLSearchParams([...query].filter(([key]) => allowed?.includes(key)));
}

/** `GET /v1/chat/completions` lists the chats that an account has stored, so the method is part of a call. */
export function checkMethod({ name, anyMethod }: Call, { method }: ClientRequest): void {
  const allow = name.endsWith(MODEL_LIST) ? "GET" : "POST";
  if (anyMethod || method === allow) return;
  const message = `This gateway passes on only inference calls and the model list. Use ${allow} for this path.`;
  throw new Rejection("method_not_allowed", message, { allow });
}

/** The answer to a call that no member has. */
export function unknownCall({ call }: ClientRequest): Rejection {
  const message =
    call === CLOSED_CALL
      ? "This gateway passes on only inference calls and the model list."
      : `No provider behind this route has the call ${call ?? CHAT_COMPLETIONS}.`;
  return new Rejection("unknown_call", message);
}
