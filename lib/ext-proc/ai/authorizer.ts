import {
  bareToken,
  type CredentialScheme,
} from "../../../translators/plugins/backend/ai/providers/credential-schemes.js";
import type { Endpoint } from "../../../translators/plugins/backend/ai/providers/provider.js";
import { CREDENTIAL_HEADERS, providerOf } from "../../../translators/plugins/backend/ai/providers/registry.js";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import { type ClientRequest, splitPath } from "./client-request.js";
import type { Authorization, Credential, FinishedRequest } from "./credentials/credential.js";
import { header } from "./credentials/header.js";
import { Rejection } from "./rejection.js";

const CREDENTIALS: Record<CredentialScheme["kind"], Credential> = { header };

/** A credential, with the token and the scheme of one attempt. */
export interface Authorizer extends Pick<Credential, "needsBody"> {
  authorize(request: FinishedRequest): Authorization | Promise<Authorization>;
}

/** The credentials of all members. */
export interface Authorizers {
  /**
   * The authorizer of one attempt, unless the member takes no credential. A token that is due is renewed here. It throws
   * a Rejection, and after `credential_unavailable` the request moves on to another member.
   */
  forAttempt(member: ProviderSettings, endpoint: Endpoint, request: ClientRequest): Promise<Authorizer | undefined>;
}

export function createAuthorizers(): Authorizers {
  return {
    async forAttempt(member, endpoint, request) {
      const token = tokenFor(member, request);
      return token === undefined ? undefined : authorizerFor(member, endpoint, token);
    },
  };
}

/** Chooses the scheme by the token's kind, else by the call, else by the provider. `authHeaderOverride` changes its header. */
function authorizerFor(member: ProviderSettings, endpoint: Endpoint, token: string): Authorizer {
  const provider = providerOf(member.api);
  const kind = provider.tokenKinds?.find(({ pattern }) => pattern.test(token));
  const scheme = { ...(kind?.credential ?? endpoint.credential ?? provider.credential), ...member.credentialHeader };
  const credential = CREDENTIALS[scheme.kind];
  return { needsBody: credential.needsBody, authorize: (request) => credential.authorize(request, token, scheme) };
}

/** The token to send to a member, if any. Throws a Rejection if it is the client's to give, and there is none. */
function tokenFor({ token, api }: ProviderSettings, { credentials }: ClientRequest): string | undefined {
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
