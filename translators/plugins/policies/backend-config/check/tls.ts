import { Kinds } from "../../../../../schemas/kinds.js";
import {
  Code,
  canonicalIp,
  type ResolveContext,
  readCertificates,
  readKeyPair,
  type SecretValue,
  type UpstreamTls,
  verifiedTls,
} from "../../../../sdk/index.js";
import { MAX_CA_BYTES } from "../../backend-tls.js";
import type { Spec } from "../settings.js";
import { resolveTlsParameters } from "./tls-parameters.js";

type TlsSpec = NonNullable<Spec["tls"]>;

/** What a source of certificates gives. An empty `roots` means the CA bundle of the options, and none means no check. */
interface Material extends Pick<UpstreamTls, "clientCertificate"> {
  roots?: { ca?: string; caFile?: string };
}

const FIELD = "spec.tls";
const SECRET_FIELD = "spec.tls.secretRef.name";
const MAX_NAMES = 64;

export function resolveTls(spec: TlsSpec, context: ResolveContext): UpstreamTls | undefined {
  const { sni, alpnProtocols = [], verifySubjectAltNames = [], allowRenegotiation = false } = spec;
  checkNames(sni === undefined ? [] : [sni], "sni", context);
  checkNames(alpnProtocols, "alpnProtocols", context);
  checkNames(verifySubjectAltNames, "verifySubjectAltNames", context);
  const parameters = spec.parameters && resolveTlsParameters(spec.parameters, context);
  const material = readMaterial(spec, context);
  if (!material) return undefined;
  return {
    sni,
    defaultsToHostName: true,
    verify: verification(spec, material, context),
    clientCertificate: material.clientCertificate,
    parameters,
    alpn: alpnProtocols.length > 0 ? alpnProtocols : undefined,
    allowRenegotiation,
  };
}

/** TLS gives the length of a protocol's or a server's name one byte, and Envoy splits its list of protocols at commas. */
function checkNames(names: string[], name: string, context: ResolveContext): void {
  const field = `${FIELD}.${name}`;
  if (names.length > MAX_NAMES) {
    context.error(Code.TooLarge, field, `${names.length} names are more than the limit of ${MAX_NAMES}; list fewer`);
  } else if (!names.every((text) => /^[!-+\--~]{1,255}$/.test(text))) {
    context.error(Code.InvalidValue, field, "write each name as 1 to 255 ASCII characters, with no space or comma");
  }
}

function verification(spec: TlsSpec, { roots }: Material, context: ResolveContext): UpstreamTls["verify"] {
  const names = (spec.verifySubjectAltNames ?? []).map(subjectAltName);
  const field = `${FIELD}.verifySubjectAltNames`;
  if (roots) {
    // Anyone can get a certificate from a public CA, so such a chain proves nothing without a name.
    const isPublic = !roots.ca && !roots.caFile;
    return names.length === 0 && isPublic && spec.sni ? verifiedTls(spec.sni).verify : { ...roots, names };
  }
  const cure = spec.files ? "add files.rootCA" : 'add "ca.crt" to the Secret';
  if (spec.insecureSkipVerify) {
    if (names.length > 0)
      context.warn(Code.IgnoredField, field, "has no effect under insecureSkipVerify; remove one of them");
  } else if (names.length > 0) {
    context.error(Code.MissingField, field, `a name proves nothing without a CA to check the chain; ${cure}`);
  } else {
    context.warn(Code.MissingField, FIELD, `there is no CA, so the server's certificate is not checked; ${cure}`);
  }
  return undefined;
}

function subjectAltName(text: string) {
  const ip = canonicalIp(text);
  return { type: ip ? "IP_ADDRESS" : text.includes("://") ? "URI" : "DNS", value: ip ?? text } as const;
}

/** The CRD sees to it that there is exactly one source. */
function readMaterial(spec: TlsSpec, context: ResolveContext): Material | undefined {
  const { secretRef, files, simpleTLS = false, insecureSkipVerify, wellKnownCACertificates = "System" } = spec;
  if (secretRef) return readSecret(secretRef.name, simpleTLS, context);
  if (files) return readFiles(files, simpleTLS, context);
  if (wellKnownCACertificates === "System") return insecureSkipVerify ? {} : { roots: {} };
  const message = 'only "System" is supported; use it, or give a secretRef';
  return context.error(Code.Unsupported, `${FIELD}.wellKnownCACertificates`, message);
}

function readFiles(
  files: NonNullable<TlsSpec["files"]>,
  isOneWay: boolean,
  context: ResolveContext,
): Material | undefined {
  const field = `${FIELD}.files`;
  if (context.options.untrustedBackends) {
    const message =
      "only the gateway's operator may name files on Envoy's disk; put the certificates in a Secret, and give secretRef";
    return context.error(Code.ReferenceNotPermitted, field, message);
  }
  const { tlsCertificate: chainFile, tlsKey: keyFile, rootCA } = files;
  const roots = rootCA ? { caFile: rootCA } : undefined;
  if (isOneWay || (!chainFile && !keyFile)) return { roots };
  if (chainFile && keyFile) return { roots, clientCertificate: { chainFile, keyFile } };
  return context.error(
    Code.MissingField,
    field,
    "a client certificate needs both tlsCertificate and tlsKey; add the other",
  );
}

function readSecret(name: string, isOneWay: boolean, context: ResolveContext): Material | undefined {
  if (!name) return context.error(Code.MissingField, SECRET_FIELD, "name the Secret that holds the certificates");
  const read = (key: string, optional = true) => context.secret({ name, key, field: SECRET_FIELD, optional });
  const refuse = (fault: string) => context.error(Code.InvalidSecret, SECRET_FIELD, `in Secret "${name}", ${fault}`);
  // This reports the absence, unless the Secret is stubbed. A stub has no certificate that Envoy would accept.
  if (!context.get(Kinds.Secret, name)) return read(isOneWay ? "ca.crt" : "tls.crt", false) && { roots: {} };

  const [bundle, chain, key] = ["ca.crt", "tls.crt", "tls.key"].map((each) => read(each));
  if (!bundle && !chain && !key) return refuse("there is no ca.crt, tls.crt or tls.key; add the CA, the pair or both");
  const roots = bundle && readRoots(bundle, refuse, context);
  if (bundle && !roots) return undefined;
  if (isOneWay || (!chain && !key)) return { roots };
  if (!chain || !key) return refuse("a client certificate needs both tls.crt and tls.key; add the other");
  const pair = readKeyPair(chain, key);
  return typeof pair === "string" ? refuse(pair) : { roots, clientCertificate: pair };
}

/** Only the certificates are kept, so a key that strayed into the bundle never shows in output. */
function readRoots(
  bundle: SecretValue,
  refuse: (fault: string) => undefined,
  context: ResolveContext,
): Material["roots"] {
  if (bundle.reveal().length > MAX_CA_BYTES) {
    const message = "ca.crt is larger than the limit of 1 MiB; keep only the certificates that sign for the targets";
    return context.error(Code.TooLarge, SECRET_FIELD, message);
  }
  const certificates = readCertificates(bundle.reveal());
  return certificates ? { ca: certificates.join("") } : refuse("ca.crt is not a list of PEM certificates; store one");
}
