import { createHash } from "node:crypto";
import { stringifyWithSecrets } from "../../../../translators/output/settings-text.js";
import { cloudCredentialOf } from "../../../../translators/plugins/backend/ai/providers/credential-schemes.js";
import { isLoopback } from "../../../../translators/sdk/hosts/address.js";
import type { CloudCredential, ProviderSettings } from "../../../../translators/sdk/processor-settings.js";
import { REDACTED, type SecretValue } from "../../../../translators/sdk/secret-value.js";
import { type Logger, silentLogger } from "../../../runtime/logger.js";
import { awsKey, azureToken, googleToken, type TokenEndpoints } from "./cloud-identities.js";
import { type Expiring, renewing } from "./renewal.js";
import type { SigningKey } from "./signature-v4.js";

/** How the processor gets the tokens that expire. */
export interface CloudOptions {
  /** Replaces the clouds' own token endpoints, as for a sovereign cloud or a proxy. */
  tokenEndpoints?: TokenEndpoints;
  /** How long a cloud may take to give a token or a key. The default is 10 seconds, and the most is 25. */
  renewalTimeoutMs?: number;
}

/** The tokens and keys that the members' cloud credentials have yielded. Members with equal credentials share them. */
export interface CloudCredentials {
  /** A valid bearer token or signing key, or `undefined` if none can be had now. The log then says why. */
  current(cloud: CloudCredential, backend: string): Promise<string | SigningKey | undefined>;
  update(members: readonly ProviderSettings[]): void;
}

interface Source {
  current(): Promise<string | SigningKey | undefined>;
  /** The Backend that last asked, for the log. */
  backend?: string;
}

const DEFAULT_TIMEOUT_MS = 10_000;
/** Envoy waits 30 seconds for the processor's answer, and then fails the request without trying another member. */
const MAX_TIMEOUT_MS = 25_000;
const MAX_REASON_LENGTH = 1000;

export function createCloudCredentials({
  logger = silentLogger,
  tokenEndpoints = {},
  renewalTimeoutMs: timeoutMs = DEFAULT_TIMEOUT_MS,
}: CloudOptions & { logger?: Logger }): CloudCredentials {
  checkOptions(tokenEndpoints, timeoutMs);
  /** A replaced member keeps its token for its grace period, and the token goes when the member does. */
  const sources = new WeakMap<CloudCredential, Source>();
  let byContent = new Map<string, Source>();

  function obtain(cloud: CloudCredential, signal: AbortSignal): Promise<Expiring<string | SigningKey>> {
    switch (cloud.name) {
      case "AWS":
        return awsKey(cloud);
      case "Google":
        return googleToken(cloud, tokenEndpoints, signal);
      case "Azure":
        return azureToken(cloud, tokenEndpoints, signal);
    }
  }

  function createSource(cloud: CloudCredential): Source {
    const onFailure = (error: unknown) => {
      const identity = cloud.identity === "Gateway" ? "the gateway's" : "the Backend's";
      const fields = { backend: source.backend, cloud: cloud.name, identity, reason: reasonOf(error, cloud) };
      logger.error(fields, "a credential could not be renewed");
    };
    const source: Source = { current: renewing((signal) => obtain(cloud, signal), { timeoutMs, onFailure }) };
    return source;
  }

  return {
    current(cloud, backend) {
      const source = sources.get(cloud) ?? createSource(cloud);
      sources.set(cloud, source);
      source.backend = backend;
      return source.current();
    },
    update(members) {
      const next = new Map<string, Source>();
      for (const cloud of members.flatMap(({ token }) => cloudCredentialOf(token) ?? [])) {
        const digest = digestOf(cloud);
        const source = next.get(digest) ?? byContent.get(digest) ?? createSource(cloud);
        next.set(digest, source);
        sources.set(cloud, source);
      }
      byContent = next;
    },
  };
}

function checkOptions({ google, entra }: TokenEndpoints, timeoutMs: number): void {
  if (!(timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS)) {
    throw new RangeError(`renewalTimeoutMs is ${timeoutMs}; give 1 to ${MAX_TIMEOUT_MS}`);
  }
  const isTls = (text: string) => URL.parse(text)?.protocol === "https:";
  const isLocal = (text: string) => text.startsWith("http:") && isLoopback(URL.parse(text)?.hostname ?? "");
  if (google !== undefined && !isTls(google) && !isLocal(google)) {
    throw new RangeError("Google's token endpoint is not valid; give an https URL, or an http URL on loopback");
  }
  if (entra !== undefined && !isTls(entra)) throw new RangeError("Entra's authority is not valid; give an https URL");
}

/** An AWS key is the same for every region and service. */
function digestOf(cloud: CloudCredential): string {
  const content = [cloud.name, cloud.identity, "scopes" in cloud && cloud.scopes];
  return createHash("sha256")
    .update(stringifyWithSecrets(content, (secret) => secret.reveal()))
    .digest("base64");
}

/** An error holds its request, and an endpoint may quote what it was sent. So only a cleaned message is logged. */
function reasonOf(error: unknown, { identity }: CloudCredential): string {
  // A parser quotes the text that it could not read.
  if (!(error instanceof Error) || error instanceof SyntaxError) return "an answer or a file could not be read";
  const secrets: (SecretValue | undefined)[] = identity === "Gateway" ? [] : Object.values(identity);
  return secrets
    .flatMap((secret) => (secret ? [secret.reveal(), encodeURIComponent(secret.reveal())] : []))
    .reduce((text, secret) => text.replaceAll(secret, REDACTED), error.message)
    .replace(/eyJ[\w.-]+/g, REDACTED)
    .slice(0, MAX_REASON_LENGTH);
}
