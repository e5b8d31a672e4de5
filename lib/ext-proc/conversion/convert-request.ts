import { createHash } from "node:crypto";
import type { FormatName } from "../../../translators/sdk/processor-settings.js";
import type { Target } from "../formats/format.js";
import { FormatError } from "../formats/neutral/fields.js";
import { parseJson, printJson } from "../formats/neutral/json-text.js";
import { MAX_TOOLS } from "../formats/neutral/limits.js";
import type { ChatRequest } from "../formats/neutral/request.js";
import { SIGNATURE_MARK } from "../formats/neutral/signature.js";
import { clientSideOf, formatNamed, serverSideOf } from "../formats/registry.js";
import { bufferOf } from "../json/buffer-of.js";

/** From which format to which, and for what server. */
export interface Conversion {
  client: FormatName;
  server: FormatName;
  target: Target;
  /** Replaces the client's. */
  model?: string;
}

/** All that converting the reply needs. It is plain JSON, so that Envoy can carry it from one stream to another. */
export interface ReplyPlan extends Pick<Conversion, "client" | "server"> {
  stream: boolean;
  model: string;
  wishes: unknown;
  /** The name that the server knows and the client's own, for each tool that was renamed. */
  toolNames: [string, string][];
}

const MAX_NAME_LENGTH = 256;

/** The body for the server, to be printed with `printJson`. Throws a FormatError that names what cannot be converted. */
export function convertRequest(text: string, conversion: Conversion): { body: object; plan: ReplyPlan } {
  const { client, server, target } = conversion;
  const { request, wishes } = clientSideOf(client).readRequest(parseJson(text, "the body"));
  const model = conversion.model ?? request.model;
  if (model.length > MAX_NAME_LENGTH) throw new FormatError("model", `is longer than ${MAX_NAME_LENGTH} characters`);
  const side = serverSideOf(server);
  const toolNames = fitToolNames(request, side.toolNames);
  fitCallIds(request, side.toolCallIds);
  const body = side.writeRequest({ ...request, model }, target);
  return { body, plan: { client, server, stream: request.stream, model, wishes, toolNames } };
}

/** A body that goes unconverted to a server, without what other servers have signed. Nearly every body has none, and stays. */
export function withoutForeignSignatures(bytes: Uint8Array, format: FormatName): Uint8Array {
  const { client } = formatNamed(format);
  if (!client || !bufferOf(bytes).includes(SIGNATURE_MARK)) return bytes;
  const body = parseJson(new TextDecoder().decode(bytes), "the body");
  client.removeForeignSignatures(body);
  return Buffer.from(printJson(body));
}

function fitToolNames({ tools, toolChoice, turns }: ChatRequest, allowed: RegExp): ReplyPlan["toolNames"] {
  if (tools.length > MAX_TOOLS) throw new FormatError("tools", `has more than ${MAX_TOOLS} items`);
  if (tools.some(({ name }) => name.length > MAX_NAME_LENGTH)) {
    throw new FormatError("tools", `has a name of more than ${MAX_NAME_LENGTH} characters`);
  }
  // The start of the name stays, as the model reads it.
  const fit = (name: string) =>
    allowed.test(name) ? name : `t_${name.slice(0, 48).replace(/\W/g, "_")}_${digest(name, 12)}`;
  const renamed = tools.flatMap(({ name }): [string, string][] => (allowed.test(name) ? [] : [[fit(name), name]]));
  const calls = turns.flatMap(({ parts }) => parts.filter((part) => part.type === "toolCall"));
  for (const named of [...tools, ...calls]) named.name = fit(named.name);
  if (typeof toolChoice === "object") toolChoice.name = fit(toolChoice.name);
  return renamed;
}

/** An id is replaced by a digest, so a call and its result agree, and so does the same history in a later request. */
function fitCallIds({ turns }: ChatRequest, allowed: RegExp): void {
  const fit = (id: string) => (allowed.test(id) ? id : `call_${digest(id, 24)}`);
  for (const { parts } of turns) {
    for (const part of parts) {
      if (part.type === "toolCall") part.id = fit(part.id);
      if (part.type === "toolResult") part.callId = fit(part.callId);
    }
  }
}

function digest(text: string, length: number): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}
