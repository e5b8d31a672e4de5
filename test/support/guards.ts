import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { createServer } from "node:http";
import { listen } from "./http.js";
import { gatewayExtension, trafficPolicy } from "./kgateway-policies.js";
import { backendRef, route, rule } from "./objects.js";

export const htpasswd = (user, password) => `${user}:{SHA}${createHash("sha1").update(password).digest("base64")}`;
export const basic = (user, password) => ({ authorization: `Basic ${btoa(`${user}:${password}`)}` });
export const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** A stand-in for an identity provider. `provider` is its entry in a GatewayExtension, and `token` signs claims. */
export function issuer(name) {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const iss = `https://${name}.example`;
  const jwks = JSON.stringify({ keys: [publicKey.export({ format: "jwk" })] });
  return {
    jwks,
    pem: publicKey.export({ type: "spki", format: "pem" }),
    provider: (fields = {}) => ({ name, issuer: iss, jwks: { local: { inline: jwks } }, ...fields }),
    token(claims = {}) {
      const parts = [{ alg: "ES256" }, { iss, sub: "ada", ...claims }];
      const text = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
      const signature = sign("sha256", Buffer.from(text), { key: privateKey, dsaEncoding: "ieee-p1363" });
      return `${text}.${signature.toString("base64url")}`;
    },
  };
}

/** Serves an issuer's keys on loopback, and notes each request's Host and path in `fetches`. */
export async function startKeyServer({ jwks }) {
  const fetches = [];
  const server = createServer((request, response) => {
    fetches.push(request.headers.host + request.url);
    setTimeout(() => response.end(jwks), request.url.endsWith("/slow") ? 100 : 0);
  });
  return { fetches, ...(await listen(server)) };
}

/** The `jwks` of a provider whose keys are behind a Backend. */
export const remoteKeys = (backend, fields = {}) => ({
  remote: { url: "http://keys.example/jwks", backendRef: backendRef(backend), ...fields },
});

/** A route from `/NAME` to a Backend, and a TrafficPolicy on it. */
export function guarded(name, spec, backend = "echo") {
  const own = route(name, [rule(`/${name}`, backendRef(backend))]);
  return [own, trafficPolicy(name, [own], spec)];
}

/** The same, with `jwtAuth` and its GatewayExtension. */
export function guardedByJwt(name, jwt, spec = {}, backend = "echo") {
  return [gatewayExtension(name, { jwt }), ...guarded(name, { jwtAuth: { extensionRef: { name } }, ...spec }, backend)];
}
