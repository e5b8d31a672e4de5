import { Kinds } from "../../../schemas/kinds.js";
import { readSecret } from "../../resolve/read-secret.js";
import { checkGrant } from "../../resolve/reference-grant.js";
import type { Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { readKeyPair } from "../../sdk/hosts/certificates.js";
import { isKind } from "../../sdk/objects.js";
import type { Reporter } from "../../sdk/reporter.js";
import type { SecretValue } from "../../sdk/secret-value.js";
import { STUB_SECRET } from "../../sdk/stub-secret.js";

/** A listener's certificate. Its name is the Secret's `namespace/name`. */
export interface Certificate {
  name: string;
  chain: SecretValue;
  key: SecretValue;
}

export interface CertificateRef {
  group: string;
  kind: string;
  name: string;
  namespace: string;
}

export function resolveCertificate(
  { to, gatewayNamespace, field }: { to: CertificateRef; gatewayNamespace: string; field: string },
  scope: Scope,
  reporter: Reporter,
): Certificate | undefined {
  if (!isKind(to, Kinds.Secret)) return reporter.error(Code.InvalidReference, field, "name a Secret of type TLS");
  const from = { ...Kinds.Gateway, namespace: gatewayNamespace };
  if (!checkGrant({ from, to, field }, scope, reporter)) return undefined;

  const read = (key: string) => readSecret({ namespace: to.namespace, name: to.name, key, field }, scope, reporter);
  const chain = read("tls.crt");
  const key = chain && read("tls.key");
  if (!chain || !key) return undefined;
  const name = `${to.namespace}/${to.name}`;
  if (chain === STUB_SECRET) return { name, chain, key };
  const pair = readKeyPair(chain, key);
  if (typeof pair === "string") return reporter.error(Code.InvalidSecret, field, `in Secret ${name}, ${pair}`);
  return { name, ...pair };
}
