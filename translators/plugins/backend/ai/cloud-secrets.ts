// Reads the credentials of Google and Azure. Only the fields named here are taken, so that a Secret's author can never
// choose a URL, a file or a command for the processor.
import { createPrivateKey } from "node:crypto";
import { Code, type EntraClient, type GoogleKey, type ResolveContext, SecretValue } from "../../../sdk/index.js";

/** The keys of a Secret that may hold a Google key file. The first that it has counts. */
export const KEY_FILE_KEYS = ["credentials.json", "service_account.json", "key.json"];

/** The two spellings of the keys of Entra client credentials. */
export const ENTRA_KEYS = [
  { tenantId: "tenantID", clientId: "clientID", clientSecret: "clientSecret" },
  { tenantId: "AZURE_TENANT_ID", clientId: "AZURE_CLIENT_ID", clientSecret: "AZURE_CLIENT_SECRET" },
] as const;

const CREDENTIAL_FIELD = /\b(?:type|private_key|client_?secret|password|refresh_token)\\?["']?\s*:/i;
const GOOGLE_TOKEN_URIS = ["https://oauth2.googleapis.com/token", "https://accounts.google.com/o/oauth2/token"];
/** Google accepts no key with more bits, and signing with a far larger key would hold up all other requests. */
const MAX_KEY_BITS = 4096;
/** The tenant becomes a segment of the token endpoint's path. */
const TENANT = /^[a-z\d][a-z\d.-]{0,252}$/i;

/** Whether text that was given as a token is a credentials file or a private key, even a broken or encoded one. */
export function isKeyFile(text: string): boolean {
  const decoded = /^[\w+/=\s-]+$/.test(text) ? Buffer.from(text, "base64").toString() : text;
  const isJson = /^["']?\s*\{\s*\\?n?\s*\\?["']/.test(decoded.slice(0, 100));
  return (
    [text, decoded].some((each) => each.includes("PRIVATE KEY-----")) || (isJson && CREDENTIAL_FIELD.test(decoded))
  );
}

/** Describes a key file for a message. It quotes nothing but the type. */
export function describeKeyFile(text: string): string {
  const { type } = fieldsOf(text);
  const isName = typeof type === "string" && /^[a-z_]{1,64}$/.test(type);
  return isName ? `a credentials file of type "${type}"` : "a private key or a credentials file of no known type";
}

/** Reads a service account's key file. `what` says where it is. */
export function readGoogleKey(
  text: string,
  what: string,
  field: string,
  context: ResolveContext,
): GoogleKey | undefined {
  const refuse = (fault: string) => {
    const cure = "give a service account's key file as Google issued it, or set identity: Gateway in an LLMPolicy";
    return context.error(Code.InvalidSecret, field, `${what} ${fault}; ${cure}`);
  };
  const { type, client_email: email, private_key: key, token_uri: uri } = fieldsOf(text);
  if (type === undefined) return refuse("is not a JSON object with a type");
  if (type !== "service_account") return refuse(`is ${describeKeyFile(text)}, and only "service_account" is supported`);
  if (typeof email !== "string" || !/^[!-~]{1,254}$/.test(email)) return refuse("has no valid client_email");
  if (typeof key !== "string" || !isSigningKey(key)) {
    return refuse(`has no private_key that is an RSA key in PEM, of at most ${MAX_KEY_BITS} bits`);
  }
  if (uri !== undefined && !GOOGLE_TOKEN_URIS.some((usual) => usual === uri)) {
    const message = `the token_uri in ${what} has no effect, as only the operator can change the token endpoint; remove it`;
    context.warn(Code.IgnoredField, field, message);
  }
  return { email: new SecretValue(email), privateKey: new SecretValue(key) };
}

/** Reads client credentials from the Secret whose name is at `field`. */
export function readEntraClient(
  name: string,
  keys: (typeof ENTRA_KEYS)[number],
  field: string,
  context: ResolveContext,
): EntraClient | undefined {
  const read = (key: string, pattern: RegExp, expected: string) => {
    const text = context.secret({ name, key, field })?.reveal().trim();
    if (text === undefined) return undefined;
    if (pattern.test(text)) return new SecretValue(text);
    return context.error(
      Code.InvalidSecret,
      field,
      `the key ${key} of Secret "${name}" is not ${expected}; correct it`,
    );
  };
  const tenantId = read(keys.tenantId, TENANT, "a directory's id or domain");
  const clientId = read(keys.clientId, /^[!-~]{1,256}$/, "an application's id");
  const clientSecret = read(keys.clientSecret, /^[ -~]{1,1024}$/, "the value of a client secret");
  return tenantId && clientId && clientSecret && { tenantId, clientId, clientSecret };
}

/** The parser's error is dropped, as it would quote the text. */
function fieldsOf(text: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}

function isSigningKey(pem: string): boolean {
  try {
    const { asymmetricKeyType, asymmetricKeyDetails } = createPrivateKey(pem);
    return asymmetricKeyType === "rsa" && Number(asymmetricKeyDetails?.modulusLength) <= MAX_KEY_BITS;
  } catch {
    return false;
  }
}
