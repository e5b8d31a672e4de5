import { Code, checkHeaderValue, type ProviderApi, type ResolveContext, resolveHostName } from "../../../sdk/index.js";
import type { FieldChecks, MemberSpec, ProviderBlock } from "./providers/provider.js";
import { PROVIDERS } from "./providers/registry.js";
import { CREDENTIAL_PARAMETERS } from "./wire.js";

/** The characters of RFC 3986 for a path and a query. */
const URL_TEXT = /^(?:[\w.~!$&'()*+,;=:@/?-]|%[\da-f]{2})*$/i;
const SEGMENT = {
  pattern: /^(?!\.{1,2}$)[^/\s\p{Cc}\p{Surrogate}]+$/u,
  message: "this becomes one segment of a URL; write the name alone, with no slash, space or control character",
};

/** Resolves the `provider` at `field`, and finds its block. */
export function resolveApi(
  blocks: MemberSpec["provider"],
  field: string,
  context: ResolveContext,
): { api: ProviderApi; block: ProviderBlock } | undefined {
  for (const provider of PROVIDERS) {
    const block = blocks[provider.name];
    if (!block) continue;
    return { api: provider.resolve(block, checksAt(`${field}.${provider.name}`, context)), block };
  }
  const names = PROVIDERS.map(({ name }) => name);
  const message = `names no provider; set ${names.slice(0, -1).join(", ")} or ${names.at(-1)}`;
  return context.error(Code.MissingField, field, message);
}

function checksAt(parent: string, context: ResolveContext): FieldChecks {
  const matching: FieldChecks["matching"] = (name, text, { pattern, message }) => {
    if (!pattern.test(text)) context.error(Code.InvalidValue, `${parent}.${name}`, message);
    return text;
  };
  return {
    optional(name, text) {
      if (text) checkHeaderValue(text, `${parent}.${name}`, context);
      return text || undefined;
    },
    segment: (name, text) => matching(name, text, SEGMENT),
    urlText: (name, text) => checkUrlText(text, `${parent}.${name}`, context),
    host: (name, text) => resolveHostName(text, `${parent}.${name}`, context) ?? "",
    matching,
  };
}

/** Checks text that goes into a request's path as it is. The text is not quoted back, as it may hold a key. */
export function checkUrlText(text: string, field: string, context: ResolveContext): string {
  if (!URL_TEXT.test(text)) {
    const message = "this holds a character that a URL cannot carry, such as a space, a brace or #; percent-encode it";
    context.error(Code.InvalidValue, field, message);
  }
  const query = new URLSearchParams(/\?.*/s.exec(text)?.[0]);
  const parameter = CREDENTIAL_PARAMETERS.find((name) => query.has(name));
  if (parameter) {
    const message = `the parameter "${parameter}" would put a credential in logs; remove it, and give the token in authToken`;
    context.error(Code.InvalidValue, field, message);
  }
  return text;
}
