import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rootCertificates } from "node:tls";

const BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

/** This machine's CA bundle, as Envoy cannot find one by itself. If there is none, Node's is written into `folder`. */
export function systemCaBundle(folder: string): string {
  const found = [process.env.SSL_CERT_FILE ?? "", ...BUNDLES].find((file) => existsSync(file));
  if (found) return found;
  const file = join(folder, "ca-bundle.pem");
  writeFileSync(file, `${rootCertificates.join("\n")}\n`);
  return file;
}
