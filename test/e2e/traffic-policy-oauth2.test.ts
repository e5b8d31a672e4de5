import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { toJson } from "@bufbuild/protobuf";
import { expect } from "chai";
import { registry } from "../../lib/envoy.js";
import { staticBootstrap, translate } from "../../lib/index.js";
import { BootstrapSchema } from "../../schemas/generated/proto/envoy/config/bootstrap/v3/bootstrap_pb.js";
import { gatewayExtensionPlugin } from "../../translators/plugins/policies/traffic/extension-plugin.js";
import { startEchoServer } from "../support/echo-server.js";
import { startEnvoy } from "../support/envoy.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort, listen, send } from "../support/http.js";
import { gatewayExtension, trafficPolicy } from "../support/kgateway-policies.js";
import { backendRef, gateway, route, rule, secret, staticBackend } from "../support/objects.js";

/** An identity provider, which knows one client secret, and takes an authorization code for the user's name. */
async function startProvider() {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const encode = (json) => Buffer.from(JSON.stringify(json)).toString("base64url");
  function token(claims) {
    const signed = `${encode({ alg: "ES256" })}.${encode({ ...claims, exp: 2 ** 32 })}`;
    const signature = sign("sha256", Buffer.from(signed), { key: privateKey, dsaEncoding: "ieee-p1363" });
    return `${signed}.${signature.toString("base64url")}`;
  }
  const state = { clientSecret: "open sesame", exchanges: [] };
  const server = createServer(async (request, response) => {
    if (request.url === "/keys") return response.end(JSON.stringify({ keys: [publicKey.export({ format: "jwk" })] }));
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    state.exchanges.push(form);
    if (form.client_secret !== state.clientSecret) return response.writeHead(401).end();
    const role = form.code === "root" ? "admin" : undefined;
    const tokens = { access_token: token({ aud: "shop" }), id_token: token({ sub: form.code, role }) };
    response.end(JSON.stringify({ ...tokens, expires_in: 3600 }));
  });
  return Object.assign(state, await listen(server));
}

/** Keeps the cookies that it is sent. */
function openBrowser(port) {
  const cookies = new Map();
  async function visit(path, headers = {}) {
    const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
    const response = await send({ port, path, headers: { host: "shop.example", cookie, ...headers } });
    for (const line of response.headers["set-cookie"] ?? []) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line);
      if (value === "deleted") cookies.delete(name);
      else cookies.set(name, value);
    }
    return response;
  }
  async function logIn(path, user = "ada") {
    const authorize = new URL((await visit(path)).headers.location);
    const query = Object.fromEntries(authorize.searchParams);
    const answer = new URLSearchParams({ code: user, state: query.state });
    return { authorize, query, callback: await visit(`${new URL(query.redirect_uri).pathname}?${answer}`) };
  }
  return { cookies, visit, logIn };
}

