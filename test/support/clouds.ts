import { generateKeyPairSync, verify } from "node:crypto";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { text } from "node:stream/consumers";
import { Sha256 } from "@aws-crypto/sha256-js";
import { SignatureV4 } from "@smithy/signature-v4";
import { listen } from "./http.js";
import { backend, backendRef, object } from "./objects.js";

const GOOGLE_TOKEN_URL = "https://oauth2.googleapis.com/token";
const SIGNATURE = /^AWS4-HMAC-SHA256 Credential=([^/]+)\/\d{8}\/([^/]+)\/bedrock\/aws4_request, SignedHeaders=([^,]+),/;

/** An AI Backend in the shape of kgateway 2.1, with one member for each priority. */
export function flatBackend(name, ...members) {
  const priorityGroups = members.map((one) => ({ providers: [{ name: "only", ...one }] }));
  return backend(name, { type: "AI", ai: members.length > 1 ? { priorityGroups } : { llm: members[0] } });
}

export const awsAuth = (name) => ({ type: "Secret", secretRef: { name } });

/** The LLMPolicy that gives a Backend the gateway's identity. */
export function gatewayIdentity(target) {
  const { namespace, ...ref } = backendRef(target);
  const spec = { targetRefs: [ref], identity: "Gateway" };
  return object("envoy-backends.dev/v1alpha1", "LLMPolicy", ref.name, { spec }, namespace && { namespace });
}

/** A service account. `file` gives its key file, with any fields replaced. */
export function serviceAccount(email = "llm@project.iam.gserviceaccount.com") {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 1024 });
  const pem = privateKey.export({ type: "pkcs8", format: "pem" });
  const usual = { type: "service_account", private_key: pem, client_email: email, token_uri: GOOGLE_TOKEN_URL };
  return { email, publicKey, pem, file: (fields) => JSON.stringify({ ...usual, ...fields }, null, 2) };
}

/** `answer` gets each request with its URL and its form, and gives a status and a JSON body. */
async function startJsonServer(answer, tls) {
  async function serve(request, response) {
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    const url = new URL(request.url, `${tls ? "https" : "http"}://${request.headers.host}`);
    const [status, body] = await answer({ url, form, headers: request.headers });
    response.writeHead(status, { "content-type": "application/json", "metadata-flavor": "Google" });
    response.end(JSON.stringify(body));
  }
  const server = await listen(tls ? createTlsServer(tls, serve) : createServer(serve));
  return { ...server, url: `${tls ? "https" : "http"}://127.0.0.1:${server.port}` };
}

/**
 * A stand-in for Google's token endpoint. It checks the JWT against `accounts`, and numbers its tokens. `grants` holds
 * the claims that it accepted, and `asked` counts all requests. A refusal quotes the JWT. `gate` is awaited first.
 */
export async function startGoogleTokens(accounts) {
  const google = { grants: [], asked: 0, expiresIn: 3600, gate: undefined };
  const server = await startJsonServer(async ({ form: { grant_type, assertion = "" } }) => {
    google.asked++;
    await google.gate;
    const [head, payload, signature] = assertion.split(".");
    const claims = JSON.parse(Buffer.from(payload, "base64url"));
    const isSigned = ({ email, publicKey }) =>
      email === claims.iss && verify("sha256", `${head}.${payload}`, publicKey, Buffer.from(signature, "base64url"));
    const isValid = claims.aud === GOOGLE_TOKEN_URL && claims.exp > Date.now() / 1000 && accounts.some(isSigned);
    if (!isValid || grant_type !== "urn:ietf:params:oauth:grant-type:jwt-bearer") {
      return [400, { error: "invalid_grant", error_description: `Invalid JWT Signature: ${assertion}` }];
    }
    return [200, { access_token: `ya29.${google.grants.push(claims)}`, expires_in: google.expiresIn }];
  });
  return Object.assign(google, server);
}

