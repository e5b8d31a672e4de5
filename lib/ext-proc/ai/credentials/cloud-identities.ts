// Asks each cloud's own library for a token or a key. A library is loaded on first use, and each call makes a new
// client of it, so that no cache of the library's stands between a renewal and the cloud.
import type { CloudCredential } from "../../../../translators/sdk/processor-settings.js";
import type { Expiring } from "./renewal.js";
import type { SigningKey } from "./signature-v4.js";

/** Where credentials are exchanged for tokens. No Backend or Secret can change these. */
export interface TokenEndpoints {
  /** The URL that takes a service account's signed JWT. The default is `https://oauth2.googleapis.com/token`. */
  google?: string;
  /** The authority of Microsoft Entra. The default is `AZURE_AUTHORITY_HOST`, or `https://login.microsoftonline.com`. */
  entra?: string;
}

type Of<Name> = Extract<CloudCredential, { name: Name }>;

export async function googleToken(
  { identity, scopes }: Of<"Google">,
  endpoints: TokenEndpoints,
  signal: AbortSignal,
): Promise<Expiring<string>> {
  const { GoogleAuth, gcpMetadata, JWT } = await import("google-auth-library");
  // The library would remember for good that the metadata server was once out of reach.
  gcpMetadata.resetIsAvailableCache();
  const clientOptions = { transporterOptions: { signal } };
  const client =
    identity === "Gateway"
      ? // Without a project, the library would run gcloud to find one.
        await new GoogleAuth({ scopes, clientOptions, projectId: "unused" }).getClient()
      : new JWT({ ...clientOptions, scopes, email: identity.email.reveal(), key: identity.privateKey.reveal() });
  const { google: url } = endpoints;
  if (url && client instanceof JWT) {
    // The library has no setting for this URL, and such a client requests no other.
    client.transporter.interceptors.request.add({ resolved: async (request) => ({ ...request, url: new URL(url) }) });
  }
  const { token } = await client.getAccessToken();
  return bearer(token, client.credentials.expiry_date ?? Number.POSITIVE_INFINITY);
}

export async function azureToken(
  { identity, scopes }: Of<"Azure">,
  endpoints: TokenEndpoints,
  abortSignal: AbortSignal,
): Promise<Expiring<string>> {
  const { ClientSecretCredential, DefaultAzureCredential } = await import("@azure/identity");
  // Discovery asks Microsoft's public cloud whether it knows the authority, which the operator has chosen anyway.
  const options = { authorityHost: endpoints.entra, disableInstanceDiscovery: true };
  const credential =
    identity === "Gateway"
      ? new DefaultAzureCredential(options)
      : new ClientSecretCredential(
          identity.tenantId.reveal(),
          identity.clientId.reveal(),
          identity.clientSecret.reveal(),
          options,
        );
  const { token, expiresOnTimestamp } = await credential.getToken(scopes, { abortSignal });
  return bearer(token, expiresOnTimestamp);
}

export async function awsKey({ identity }: Of<"AWS">): Promise<Expiring<SigningKey>> {
  if (identity !== "Gateway") {
    const { accessKey, secretKey, sessionToken } = identity;
    const value = {
      accessKeyId: accessKey.reveal(),
      secretAccessKey: secretKey.reveal(),
      sessionToken: sessionToken?.reveal(),
    };
    return { value, expiresAt: Number.POSITIVE_INFINITY };
  }
  const { defaultProvider } = await import("@aws-sdk/credential-provider-node");
  // The member's region is not passed on, as it would let a Backend choose the host of STS.
  const value = await defaultProvider()();
  return { value, expiresAt: value.expiration?.getTime() ?? Number.POSITIVE_INFINITY };
}

function bearer(token: unknown, expiresAt: number): Expiring<string> {
  if (typeof token === "string" && /^[!-~]{1,32768}$/.test(token)) return { value: token, expiresAt };
  throw new Error("the answer holds no token that a header could carry");
}
