import type { AnyBackend, Backend } from "../../../../../schemas/kinds.js";
import type { FormatName, ProviderApi } from "../../../../sdk/index.js";
import type { HeaderScheme, TokenKind } from "./credential-schemes.js";

export type AiSpec = NonNullable<NonNullable<Backend["spec"]>["ai"]>;

export type AnyAiSpec = NonNullable<NonNullable<AnyBackend["spec"]>["ai"]>;

/** `spec.ai.llm`, or one item of a multipool's `pool`, with the provider that only kgateway 2.1 has. */
export type MemberSpec = NonNullable<AiSpec["llm"]> & { provider: Pick<NonNullable<AnyAiSpec["llm"]>, "bedrock"> };

export type ProviderName = keyof MemberSpec["provider"];

/** What a member's `provider` holds under a provider's name. */
export type ProviderBlock<Name extends ProviderName = ProviderName> = NonNullable<MemberSpec["provider"][Name]>;

/** All that is particular to one provider. `Api` narrows `ProviderApi` to the fields that `resolve` gives it. */
export interface Provider<Name extends ProviderName = ProviderName, Api extends ProviderApi = ProviderApi> {
  /** The key of its block, and the `provider` of its `Api`. */
  name: Name;
  /** OpenTelemetry's `gen_ai.provider.name`, where that is another. */
  telemetryName?: string;
  /** The result goes into the member's id, so a change to its fields or their order changes every such id. */
  resolve(block: ProviderBlock<Name>, check: FieldChecks): Api;
  /** A field of the block, and of `Api`, that `pathOverride` leaves without effect. */
  pathField?: string;

  host(api: Api): string;
  /** The path endings of the calls that a client may make. */
  calls: readonly string[];
  /** Present if other servers copy its API. They may have these calls as well, and those of the formats that a policy lists. */
  selfHostedCalls?: readonly string[];
  nativeChat: string;
  /** The call that an unknown path means. The default is `nativeChat`. */
  assumedChat?: string;
  /** The call that such a path means if it asks for a stream, where that is another, and the parameter that asks. */
  nativeStream?: { call: string; parameter: string; value: string };
  /** The call that `MODEL_LIST` means to a client of a format, where that is another. Any client may also name it by its path. */
  modelLists?: Readonly<Partial<Record<FormatName, string>>>;
  /** The client's query parameters that go on with any call but `CHAT_COMPLETIONS` and a model list. */
  queryParameters?: readonly string[];
  /** `ownPath` is a `pathOverride`, which replaces the path that this returns. */
  endpoint(api: Api, call: string, ownPath?: string): ProviderEndpoint;

  /** The format of `nativeChat`. */
  format: FormatName;
  /** How a token is presented, unless its kind or the call needs another way. */
  credential: HeaderScheme;
  /** The first that matches counts. */
  tokenKinds?: readonly TokenKind[];

  /** The header that carries `apiVersion`. Without one, the client's value counts, and then the fallback. */
  versionHeader?: { name: string; fallback(call: string): string | undefined };
  /** The request headers that choose who pays, at what price, or under which policy. */
  accountHeaders: readonly string[];
  /** Those of them that `authHeaderOverride` may not name. */
  reservedHeaders?: readonly string[];
  /** The reply headers that name the account or the provider's own machines. A final `*` stands for any ending. */
  ownReplyHeaders: readonly string[];
}

/** Each check takes the name and the text of one field of a block, reports a mistake there, and returns the text. */
export interface FieldChecks {
  /** Text that a header could carry. An empty one counts as absent. */
  optional(name: string, text: string | undefined): string | undefined;
  /** One segment of a path, before it is encoded. */
  segment(name: string, text: string): string;
  /** Text that goes into a path as it is. */
  urlText(name: string, text: string): string;
  host(name: string, text: string): string;
  matching(name: string, text: string, rule: { pattern: RegExp; message: string }): string;
}

/** Where one call goes at one provider. */
export interface ProviderEndpoint {
  path: string;
  /** The value that the body's `model` must have. If absent, the body passes as it is. */
  bodyModel?: string;
  /** The array in the body whose items each name the model, where the body itself does not. */
  modelList?: string;
  /** Top-level members that the body must have, whatever the client wrote for them. */
  bodyFields?: Record<string, object>;
  /** The scheme that this call takes in place of the provider's usual one. */
  credential?: HeaderScheme;
}

/** Encodes one segment of a path. A model's version may follow an `@`, which a path may hold as it is. */
export function segment(text: string): string {
  return encodeURIComponent(text).replaceAll("%40", "@");
}
