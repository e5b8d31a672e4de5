import type { FormatName } from "../../../translators/sdk/processor-settings.js";
import type { ChatReply, GatewayError, ReplyEvent, StreamReader } from "./neutral/reply.js";
import type { ChatRequest } from "./neutral/request.js";

/** All that is particular to one family of request and reply bodies, whichever provider or server speaks it. */
export interface Format {
  name: FormatName;
  /** Whether a request shows that it is written in this format. */
  recognizes(request: RequestSigns): boolean;
  /** Text in the `User-Agent` of its SDKs, which counts only if no format recognizes the request. */
  userAgentHint?: string;
  /** The body that its SDKs turn into an error of their own. */
  errorBody(error: GatewayError): object;
  usage: UsageFields;
  /** Present if its clients can be served by a server of another format. */
  client?: ClientSide;
  /** Present if its servers can serve a client of another format. */
  server?: ServerSide;
}

/**
 * Speaks a format to a client. `Wishes` is what the client asked of the reply that no server needs to know. It is plain
 * JSON of a small, bounded size with none of the prompt, as Envoy carries it from the request to the reply.
 */
export interface ClientSide<Wishes = unknown> {
  /** Throws a FormatError for a field that is wrong, or that the neutral model cannot carry and is not harmless to drop. */
  readRequest(body: unknown): { request: ChatRequest; wishes: Wishes };
  writeReply(reply: ChatReply, wishes: Wishes): object;
  /** Begins one stream. The function gives the text to send for each event, which may be empty. */
  writeStream(wishes: Wishes): (event: ReplyEvent) => string;
  /**
   * Changes a request that goes unconverted to a server of this format, so that the server takes a history which a
   * converted reply is part of. It removes what holds `SIGNATURE_MARK`, and assumes nothing of the body's shape.
   */
  removeForeignSignatures(body: unknown): void;
}

/** Speaks a format to a server. */
export interface ServerSide {
  /** The names and call ids that its servers take. Others are replaced before `writeRequest`, and names are put back. */
  toolNames: RegExp;
  toolCallIds: RegExp;
  /** Throws a FormatError for a part of the request that the format cannot carry and is not harmless to drop. */
  writeRequest(request: ChatRequest, target: Target): object;
  /** The events that the same reply would have given as a stream. Throws a FormatError if it is no reply. */
  readReply(body: unknown): ReplyEvent[];
  readStream(): StreamReader;
  /** The media type of its streams. */
  streamType: string;
  /** What an error reply says. The body is any JSON value. */
  readError(body: unknown): { message?: string; code?: string; retryAfterSeconds?: number };
}

/** What is known of the server that a request is written for. */
export interface Target {
  /** The `provider` of an AI Backend's member. A pool has none. */
  provider?: string;
  /** The value of the provider's version header, or its `apiVersion`. */
  apiVersion?: string;
  /** True for a pool or a `hostOverride`, where the server may only resemble the provider. */
  selfHosted: boolean;
  /** True if the operator says that the server refuses `stream_options`. */
  refusesStreamOptions?: boolean;
}

/** The parts of a request that can show its format before the body has come. */
export interface RequestSigns {
  /** The path without its query or a final slash. */
  pathname: string;
  userAgent: string;
  /** The headers that attempts change, such as a provider's `versionHeader`, as they were before the first. */
  original: Readonly<Record<string, string>>;
}

/** Where a reply, or one event of a stream, states its tokens. */
export interface UsageFields {
  /** The key of the object that holds the counts. */
  countsKey: string;
  /** The key, beside it, of the model's name. */
  modelKey: string;
  /** The key under which an event may wrap both. */
  envelopeKey?: string;
  /** The counts that add up to the input, cached tokens included. */
  input: readonly string[];
  /** The counts that add up to the output, thinking included. */
  output: readonly string[];
  /** The parts of those that are counted apart. A dot leads into an object. */
  cacheRead?: string;
  cacheWrite?: string;
  reasoning?: string;
  /** A total in which a server may count thinking that it leaves out of the output. */
  total?: string;
  /** The keys, at any depth, of generated text, from which tokens are estimated. */
  textKeys: readonly string[];
  /** The key, at any depth, of the reason why the reply ended. */
  finishKey?: string;
  /** For a stream that is not server-sent events. The reader gives each event's JSON, or throws a FormatError. */
  frames?: { contentType: string; createReader(): { read(chunk: Uint8Array): Iterable<{ body: string }> } };
}
