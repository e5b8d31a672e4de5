import {
  BEARER,
  bareToken,
  cloudCredentialOf,
  type HeaderScheme,
} from "../../../translators/plugins/backend/ai/providers/credential-schemes.js";
import type { ProviderEndpoint } from "../../../translators/plugins/backend/ai/providers/provider.js";
import { CREDENTIAL_HEADERS, providerOf } from "../../../translators/plugins/backend/ai/providers/registry.js";
import type { CloudCredential, ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import type { Logger } from "../../runtime/logger.js";
import { type ClientRequest, splitPath } from "./client-request.js";
import { type CloudOptions, createCloudCredentials } from "./credentials/cloud-credentials.js";
import type { Authorizer } from "./credentials/credential.js";
import { tokenInHeader } from "./credentials/credential.js";
import { PAUSE_MS } from "./credentials/renewal.js";
import { sign } from "./credentials/signature-v4.js";
import { Rejection } from "./rejection.js";

/** The credentials of all members. */
export interface Authorizers {
  /**
   * The authorizer of one attempt, unless the member takes no credential. A token that is due is renewed here. It throws
   * a Rejection, and after `credential_unavailable` the request moves on to another member.
   */
  forAttempt(
    member: ProviderSettings,
    endpoint: ProviderEndpoint,
    request: ClientRequest,
  ): Promise<Authorizer | undefined>;
  /** Keeps the tokens of these members' credentials, and lets go of all others. */
  update(members: readonly ProviderSettings[]): void;
}

export function createAuthorizers(options: CloudOptions & { logger?: Logger } = {}): Authorizers {
  const clouds = createCloudCredentials(options);

  async function cloudAuthorizer(member: ProviderSettings, cloud: CloudCredential): Promise<Authorizer> {
    const current = await clouds.current(cloud, member.backend);
    if (typeof current === "string") return authorizerFor(member, BEARER, current);
    if (current && cloud.name === "AWS")
      return { needsBody: true, authorize: (request) => sign(request, current, cloud) };
    const message = "The gateway could not get a credential for this provider. Try again shortly.";
    throw new Rejection("credential_unavailable", message, { "retry-after": String(PAUSE_MS / 1000) });
  }

  return {
    async forAttempt(member, endpoint, request) {
      const cloud = cloudCredentialOf(member.token);
      if (cloud) return cloudAuthorizer(member, cloud);
      const token = tokenFor(member, request);
      return token === undefined ? undefined : authorizerFor(member, schemeFor(member, endpoint, token), token);
    },
    update: clouds.update,
  };
}

/** Chooses the scheme by the token's kind, else by the call, else by the provider. */
function schemeFor({ api }: ProviderSettings, endpoint: ProviderEndpoint, token: string): HeaderScheme {
  const provider = providerOf(api);
  const kind = provider.tokenKinds?.find(({ pattern }) => pattern.test(token));
  return kind?.credential ?? endpoint.credential ?? provider.credential;
}

/** `authHeaderOverride` changes the scheme's header. */
function authorizerFor(member: ProviderSettings, usual: HeaderScheme, token: string): Authorizer {
  return tokenInHeader(token, { ...usual, ...member.credentialHeader });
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
