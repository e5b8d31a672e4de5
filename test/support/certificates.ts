import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { join } from "node:path";
import { object } from "./objects.js";
import { temporaryFolder } from "./temporary-folder.js";

const P256 = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-pkeyopt", "ec_param_enc:named_curve"];

/** A certificate authority that lasts as long as the process. `file` holds its certificate, and `cert` is the same as PEM. */
export function createAuthority(name = "Test CA") {
  const folder = temporaryFolder();
  const openssl = (...args) => execFileSync("openssl", args, { cwd: folder, stdio: "pipe" });
  const read = (file) => readFileSync(join(folder, file), "utf8");
  const subject = ["-subj", `/CN=${name}`, "-addext", "keyUsage=keyCertSign"];
  openssl("req", "-x509", ...P256, "-nodes", "-keyout", "ca.key", "-out", "ca.crt", "-days", "2", ...subject);
  let serial = 0;

  return {
    file: join(folder, "ca.crt"),
    cert: read("ca.crt"),
    /** A certificate and key, as PEM, for DNS names, IP addresses or URIs. */
    issue(names, { newKey = P256 } = {}) {
      const types = [names].flat().map((one) => `${isIP(one) ? "IP" : one.includes("://") ? "URI" : "DNS"}:${one}`);
      writeFileSync(join(folder, "leaf.ext"), `subjectAltName=${types.join(",")}`);
      openssl("req", "-new", ...newKey, "-nodes", "-keyout", "leaf.key", "-out", "leaf.csr", "-subj", "/CN=leaf");
      const signer = ["-CA", "ca.crt", "-CAkey", "ca.key", "-set_serial", String(++serial)];
      openssl("x509", "-req", "-in", "leaf.csr", ...signer, "-days", "2", "-extfile", "leaf.ext", "-out", "leaf.crt");
      return { cert: read("leaf.crt"), key: read("leaf.key") };
    },
  };
}

/** A certificate and key made with further arguments for `openssl req`, which need not be wise. */
export function selfSigned(args, newKey = P256.join(" ")) {
  const folder = temporaryFolder();
  const command = `req -x509 -nodes -keyout key -out cert -days 2 ${newKey} ${args}`;
  execFileSync("openssl", command.split(" "), { cwd: folder, stdio: "pipe" });
  return { cert: readFileSync(join(folder, "cert"), "utf8"), key: readFileSync(join(folder, "key"), "utf8") };
}

export function tlsSecret(name, { cert, key }) {
  return object("v1", "Secret", name, { type: "kubernetes.io/tls", stringData: { "tls.crt": cert, "tls.key": key } });
}
