import { callsOfFormat, FORMAT_CALLS, FORMAT_NAMES } from "../../../translators/plugins/llm/calls.js";
import type { FormatName } from "../../../translators/sdk/processor-settings.js";
import type { ClientRequest } from "../ai/client-request.js";
import { orRejection, usableModel } from "../ai/member-request.js";
import { Rejection } from "../ai/rejection.js";
import { jsonBodyOf } from "../ai/request-body.js";
import { convertRequest } from "../conversion/convert-request.js";
import { CONVERTED_REQUEST_HEADERS, planMetadata } from "../conversion/reply-service.js";
import { printJson } from "../formats/neutral/json-text.js";
import { formatNamed } from "../formats/registry.js";
import type { Mutation } from "../protocol/exchange.js";

/** Makes a Pod's request of the client's decompressed body. It may throw a Rejection. */
export type PodRewrite = (body: Uint8Array) => Mutation & { body: Uint8Array };

/** What a pool's servers take. */
export interface Pods {
  formats?: FormatName[];
  refusesStreamOptions?: boolean;
}

/** The formats that a request can be converted to, best first. */
const SERVER_FORMATS: FormatName[] = ["OpenAIChat", "AnthropicMessages", "Gemini"];

const ANTHROPIC_VERSION = { "anthropic-version": "2023-06-01" };

/**
 * How a Pod's request differs from the client's, if it does. `model` replaces the client's name. It throws a Rejection
 * for a call of a format that the pool lacks, unless that is a chat call and can be converted.
 */
export function changeFor(request: ClientRequest, pods: Pods, model?: string): PodRewrite | undefined {
  const { formats, refusesStreamOptions } = pods;
  const needed = formats && conversionFor(request, formats);
  if (!needed) return model === undefined ? undefined : (body) => ({ body: jsonBodyOf(body).withModel(model) });
  if (needed instanceof Rejection) throw needed;
  const { client, server, call } = needed;
  if (!request.hasBody) throw new Rejection("invalid_body", "The request has no body.");
  const conversion = { client, server, model, target: { selfHosted: true, refusesStreamOptions } };
  return (bytes) => {
    const { body, plan } = orRejection(() => convertRequest(new TextDecoder().decode(bytes), conversion));
    const { chat, stream } = FORMAT_CALLS[server];
    const base = request.pathname.slice(0, -call.length);
    const ending = plan.stream && stream ? `${stream.call}?${stream.query}` : chat;
    const path = server === "Gemini" ? `${geminiModelPath(base, plan.model)}${ending}` : `${base}${ending}`;
    const version = server === "AnthropicMessages" ? ANTHROPIC_VERSION : {};
    return {
      setHeaders: { ...CONVERTED_REQUEST_HEADERS, ...version, ":path": path },
      body: Buffer.from(printJson(body)),
      metadata: planMetadata(plan),
    };
  };
}

/** The conversion that a request needs to reach Pods of these formats, if it needs one. A Rejection says that none will do. */
export function conversionFor({ method, pathname }: ClientRequest, formats: FormatName[]) {
  const lacked = lackedCall(pathname, formats);
  if (!lacked) return undefined;
  const { format: client, call } = lacked;
  const server = SERVER_FORMATS.find((name) => formats.includes(name));
  const isChat = call === FORMAT_CALLS[client].chat && method === "POST";
  if (server && isChat && formatNamed(client).client) return { client, server, call };
  return new Rejection("unknown_call", `The model servers behind this route lack the call ${method} ${call}.`);
}

function lackedCall(pathname: string, formats: FormatName[]) {
  return FORMAT_NAMES.filter((format) => !formats.includes(format))
    .flatMap((format) => callsOfFormat(format).map((call) => ({ format, call })))
    .find(({ call }) => pathname.endsWith(call));
}

/** Gemini's servers have the whole of their API under `/v1beta`. */
function geminiModelPath(base: string, model: string): string {
  return `${base.replace(/\/v1$/, "/v1beta")}/models/${encodeURIComponent(usableModel(model))}`;
}
