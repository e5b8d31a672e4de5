import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { SecretValue } from "../secret-value.js";

const PEM_BLOCK = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;

/** The certificates in PEM text, or `undefined` if there is none or one is damaged. Each prints as canonical PEM. */
export function readCertificates(pem: string): [X509Certificate, ...X509Certificate[]] | undefined {
  try {
    const [first, ...others] = (pem.match(PEM_BLOCK) ?? []).map((block) => new X509Certificate(block));
    return first && [first, ...others];
  } catch {
    return undefined;
  }
}

const CURVES = ["prime256v1", "secp384r1", "secp521r1"];

/** A real chain has about 5 KB. */
const MAX_CHAIN_LENGTH = 64 * 1024;

// Node shows none of these three, so they are found in a certificate's DER, as hexadecimal.
/** The OID of the extension that demands an OCSP staple. */
const MUST_STAPLE = "06082b06010505070118";
/** The OID with which a curve's parameters start where they are written out. */
const EXPLICIT_CURVE = "06072a8648ce3d0101";
/** The keyUsage extension, critical or not, whose first bit, digitalSignature, is clear. */
const NOT_FOR_SIGNING = /0603551d0f(?:0101ff)?04..03..0.[0-7]/;

/** Where PKCS #1 has its version, which is not 0 for a key of more than two primes. */
const RSA_VERSION_OFFSET = 6;

/** A certificate chain and its private key as canonical PEM, or a message that says why Envoy would reject them. */
export function readKeyPair(chain: SecretValue, key: SecretValue): { chain: SecretValue; key: SecretValue } | string {
  if (chain.reveal().length > MAX_CHAIN_LENGTH)
    return "tls.crt is larger than 64 KiB; store only the certificate and its issuers";
  const certificates = readCertificates(chain.reveal());
  if (!certificates) return "tls.crt is not a chain of PEM certificates; store one";
  const privateKey = readKey(key);
  if (!privateKey) return "tls.key is not an unencrypted PEM private key; store one";
  if (!isSupported(privateKey)) {
    return "Envoy cannot use this key; use two-prime RSA of 2048 bits or more, P-256, P-384 or P-521";
  }
  if (!certificates[0].checkPrivateKey(privateKey)) return "tls.key is not the key of tls.crt; store a matching pair";
  return (
    faultOf(certificates[0], privateKey) ?? {
      chain: new SecretValue(certificates.join("")),
      key: new SecretValue(privateKey.export({ type: "pkcs8", format: "pem" }).toString()),
    }
  );
}

function faultOf({ subject, subjectAltName, raw }: X509Certificate, key: KeyObject): string | undefined {
  const der = raw.toString("hex");
  if (!subjectAltName && !/(?:^| \+ )CN=/m.test(subject))
    return "tls.crt names no host; issue one with a subjectAltName";
  if (der.includes(MUST_STAPLE))
    return "tls.crt demands OCSP stapling, which is not supported; issue one that does not";
  if (der.includes(EXPLICIT_CURVE)) return "tls.crt spells out its curve; issue one with ec_param_enc:named_curve";
  if (key.asymmetricKeyType !== "ec" || !NOT_FOR_SIGNING.test(der)) return undefined;
  return "tls.crt may not sign; issue one whose keyUsage has digitalSignature";
}

function readKey(key: SecretValue): KeyObject | undefined {
  try {
    // Without a passphrase, OpenSSL would ask for one at the terminal.
    return createPrivateKey({ key: key.reveal(), passphrase: "" });
  } catch {
    return undefined;
  }
}

function isSupported(key: KeyObject): boolean {
  const { modulusLength = 0, namedCurve = "" } = key.asymmetricKeyDetails ?? {};
  if (key.asymmetricKeyType === "ec") return CURVES.includes(namedCurve);
  if (key.asymmetricKeyType !== "rsa" || modulusLength < 2048) return false;
  return key.export({ type: "pkcs1", format: "der" })[RSA_VERSION_OFFSET] === 0;
}
