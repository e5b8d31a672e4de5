// The endpoint and the body that one member gets for a client's request.
import { isSelfHosted } from "../../../translators/plugins/backend/ai/member-calls.js";
import type { ProviderEndpoint } from "../../../translators/plugins/backend/ai/providers/provider.js";
import { providerOf } from "../../../translators/plugins/backend/ai/providers/registry.js";
import {
  FORM_CALLS,
  FORMAT_CALLS,
  formatOfCall,
  hasModelInPath,
  MODEL_LIST,
} from "../../../translators/plugins/llm/calls.js";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import { convertRequest, type ReplyPlan, withoutForeignSignatures } from "../conversion/convert-request.js";
import { FormatError } from "../formats/neutral/fields.js";
import { printJson } from "../formats/neutral/json-text.js";
import { predatesCurrentFields } from "../formats/openai-chat/write-request.js";
import type { ClientRequest } from "./client-request.js";
import { versionHeader } from "./forwarded-headers.js";
import { formWithModel, isMultipart } from "./multipart.js";
import { Rejection } from "./rejection.js";
import { jsonBodyOf, withModelInEach } from "./request-body.js";
import type { Call } from "./select-call.js";

/** For a name that goes in the path. Envoy answers a bare 500 if a header grows past its limit. */
const MAX_MODEL_LENGTH = 256;

/** A member with what the processor's own options say of it. */
export interface ServedMember extends ProviderSettings {
  /** Set if the member's cluster is in `withoutStreamUsage`. */
  refusesStreamOptions?: boolean;
}

export interface MemberRequest {
  endpoint: ProviderEndpoint;
  query: URLSearchParams;
  /** Absent if the client's own will do. */
  body?: Uint8Array;
  /** Present if the reply is to be converted. */
  plan?: ReplyPlan;
}

/** A member's request, as far as the headers decide it. */
export interface Draft {
  planned: MemberRequest;
  /** Present if the body is needed as well. It takes that decompressed, and may throw a Rejection. */
  finish?(body: Uint8Array): MemberRequest;
}

export function draftConverted(
  member: ServedMember,
  formats: NonNullable<Call["converts"]>,
  request: ClientRequest,
): Draft {
  const { chat, stream } = FORMAT_CALLS[formats.server];
  const planned = { endpoint: endpointOf(member, chat), query: new URLSearchParams() };
  const [apiVersion = member.api.apiVersion] = Object.values(versionHeader(member, chat, request));
  const target = {
    provider: member.api.provider,
    apiVersion,
    selfHosted: isSelfHosted(member),
    refusesStreamOptions: member.refusesStreamOptions,
  };
  const conversion = { ...formats, target, model: member.api.model };
  return {
    planned,
    finish(bytes) {
      const { body, plan } = orRejection(() => convertRequest(new TextDecoder().decode(bytes), conversion));
      const { call, query } = (plan.stream && stream) || { call: chat, query: "" };
      const model = lacksModel(member, call) ? usableModel(plan.model, call) : undefined;
      const endpoint = endpointOf(member, call, model);
      const text = printJson({ ...body, ...endpoint.bodyFields });
      return { endpoint, query: new URLSearchParams(query), body: Buffer.from(text), plan };
    },
  };
}

export function draftUnconverted(
  member: ServedMember,
  { name, query }: Call,
  request: ClientRequest,
  othersConvert: boolean,
): Draft {
  const needsModel = lacksModel(member, name);
  const pathModel = needsModel ? modelInPath(request.pathname, name) : undefined;
  const planned = { endpoint: endpointOf(member, name, pathModel), query };
  const { bodyModel, bodyFields } = planned.endpoint;
  const rewrites = (request.hasBody || request.method === "POST") && (bodyModel ?? bodyFields) !== undefined;
  const readsModel = needsModel && pathModel === undefined;
  const refusesUsage =
    request.meterAskedForUsage &&
    (!name.endsWith("/completions") || member.refusesStreamOptions || predatesCurrentFields(member.api));
  if (!(rewrites || readsModel || othersConvert || refusesUsage)) return { planned };
  if (bodyModel !== undefined && FORM_CALLS.includes(name) && isMultipart(request.contentType)) {
    return { planned, finish: (sent) => ({ ...planned, body: formWithModel(sent, request.contentType, bodyModel) }) };
  }
  const format = formatOfCall(name);
  return {
    planned,
    finish(sent) {
      const endpoint = readsModel
        ? endpointOf(member, name, usableModel(jsonBodyOf(sent).model, name))
        : planned.endpoint;
      const bytes = format ? orRejection(() => withoutForeignSignatures(sent, format)) : sent;
      const body = rewrite(refusesUsage ? jsonBodyOf(bytes).without("stream_options") : bytes, endpoint);
      return { endpoint, query, body: body === sent ? undefined : body };
    },
  };
}

export function orRejection<T>(convert: () => T): T {
  try {
    return convert();
  } catch (error) {
    if (!(error instanceof FormatError)) throw error;
    throw new Rejection("unconvertible", `The request must be converted to the server's format, but ${error.message}.`);
  }
}

function lacksModel({ api, path }: ProviderSettings, call: string): boolean {
  return api.model === undefined && path === undefined && hasModelInPath(call);
}

function endpointOf({ api, path }: ProviderSettings, call: string, clientModel?: string): ProviderEndpoint {
  if (clientModel && clientModel.length > MAX_MODEL_LENGTH) {
    throw new Rejection("missing_model", `The model's name is longer than ${MAX_MODEL_LENGTH} characters.`);
  }
  if (call.startsWith("/") && /^\.\.?$/.test(clientModel ?? "")) {
    throw new Rejection("missing_model", "A model's name of dots alone would lead to another path.");
  }
  const endpoint = providerOf(api).endpoint(
    clientModel === undefined ? api : { ...api, model: clientModel },
    call,
    path,
  );
  // Only a configured model replaces the one in the body.
  return api.model === undefined || call.endsWith(MODEL_LIST) ? { ...endpoint, bodyModel: undefined } : endpoint;
}

/** The model in a path such as `/v1beta/models/NAME:generateContent` or `/model/NAME/converse`. */
function modelInPath(pathname: string, call: string): string | undefined {
  const [, model] = (pathname.endsWith(call) && /\/models?\/(.+)$/.exec(pathname.slice(0, -call.length))) || [];
  try {
    return model && usableModel(decodeURIComponent(model), call);
  } catch (error) {
    if (error instanceof Rejection) throw error;
    throw new Rejection("missing_model", "The model's name in the path is not valid percent-encoding.");
  }
}

/**
 * A client's name for a model, as it goes in the path of a call. Only Google knows a model as `models/NAME` too. To drop
 * that prefix for another provider would give each model a second name, which the guard of its route does not match.
 */
export function usableModel(name: string | undefined, call = FORMAT_CALLS.Gemini.chat): string {
  const model = call.startsWith(":") ? name?.replace(/^models\//, "") : name;
  if (model && !/\p{Surrogate}/u.test(model)) return model;
  const message = 'The request names no model. Set "model", or use a path such as /models/NAME:generateContent.';
  throw new Rejection("missing_model", message);
}

function rewrite(sent: Uint8Array, { bodyModel, modelList, bodyFields = {} }: ProviderEndpoint): Uint8Array {
  const bytes = Object.entries(bodyFields).reduce((body, [key, value]) => jsonBodyOf(body).withValue(key, value), sent);
  if (bodyModel === undefined) return bytes;
  return modelList ? withModelInEach(bytes, modelList, bodyModel) : jsonBodyOf(bytes).withModel(bodyModel);
}