describe("a TrafficPolicy's oauth2", () => {
  let echo, provider, front;

  const routeOf = (name, path = `/${name}`) => route(name, [rule(path, backendRef("echo"))]);
  function guarded(name, more, path?) {
    const oauth2 = {
      backendRef: backendRef("provider"),
      authorizationEndpoint: "https://id.example/authorize",
      tokenEndpoint: "https://id.example/token",
      credentials: { clientID: "shop", clientSecretRef: { name: "client" } },
      ...(!path && { redirectURI: `http://%REQ(:authority)%/${name}/back` }),
      ...more,
    };
    const policy = trafficPolicy(name, [routeOf(name)], { oauth2: { extensionRef: { name } } });
    return [routeOf(name, path), gatewayExtension(name, { oauth2 }), policy];
  }
  const jwt = (audience) => ({
    jwksURI: "https://id.example/keys",
    accessToken: { audiences: [audience] },
    idToken: {
      claimsToHeaders: [
        { name: "sub", header: "x-user" },
        { name: "role", header: "x-role" },
      ],
    },
  });
  const objects = (clientSecret = "open sesame") => [
    staticBackend("echo", echo),
    staticBackend("provider", provider),
    secret("client", { "client-secret": clientSecret }),
    routeOf("plain"),
    ...guarded("root", {}, "/"),
    ...guarded("full", {
      scopes: ["openid", "email"],
      forwardAccessToken: true,
      logoutPath: "/full/out",
      endSessionEndpoint: "https://id.example/end",
      cookies: { sameSite: "Strict", domain: "shop.example", names: { accessToken: "access" } },
      denyRedirect: { headers: [{ name: "x-ajax", type: "RegularExpression", value: "y.*" }] },
      jwt: jwt("shop"),
    }),
    ...guarded("foreign", { jwt: jwt("bank") }),
  ];

  before(async () => {
    [echo, provider] = await Promise.all([startEchoServer(), startProvider()]);
    front = await startGateway(objects());
    expect(front.translation.diagnostics).to.deep.equal([]);
  });
  after(() => Promise.all([front?.stop(), echo.close(), provider.close()]));

  it("logs a user in and out", async () => {
    const browser = openBrowser(front.port);
    const { authorize, query, callback } = await browser.logIn("/cart?item=1");
    expect(authorize.origin + authorize.pathname).to.equal("https://id.example/authorize");
    expect([query.client_id, query.redirect_uri]).to.deep.equal(["shop", "http://shop.example/oauth2/redirect"]);
    const { code, code_verifier } = provider.exchanges.at(-1);
    expect(code).to.equal("ada");
    expect(createHash("sha256").update(code_verifier).digest("base64url")).to.equal(query.code_challenge);
    expect(callback.headers.location).to.equal("http://shop.example/cart?item=1");
    expect((await browser.visit("/cart", { authorization: "own" })).json().headers.authorization).to.equal("own");
    await browser.visit("/logout");
    expect((await browser.visit("/cart")).status).to.equal(302);
    expect((await browser.visit("/plain")).status).to.equal(200);
  });

  it("applies the extension's scopes, cookies, claims and logout", async () => {
    const browser = openBrowser(front.port);
    expect((await browser.visit("/full", { "x-ajax": "yes" })).status).to.equal(401);
    const { query, callback } = await browser.logIn("/full");
    expect(query.scope).to.equal("openid email");
    const cookie = callback.headers["set-cookie"].find((line) => line.startsWith("access="));
    expect(cookie).to.match(/domain=shop\.example.*SameSite=Strict/i);
    const { headers } = (await browser.visit("/full", { "x-user": "root", "x-role": "root" })).json();
    expect([headers["x-user"], headers["x-role"]]).to.deep.equal(["ada", undefined]);
    expect(headers.authorization).to.match(/^Bearer ey/);
    expect((await browser.visit("/full/out")).headers.location).to.match(
      /^https:\/\/id\.example\/end\?id_token_hint=ey/,
    );
  });

  it("routes by a claim, and never by the client's own value of its header", async () => {
    const idToken = { claimsToHeaders: [{ name: "role", header: "x-role" }] };
    const [own, extension, policy] = guarded("roles", { jwt: { jwksURI: "https://id.example/keys", idToken } });
    const forAdmins = {
      type: "RequestHeaderModifier",
      requestHeaderModifier: { set: [{ name: "x-as", value: "admin" }] },
    };
    const matches = [{ path: { value: "/roles" }, headers: [{ name: "x-role", value: "admin" }] }];
    own.spec.rules.push({ matches, filters: [forAdmins], backendRefs: [backendRef("echo")] });
    await front.update([...objects(), own, extension, policy]);
    async function servedAs(user) {
      const browser = openBrowser(front.port);
      await eventually(() => browser.logIn("/roles", user));
      return (await browser.visit("/roles", user === "ada" ? { "x-role": "admin" } : {})).json().headers["x-as"];
    }
    expect([await servedAs("root"), await servedAs("ada")]).to.deep.equal(["admin", undefined]);
  });

  it("lets no client id or scope add a header or a parameter to the redirect", async () => {
    const withId = (name, clientID) =>
      guarded(name, { credentials: { clientID, clientSecretRef: { name: "client" } } });
    const scope = "a&b=c\r\nx-added:1";
    await front.update([
      ...objects(),
      ...withId("header", "shop\r\nx-added: 1"),
      ...withId("parameter", "shop&prompt=none"),
      ...guarded("scope", { scopes: [scope] }),
    ]);
    const { visit, logIn } = openBrowser(front.port);
    expect([(await visit("/header")).status, (await visit("/parameter")).status]).to.deep.equal([500, 500]);
    expect((await eventually(() => logIn("/scope"))).query.scope).to.equal(scope);
  });

  it("stops a token for another audience", async () => {
    const browser = openBrowser(front.port);
    await browser.logIn("/foreign");
    expect((await browser.visit("/foreign")).status).to.equal(403);
  });

  it("does not take the session of another extension with the same client secret", async () => {
    const browser = openBrowser(front.port);
    await browser.logIn("/cart");
    const suffix = createHash("sha256").update("default/foreign").digest("hex").slice(0, 16);
    for (const [name, value] of [...browser.cookies]) browser.cookies.set(name.replace(/-\w+$/, `-${suffix}`), value);
    expect((await browser.visit("/foreign")).status).to.equal(302);
  });

  it("works from a static bootstrap, whose Envoy takes the sessions of another", async () => {
    const port = await freePort();
    const translation = translate([gateway("gateway", [{ port }]), ...objects()], {
      listenAddress: "127.0.0.1",
    });
    const envoy = await startEnvoy(toJson(BootstrapSchema, staticBootstrap(translation), { registry }));
    try {
      const [here, there] = [openBrowser(front.port), openBrowser(port)];
      await here.logIn("/cart");
      expect((await there.visit("/cart")).status).to.equal(302);
      for (const [name, value] of here.cookies) there.cookies.set(name, value);
      expect((await there.visit("/cart")).status).to.equal(200);
    } finally {
      await envoy.stop();
    }
  });

  it("lets no request through while its secrets are on their way", async () => {
    const withheld = { ...gatewayExtensionPlugin, emit: () => ({ clusters: [] }) };
    const starved = await startGateway([], { translate: { plugins: [withheld] } });
    try {
      await starved.update(objects());
      const browser = openBrowser(starved.port);
      await eventually(async () => (await browser.visit("/plain")).status === 200, { timeoutMs: 25_000 });
      expect((await browser.visit("/cart")).status).to.equal(503);
    } finally {
      await starved.stop();
    }
  });

  it("gets the secrets of an extension that is added later, and a changed client secret", async () => {
    provider.clientSecret = "changed";
    expect((await openBrowser(front.port).logIn("/cart")).callback.status).to.equal(401);
    await front.update([...objects("changed"), ...guarded("late", {})]);
    for (const path of ["/cart", "/late"]) {
      await eventually(async () => {
        const browser = openBrowser(front.port);
        await browser.logIn(path);
        expect((await browser.visit(path)).json().url).to.equal(path);
        expect((await openBrowser(front.port).visit(path)).status).to.equal(302);
      });
    }
  });
});
