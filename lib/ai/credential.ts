import type { ProviderSettings } from "../../translators/backend/ai/provider-settings.js";
import { bareToken, CREDENTIAL_HEADERS, type Endpoint, providerOf } from "../../translators/backend/ai/providers.js";
import { type ClientRequest, splitPath } from "./client-request.js";
import { Rejection } from "./rejection.js";

/** The token to send to a member, if any. Throws a Rejection if it is the client's to give, and there is none. */
export function tokenFor({ token, api }: ProviderSettings, { credentials }: ClientRequest): string | undefined {
  if (token.source === "none") return undefined;
  if (token.source === "gateway") return token.value.reveal();

  const headers = [providerOf(api).credential.name, ...CREDENTIAL_HEADERS].map((name) => credentials[name]);
  const candidates = [...headers, splitPath(credentials[":path"] ?? "").query.get("key")];
  // A value with a space in it is of another scheme, such as Basic, and is not meant for a provider.
  const found = candidates.map((value) => bareToken(value ?? "")).find((value) => /^[!-~]+$/.test(value));
  if (found) return found;
  const message = `No API key was given. Send yours in one of these headers: ${CREDENTIAL_HEADERS.join(", ")}.`;
  throw new Rejection("missing_api_key", message, { "www-authenticate": "Bearer" });
}

export function credentialHeader(member: ProviderSettings, endpoint: Endpoint, token: string): Record<string, string> {
  const { name, prefix } = member.credentialHeader ?? endpoint.credential ?? providerOf(member.api).credential;
  return { [name]: prefix + token };
}
