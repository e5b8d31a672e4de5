import { createPrivateKey, type KeyObject } from "node:crypto";
import { Kinds } from "../../schemas/kinds.js";
import { Code } from "../codes.js";
import { readSecret, STUB_SECRET } from "../read-secret.js";
import type { Reporter } from "../reporter.js";
import { isKind, type Scope } from "../scope.js";
import { SecretValue } from "../secret-value.js";
import { readCertificates } from "../upstream/certificate.js";
import { checkGrant } from "./reference.js";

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

const CURVES = ["prime256v1", "secp384r1", "secp521r1"];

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
  const pair = checkPair(chain, key);
  if (typeof pair === "string") return reporter.error(Code.InvalidSecret, field, `in Secret ${name}, ${pair}`);
  return { name, ...pair };
}

/** The pair as canonical PEM, or what Envoy would reject it for. */
function checkPair(chain: SecretValue, key: SecretValue): Omit<Certificate, "name"> | string {
  const certificates = readCertificates(chain.reveal());
  if (!certificates) return "tls.crt is not a chain of PEM certificates; store one";
  const privateKey = readKey(key);
  if (!privateKey) return "tls.key is not an unencrypted PEM private key; store one";
  if (!isSupported(privateKey)) return "Envoy cannot use this key; use RSA of 2048 bits or more, P-256, P-384 or P-521";
  if (!certificates[0].checkPrivateKey(privateKey)) return "tls.key is not the key of tls.crt; store a matching pair";
  return {
    chain: new SecretValue(certificates.join("")),
    key: new SecretValue(privateKey.export({ type: "pkcs8", format: "pem" }).toString()),
  };
}

function readKey(key: SecretValue): KeyObject | undefined {
  try {
    // Without a passphrase, OpenSSL would ask for one at the terminal.
    return createPrivateKey({ key: key.reveal(), passphrase: "" });
  } catch {
    return undefined;
  }
}

function isSupported({ asymmetricKeyType: type, asymmetricKeyDetails: details }: KeyObject): boolean {
  if (type === "rsa") return (details?.modulusLength ?? 0) >= 2048;
  return type === "ec" && CURVES.includes(details?.namedCurve ?? "");
}
