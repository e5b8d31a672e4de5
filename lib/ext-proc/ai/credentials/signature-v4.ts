import { createHash, createHmac, type Hash, type Hmac } from "node:crypto";
import { splitPath } from "../client-request.js";
import type { Authorization, FinishedRequest } from "./credential.js";

/** An access key, as AWS's libraries hold it. */
export interface SigningKey {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

let library: Promise<typeof import("@smithy/signature-v4")> | undefined;

/** The signer's hash. That of AWS's libraries is written in JavaScript, and far slower on a large body. */
class Sha256 {
  readonly #hash: Hash | Hmac;

  constructor(key?: unknown) {
    this.#hash = key ? createHmac("sha256", key as string | Uint8Array) : createHash("sha256");
  }

  update(data: Uint8Array): void {
    this.#hash.update(data);
  }

  async digest(): Promise<Uint8Array> {
    return this.#hash.digest();
  }
}

/**
 * Signs a request with AWS's Signature Version 4. Of the headers it signs only those that AWS wants signed, and it sets
 * them all itself, so that nothing which the client, the route or Envoy does to the others can spoil the signature.
 */
export async function sign(
  { method, path, headers, body }: FinishedRequest,
  credentials: SigningKey,
  { service, region }: { service: string; region: string },
): Promise<Authorization> {
  library ??= import("@smithy/signature-v4");
  const { SignatureV4 } = await library;
  const signer = new SignatureV4({ service, region, credentials, sha256: Sha256, applyChecksum: false });
  const { query } = splitPath(path);
  const hostname = headers[":authority"] ?? "";
  const signed = await signer.sign({
    method,
    protocol: "https:",
    hostname,
    path: path.replace(/\?.*/s, ""),
    query: Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)])),
    // AWS wants the type signed, and the calls that are signed take only JSON.
    headers: { host: hostname, "content-type": "application/json" },
    body,
  });
  const { host: _, ...added } = signed.headers;
  return added;
}