/** A stand-in for Microsoft Entra, with one application. A refusal quotes the secret that it was sent. */
export async function startEntra({ tenantID, clientID, clientSecret }, tls) {
  const grants = [];
  const server = await startJsonServer(({ url, form }) => {
    const base = `${url.origin}/${tenantID}`;
    if (url.pathname === `/${tenantID}/v2.0/.well-known/openid-configuration`) {
      const endpoints = { token_endpoint: `${base}/oauth2/v2.0/token`, authorization_endpoint: `${base}/authorize` };
      return [200, { ...endpoints, issuer: `${base}/v2.0`, jwks_uri: `${base}/keys` }];
    }
    if (url.pathname !== `/${tenantID}/oauth2/v2.0/token`) return [404, {}];
    if (
      form.grant_type !== "client_credentials" ||
      form.client_id !== clientID ||
      form.client_secret !== clientSecret
    ) {
      return [401, { error: "invalid_client", error_description: `AADSTS7000215: ${form.client_secret} is invalid.` }];
    }
    return [200, { token_type: "Bearer", access_token: `entra-${grants.push(form.scope)}`, expires_in: 3600 }];
  }, tls);
  return { grants, ...server };
}

/** A stand-in for the three clouds' metadata servers. `env` points their libraries at it, and at nothing else. */
export async function startMetadata({ accessKeyId, secretAccessKey, sessionToken }, home) {
  const server = await startJsonServer(({ url, headers }) => {
    const expiry = new Date(Date.now() + 3_600_000);
    if (url.pathname === "/aws") {
      const key = { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, Token: sessionToken };
      return [200, { ...key, Expiration: expiry.toISOString() }];
    }
    if (url.pathname === "/azure" && headers["x-identity-header"] === "proof") {
      const access_token = `managed:${url.searchParams.get("resource")}`;
      return [200, { access_token, expires_on: Math.floor(expiry / 1000) }];
    }
    const isGoogle =
      url.pathname.endsWith("/service-accounts/default/token") && headers["metadata-flavor"] === "Google";
    return isGoogle ? [200, { access_token: "ya29.metadata", expires_in: 3600 }] : [404, {}];
  });
  const inherited = Object.keys(process.env).filter((name) =>
    /^(?:AWS|AZURE|GOOGLE|GCE|CLOUDSDK)_|_proxy$/i.test(name),
  );
  const env = {
    ...Object.fromEntries(
      [...inherited, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map((name) => [name, undefined]),
    ),
    HOME: home,
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONTAINER_CREDENTIALS_FULL_URI: `${server.url}/aws`,
    GCE_METADATA_HOST: `127.0.0.1:${server.port}`,
    METADATA_SERVER_DETECTION: "assume-present",
    AZURE_TOKEN_CREDENTIALS: "ManagedIdentityCredential",
    IDENTITY_ENDPOINT: `${server.url}/azure`,
    IDENTITY_HEADER: "proof",
  };
  return { env, ...server };
}

/** Signs a request again with the AWS SDK's signer. Gives the key's id and the region if the signatures agree. */
export async function bedrockSigner({ method, url, headers, body }, keys) {
  const [, accessKeyId, region, list] = SIGNATURE.exec(headers.authorization) ?? [];
  const credentials = keys.find((key) => key.accessKeyId === accessKeyId);
  if (!credentials || headers["x-amz-security-token"] !== credentials.sessionToken) return undefined;
  const names = list.split(";");
  const mustBeSigned = Object.keys(headers).filter((name) => name === "host" || name.startsWith("x-amz-"));
  if (!mustBeSigned.every((name) => names.includes(name))) return undefined;
  const [path, search] = url.split("?");
  const signer = new SignatureV4({ service: "bedrock", region, credentials, sha256: Sha256, applyChecksum: false });
  const signed = await signer.sign(
    {
      ...{ method, path, body, query: Object.fromEntries(new URLSearchParams(search)) },
      headers: Object.fromEntries(names.map((name) => [name, headers[name]])),
    },
    { signingDate: new Date(headers["x-amz-date"].replace(/(....)(..)(..)T(..)(..)(..)/, "$1-$2-$3T$4:$5:$6")) },
  );
  return signed.headers.authorization === headers.authorization ? `${accessKeyId} ${region}` : undefined;
}
