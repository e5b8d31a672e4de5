import type { FormatName } from "../../../translators/sdk/processor-settings.js";
import { anthropic } from "./anthropic/format.js";
import { bedrock } from "./bedrock/format.js";
import type { ClientSide, Format, RequestSigns, ServerSide } from "./format.js";
import { gemini } from "./gemini/format.js";
import { openAiChat } from "./openai-chat/format.js";
import { openAiResponses } from "./openai-responses/format.js";

/** Where a request or a reply fits several, the first counts. */
export const FORMATS: readonly [Format, ...Format[]] = [openAiChat, openAiResponses, anthropic, gemini, bedrock];

/** The format that model servers speak, and that a client is taken to speak while nothing shows another. */
export const DEFAULT_FORMAT = FORMATS[0];

/** The format that a request is written in, if the request itself shows that. */
export function formatShownBy(request: RequestSigns): Format | undefined {
  return (
    FORMATS.find((format) => format.recognizes(request)) ??
    FORMATS.find(({ userAgentHint }) => userAgentHint && request.userAgent.includes(userAgentHint))
  );
}

/** The format that a provider names. */
export function formatNamed(name: FormatName): Format {
  const format = FORMATS.find((each) => each.name === name);
  if (format) return format;
  throw new RangeError(`a provider names the format "${name}", which FORMATS lacks`);
}

export function clientSideOf(name: FormatName): ClientSide {
  const { client } = formatNamed(name);
  if (client) return client;
  throw new RangeError(`requests cannot be converted from ${name}`);
}

export function serverSideOf(name: FormatName): ServerSide {
  const { server } = formatNamed(name);
  if (server) return server;
  throw new RangeError(`requests cannot be converted to ${name}`);
}
