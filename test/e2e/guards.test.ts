import assert from "node:assert/strict";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { parseCelCondition } from "../../translators/sdk/index.js";
import { aiBackend, member, PASSTHROUGH } from "../support/ai-backends.js";
import { startEchoServer } from "../support/echo-server.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import {
  basic,
  bearer,
  guarded,
  guardedByJwt,
  htpasswd,
  issuer,
  remoteKeys,
  startKeyServer,
} from "../support/guards.js";
import { gatewayExtension, trafficPolicy } from "../support/kgateway-policies.js";
import { backendRef, gateway, object, route, rule, secret, staticBackend } from "../support/objects.js";
import { startProvider } from "../support/provider.js";
import { seededRandom } from "../support/seeded-random.js";
import { steadyTraffic } from "../support/steady-traffic.js";

const [acme, other] = [issuer("acme"), issuer("other")];
const GATEWAY = gateway("gateway", []);
const KEYS = { secretRef: { name: "keys" } };
const ORG_HEADER = { claimsToHeaders: [{ name: "org", header: "x-org" }] };
const CLAIMS = "metadata.filter_metadata['envoy.filters.http.jwt_authn']['payload']";
const allow = (...matchExpressions) => ({ rbac: { policy: { matchExpressions } } });
const deny = (...matchExpressions) => ({ rbac: { action: "Deny", policy: { matchExpressions } } });

describe("a TrafficPolicy's guards, through Envoy", () => {
  let echo, keyServer, envoy;
  const servers = [];
  const keep = (server) => servers[servers.push(server) - 1];
  const withBase = (objects) => [
    staticBackend("echo", echo),
    secret("keys", { ada: "key-of-ada", bob: "key-of-bob" }),
    ...objects,
  ];
  async function serve(...objects) {
    await envoy.update(withBase(objects.flat()));
    assert.deepEqual(
      envoy.translation.diagnostics.filter(({ severity }) => severity === "error"),
      [],
    );
  }
  const get = (path, headers, localAddress) => envoy.send({ path, headers, localAddress });
  const statuses = (path, ...headers) => Promise.all(headers.map(async (each) => (await get(path, each)).status));
  async function received(path, headers) {
    const reply = await get(path, headers);
    assert.equal(reply.status, 200, reply.text);
    return reply.json();
  }

  before(async () => {
    echo = keep(await startEchoServer());
    keyServer = keep(await startKeyServer(acme));
    envoy = await startGateway(withBase([]), { envoy: { concurrency: 2 } });
  });
  after(async () => {
    await envoy?.stop();
    await Promise.all(servers.map((server) => server.close()));
  });

  describe("basicAuth", () => {
    it("admits only its users, given inline or in a Secret", async () => {
      await serve(
        guarded("inline", { basicAuth: { users: [htpasswd("ada", "one")] } }),
        guarded("stored", { basicAuth: { secretRef: { name: "users" } } }),
        secret("users", { ".htpasswd": `# staff\r\n${htpasswd("bob", "two")}\r\n\n` }),
      );
      const tries = [{}, basic("ada", "one"), basic("ada", "two"), basic("bob", "two")];
      assert.deepEqual(await statuses("/inline", ...tries), [401, 200, 401, 401]);
      assert.deepEqual(await statuses("/stored", ...tries), [401, 401, 401, 200]);
    });
  });

  describe("apiKeyAuth", () => {
    it("admits only the keys of the Secrets that it selects, and hides the key", async () => {
      const labelled = (name, stringData) => object("v1", "Secret", name, { stringData }, { labels: { for: "api" } });
      await serve(
        guarded("api", { apiKeyAuth: { secretSelector: { matchLabels: { for: "api" } } } }),
        labelled("one", { cy: "c" }),
        labelled("two", { cy: "c", di: "d" }),
      );
      const tries = [{}, ...["c", "d", "key-of-ada"].map((key) => ({ "api-key": key }))];
      assert.deepEqual(await statuses("/api", ...tries), [401, 200, 200, 401]);
      const { headers } = await received("/api", { "api-key": "c" });
      assert.deepEqual(
        Object.values(headers).filter((value) => value === "c" || value === "cy"),
        [],
      );
    });

    it("takes no keys from a selector without labels, which would reach a user's name in any Secret", async () => {
      const objects = guarded("api", { apiKeyAuth: { secretSelector: { matchLabels: {} } } });
      await envoy.update(withBase([...objects, secret("database", { username: "postgres" })]));
      assert.deepEqual(await statuses("/api", { "api-key": "postgres" }), [500]);
    });

    it("looks in every place of a key source, and passes the key on if asked", async () => {
      const keySources = [{ header: "X-Key", query: "key", cookie: "key" }];
      await serve(
        guarded("hidden", { apiKeyAuth: { ...KEYS, keySources } }),
        guarded("shown", { apiKeyAuth: { ...KEYS, keySources, forwardCredential: true } }),
      );
      assert.equal((await received("/hidden?key=key-of-ada&a=b")).url, "/hidden?a=b");
      assert.equal((await received("/hidden", { cookie: "a=b; key=key-of-ada" })).headers.cookie, "a=b");
      assert.equal((await received("/shown", { "x-key": "key-of-ada" })).headers["x-key"], "key-of-ada");
    });

    it("leaves the rest of the query as it is when it removes a key or a token from it", async () => {
      const name = 'k"\\é';
      await serve(
        guarded("key", { apiKeyAuth: { ...KEYS, keySources: [{ query: name }] } }),
        guardedByJwt("jwt", { providers: [acme.provider({ tokenSource: { queryParameter: name } })] }),
      );
      const rest = "z=x%20y&a=1%26b%3D2&flag&n=%2541&c=%0d%0a";
      for (const [path, credential] of Object.entries({ "/key": "key%2Dof-ada", "/jwt": acme.token() })) {
        const given = (value) => `${encodeURIComponent(name)}=${value}`;
        const { url, headers } = await received(`${path}?${given(credential)}&${rest}&${given("second")}`);
        assert.equal(url, `${path}?${rest}`);
        assert.doesNotMatch(JSON.stringify(headers), /of-ada|eyJ/);
        for (const wrong of ["wrong", `${credential}%0a`, ""])
          assert.deepEqual(await statuses(`${path}?${given(wrong)}`, {}), [401]);
      }
    });

    it("names the client in a header and in the metadata, whatever the client claims", async () => {
      const isAda = allow("metadata.filter_metadata['envoy_backends.consumer'].name == 'ada'");
      await serve(
        guarded("header", { apiKeyAuth: { ...KEYS, clientIdHeader: "X-Client" }, ...isAda }),
        guarded("silent", { apiKeyAuth: KEYS, ...isAda }),
      );
      const claiming = (name, key) => ({ "api-key": key, "x-client": [name, name], "x-envoy-backends-consumer": name });
      assert.equal((await received("/header", claiming("bob", "key-of-ada"))).headers["x-client"], "ada");
      for (const path of ["/header", "/silent"])
        assert.deepEqual(
          await statuses(path, claiming("bob", "key-of-ada"), claiming("ada", "key-of-bob")),
          [200, 403],
        );
    });
  });

  describe("jwtAuth", () => {
    it("admits only a token that is signed, current and meant for us, and hides it", async () => {
      await serve(guardedByJwt("api", { providers: [acme.provider({ audiences: ["us"] })] }));
      const good = acme.token({ aud: "us" });
      const bad = [
        acme.token({ aud: "them" }),
        acme.token({ aud: "us", exp: 1 }),
        acme.token({ aud: "us", iss: "https://other.example" }),
        other.token({ aud: "us", iss: "https://acme.example" }),
      ];
      assert.deepEqual(await statuses("/api", {}, ...bad.map(bearer)), [401, 403, 401, 401, 401]);
      assert.equal((await received("/api", bearer(good))).headers.authorization, undefined);
      assert.equal((await received(`/api?access_token=${good}`)).url, "/api");
    });

    it("takes the token of any provider, each from its own place and with its own keys", async () => {
      const header = { header: "x-token", prefix: "Token " };
      const providers = [
        acme.provider({ jwks: { local: { inline: acme.pem } }, tokenSource: { header }, forwardToken: true }),
        other.provider({ jwks: { local: { configMapRef: { name: "jwks" } } }, tokenSource: { queryParameter: "t" } }),
      ];
      await serve(
        guardedByJwt("api", { providers }),
        object("v1", "ConfigMap", "jwks", { data: { jwks: other.jwks } }),
      );
      const sent = `Token ${acme.token()}`;
      assert.equal((await received("/api", { "x-token": sent })).headers["x-token"], sent);
      assert.equal((await received(`/api?t=${other.token()}`)).url, "/api");
      assert.deepEqual(
        await statuses("/api", bearer(acme.token()), { "x-token": `Token ${other.token()}` }),
        [401, 401],
      );
    });

    it("fetches remote keys, beforehand if asked", async () => {
      const jwks = remoteKeys("keys", {
        asyncFetch: {},
        cacheDuration: "1h",
        retryPolicy: { backOff: { baseInterval: "24h" } },
      });
      await serve(guardedByJwt("api", { providers: [acme.provider({ jwks })] }), staticBackend("keys", keyServer));
      await eventually(() => keyServer.fetches.includes("keys.example/jwks"));
      const forged = other.token({ iss: "https://acme.example" });
      assert.deepEqual(await statuses("/api", bearer(acme.token()), bearer(forged)), [200, 401]);
    });

    it("waits for slow keys, however short the back-off of its retries", async () => {
      const jwks = remoteKeys("keys", {
        url: "http://keys.example/slow",
        retryPolicy: { backOff: { baseInterval: "1ms" } },
      });
      await serve(guardedByJwt("api", { providers: [acme.provider({ jwks })] }), staticBackend("keys", keyServer));
      assert.deepEqual(await statuses("/api", bearer(acme.token())), [200]);
    });

    it("sets a claim's header only from a verified token", async () => {
      const providers = [acme.provider(ORG_HEADER), other.provider()];
      await serve(guardedByJwt("api", { providers, validationMode: "AllowMissing" }));
      const orgOf = async (headers) => (await received("/api", { ...headers, "x-org": "forged" })).headers["x-org"];
      assert.equal(await orgOf(bearer(acme.token({ org: "real" }))), "real");
      for (const headers of [{}, bearer(acme.token()), bearer(other.token({ org: "unlisted" }))])
        assert.equal(await orgOf(headers), undefined);
      const bad = [other.token({ iss: "https://acme.example" }), acme.token({ iss: "https://unknown.example" }), "x"];
      assert.deepEqual(await statuses("/api", ...bad.map(bearer)), [401, 401, 401]);
    });

    it("routes by a claim, and never by the client's own value of its header", async () => {
      const matches = [{ headers: [{ name: "x-org", value: "staff" }] }];
      await serve(
        gatewayExtension("jwt", { jwt: { providers: [acme.provider(ORG_HEADER)], validationMode: "AllowMissing" } }),
        trafficPolicy("jwt", [GATEWAY], { jwtAuth: { extensionRef: { name: "jwt" } } }),
        route("staff", [{ matches, backendRefs: [backendRef("echo")] }]),
      );
      const forged = { "x-org": "staff" };
      const tries = [bearer(acme.token({ org: "staff" })), forged, { ...forged, ...bearer(acme.token()) }];
      assert.deepEqual(await statuses("/", ...tries), [200, 404, 404]);
    });
  });

  it("lets a route disable or replace each of its Gateway's ways to authenticate", async () => {
    const jwt = (name, { provider }) => gatewayExtension(name, { jwt: { providers: [provider()] } });
    for (const [field, onGateway, onRoute, ofGateway, ofRoute] of [
      ["basicAuth", { users: [htpasswd("a", "1")] }, { users: [htpasswd("b", "2")] }, basic("a", "1"), basic("b", "2")],
      ["apiKeyAuth", KEYS, { secretRef: { name: "own" } }, { "api-key": "key-of-ada" }, { "api-key": "c" }],
      [
        "jwtAuth",
        { extensionRef: { name: "acme" } },
        { extensionRef: { name: "other" } },
        bearer(acme.token()),
        bearer(other.token()),
      ],
    ]) {
      await serve(
        [jwt("acme", acme), jwt("other", other), secret("own", { cy: "c" })],
        trafficPolicy("all", [GATEWAY], { [field]: onGateway }),
        route("plain", [rule("/plain", backendRef("echo"))]),
        guarded("open", { [field]: { disable: {} } }),
        guarded("own", { [field]: onRoute }),
      );
      assert.deepEqual(await statuses("/plain", {}, ofGateway, ofRoute), [401, 200, 401], field);
      assert.deepEqual(await statuses("/own", {}, ofGateway, ofRoute), [401, 401, 200], field);
      assert.deepEqual(await statuses("/open", {}), [200], field);
    }
  });

  it("close their target, and no other, after a slip in what says that they are a policy", async () => {
    const slips = {
      kind: (policy) => ({ ...policy, kind: "Trafficpolicy" }),
      letter: (policy) => ({ ...policy, kind: "TraficPolicy" }),
      group: (policy) => ({ ...policy, apiVersion: "kgateway.dev/v1alpha1" }),
      version: (policy) => ({ ...policy, apiVersion: "gateway.kgateway.dev/v1" }),
      untyped: ({ apiVersion, ...policy }) => policy,
      nameless: ({ metadata, ...policy }) => policy,
      target: (policy) => JSON.parse(JSON.stringify(policy).replace("HTTPRoute", "HttpRoute")),
    };
    const objects = Object.entries(slips).flatMap(([name, slip]) => {
      const [own, policy] = guarded(name, { apiKeyAuth: KEYS });
      return [own, slip(policy)];
    });
    await envoy.update(withBase([...objects, route("plain", [rule("/plain", backendRef("echo"))])]));
    const served = [];
    for (const name of [...Object.keys(slips), "plain"]) if ((await get(`/${name}`)).status !== 500) served.push(name);
    assert.deepEqual(served, ["plain"]);
  });

  describe("that do not apply to the target that they name", () => {
    const shop = route("shop", [{ name: "cart", ...rule("/cart", backendRef("echo")) }]);
    function acceptedMessage(kind) {
      const { status } = envoy.translation.statuses.find((one) => one.kind === kind);
      return (status.parents?.[0] ?? status).conditions.find(({ type }) => type === "Accepted").message;
    }

    for (const [target, part] of [
      [shop, "rule"],
      [GATEWAY, "listener"],
    ]) {
      it(`are named in the ${target.kind}'s status, if it has no such ${part}`, async () => {
        await envoy.update(withBase([shop, trafficPolicy("keys", [[target, "kart"]], { apiKeyAuth: KEYS })]));
        assert.deepEqual(await statuses("/cart", {}), [200]);
        assert.match(
          acceptedMessage(target.kind),
          new RegExp(`"keys" is for a ${part} named "kart", and there is none`),
        );
      });

      it(`are named in the ${target.kind}'s status, if another policy there sets the same field`, async () => {
        const local = { acl: { defaultAction: "deny", rules: [{ action: "allow", cidrs: ["127.0.0.1"] }] } };
        await serve(
          shop,
          trafficPolicy("a", [target], { ...allow("true"), ...local }),
          trafficPolicy("b", [target], { ...deny("true"), ...local, apiKeyAuth: KEYS }),
        );
        assert.deepEqual(await statuses("/cart", {}, { "api-key": "key-of-ada" }), [401, 200]);
        assert.equal(
          acceptedMessage(target.kind),
          'rbac of the TrafficPolicy "b" has no effect here, as "a" sets it too and takes precedence; set it in one of them',
        );
      });
    }
  });

  describe("rbac", () => {
    it("allows a request for which any expression holds, a token's claims included", async () => {
      const rules = allow("request.headers['x-team'] == 'ops'", `'admin' in ${CLAIMS}['roles']`);
      await serve(guardedByJwt("api", { providers: [acme.provider()], validationMode: "AllowMissing" }, rules));
      const tokens = [{ roles: ["admin"] }, { roles: ["guest"] }, {}].map((claims) => bearer(acme.token(claims)));
      assert.deepEqual(await statuses("/api", ...tokens, { "x-team": "ops" }, {}), [200, 403, 403, 200, 403]);
    });

    it("denies a request for which an expression holds, fails or is no boolean", async () => {
      await serve(
        guarded(
          "api",
          deny("source.address.startsWith('10.')", "'x-age' in request.headers && int(request.headers['x-age']) < 18"),
        ),
        guarded("text", deny("request.path")),
      );
      const ages = ["30", "12", "old"].map((age) => ({ "x-age": age }));
      assert.deepEqual(await statuses("/api", {}, ...ages), [200, 200, 403, 403]);
      assert.deepEqual(await statuses("/text", {}), [403]);
    });

    it("has only functions and depths that Envoy plans", async () => {
      const parts = "FullYear Month Date DayOfMonth DayOfWeek DayOfYear Hours Minutes Seconds Milliseconds".split(" ");
      const truths = [
        ...parts.map((part) => `request.time.get${part}() == request.time.get${part}('UTC')`),
        ...["contains", "startsWith", "endsWith", "matches"].map(
          (name) => `${name}(request.path, '/api') && request.path.${name}('/api')`,
        ),
        "size('a') == 'a'.size() && bool('true') && bytes('a') == b'a' && double(1) == 1.0 && uint(1) == 1u",
        "type(dyn(1)) == int && duration('1s') > duration('0s') && timestamp('2020-01-01T00:00:00Z') < request.time",
        `${"{1:".repeat(21)}1${"}".repeat(21)} != 1`,
      ];
      const falsehoods = truths.map((truth) => `!(${truth})`);
      await serve(guarded("api", deny(...falsehoods, ...Array(256 - truths.length).fill("false"))));
      assert.deepEqual(await statuses("/api", {}), [200]);
    });

    it("refuses every regular expression that is too large for Envoy's CEL", async () => {
      const random = seededRandom(1);
      const pick = (list) => list[Math.floor(random() * list.length)];
      const atoms = [
        "a",
        "k",
        ".",
        "[^/]",
        "\\w",
        "\\W",
        "é",
        "[é-😀]",
        "[^é]",
        "^",
        "$",
        "\\b",
        "(?i)s",
        "(?s).",
        "(?i)θ",
      ];
      const shapes = [
        (a, b) => a + b,
        (a, b) => `(?:${a}|${b})`,
        (a) => `(${a})${pick(["", "*", "+", "?", "{0,3}", "{2,}"])}`,
      ];
      const pattern = (depth) => (depth === 0 ? pick(atoms) : pick(shapes)(pattern(depth - 1), pattern(depth - 1)));
      const passes = (text) => parseCelCondition(text, "", { error() {}, warn() {} });
      const largest = Array.from({ length: 60 }, () => pattern(pick([0, 1, 2]))).flatMap((start) => {
        const padded = (count) => `request.path.matches(r'${start}0{${count}}')`;
        const most = [64, 32, 16, 8, 4, 2, 1].reduce((sum, step) => (passes(padded(sum + step)) ? sum + step : sum), 0);
        return most > 0 ? padded(most) : [];
      });
      assert.ok(largest.length > 40);
      await serve(guarded("api", deny(...largest)));
      assert.deepEqual(await statuses("/api", {}), [200]);
    });
  });

  describe("acl", () => {
    const from = (path, ...hosts) =>
      Promise.all(
        hosts.map(async (host) => (await get(path, { "x-forwarded-for": "127.1.0.1" }, `127.${host}`)).status),
      );
    const allowing = (...cidrs) => ({ acl: { defaultAction: "deny", rules: [{ action: "allow", cidrs }] } });

    it("goes by the longest prefix that holds the client's address, and then by the last rule", async () => {
      const rules = [
        { action: "allow", cidrs: ["127.1.1.1", "127.3.0.0/16"] },
        { action: "allow", cidrs: ["127.1.0.0/16", "0::/0"] },
        { action: "deny", cidrs: ["127.1.1.0/24", "127.3.0.0/16"] },
      ];
      await serve(
        guarded("api", { acl: { defaultAction: "deny", rules } }),
        guarded("none", { acl: { defaultAction: "deny" } }),
      );
      assert.deepEqual(await from("/api", "1.0.1", "1.1.2", "1.1.1", "2.0.1", "3.0.1"), [200, 403, 200, 403, 403]);
      assert.deepEqual(await from("/none", "1.0.1"), [403]);
    });

    it("denies with the given response, as written, and names the rule", async () => {
      const text = '"]] \\n %REQ(host)%';
      const headers = [
        { name: "X-Note", value: text },
        { name: "x-note", value: "again" },
      ];
      const rules = [
        { action: "deny", name: text, cidrs: ["127.1.0.1"] },
        { action: "deny", cidrs: ["127.2.0.1"] },
        { action: "allow", cidrs: ["127.3.0.1"] },
      ];
      const denyResponse = { statusCode: 451, headers, blockedByHeaderName: "X-By" };
      await serve(guarded("api", { acl: { defaultAction: "deny", rules, denyResponse } }));
      const replies = await Promise.all([1, 2, 4, 3].map((host) => get("/api", {}, `127.${host}.0.1`)));
      assert.deepEqual(
        replies.map(({ status, headers }) => [status, headers["x-by"], headers["x-note"]]),
        [...[text, "rule", "default"].map((name) => [451, name, `${text}, again`]), [200, undefined, undefined]],
      );
    });

    it("adds up a route's lists if they agree, and never adds its Gateway's", async () => {
      const [own, first] = guarded("api", allowing("127.1.0.1"));
      const onGateway = trafficPolicy("all", [GATEWAY], allowing("127.3.0.1"));
      await serve(own, first, onGateway, trafficPolicy("second", [own], allowing("127.2.0.1")));
      assert.deepEqual(await from("/api", "1.0.1", "2.0.1", "3.0.1"), [200, 200, 403]);
      const differing = { acl: { ...allowing("127.2.0.1").acl, defaultAction: "allow" } };
      await serve(own, first, onGateway, trafficPolicy("second", [own], differing));
      assert.deepEqual(await from("/api", "1.0.1", "2.0.1", "3.0.1"), [200, 403, 403]);
    });
  });

  describe("in front of an AI Backend", () => {
    const messages = [{ role: "user", content: "Hi" }];
    const ASK = {
      openai: (baseURL, apiKey) =>
        new OpenAI({ baseURL: `${baseURL}/v1`, apiKey, maxRetries: 0 }).chat.completions.create({
          model: "m",
          messages,
        }),
      anthropic: (baseURL, apiKey) =>
        new Anthropic({ baseURL, apiKey, maxRetries: 0 }).messages.create({ model: "m", messages, max_tokens: 9 }),
    };
    const apiKeyAuth = { ...KEYS, keySources: [{ header: "Authorization" }, { header: "x-api-key" }] };
    const providers = [
      acme.provider(),
      acme.provider({ name: "second", tokenSource: { header: { header: "x-api-key" } } }),
    ];

    for (const [kind, ask] of Object.entries(ASK)) {
      it(`takes a key or a token from the ${kind} client, and sends neither to the provider`, async () => {
        const provider = keep(await startProvider({ kind, token: "of-the-provider" }));
        await serve(
          aiBackend("own", member(provider)),
          aiBackend("through", member(provider, { authToken: PASSTHROUGH })),
          ...["own", "through"].flatMap((name) => [
            guarded(`${name}-key`, { apiKeyAuth }, name),
            guardedByJwt(`${name}-jwt`, { providers }, {}, name),
          ]),
        );
        const url = (path) => `http://127.0.0.1:${envoy.port}/${path}`;
        for (const [guard, credential] of [
          ["key", "key-of-ada"],
          ["jwt", acme.token()],
        ]) {
          provider.requests.length = 0;
          await assert.rejects(ask(url(`own-${guard}`), "wrong"), { status: 401 });
          assert.equal(provider.requests.length, 0);
          assert.match(JSON.stringify(await ask(url(`own-${guard}`), credential)), /Hello from/);
          await assert.rejects(ask(url(`through-${guard}`), credential), { status: 401 });
          assert.ok(!JSON.stringify(provider.requests).includes(credential));
        }
      });
    }
  });

  for (const level of ["rule", "Gateway"]) {
    it(`lets no request slip through while a ${level}'s guard is added, changed and broken`, async () => {
      const live = route("live", [{ name: "main", ...rule("/live", backendRef("echo")) }]);
      const policy = (spec) => trafficPolicy("guard", [level === "rule" ? [live, "main"] : GATEWAY], spec);
      const viaKeysOf = (name) => [
        policy({ jwtAuth: { extensionRef: { name: "jwt" } } }),
        gatewayExtension("jwt", { jwt: { providers: [acme.provider({ jwks: remoteKeys(name) })] } }),
        staticBackend(name, keyServer),
      ];
      const signed = bearer(acme.token());
      // Each step has its objects, and a request with the status that shows it to be in force.
      const steps = [
        [viaKeysOf("keys-a"), signed, 200],
        [viaKeysOf("keys-b"), signed, 200],
        [viaKeysOf("keys-b").slice(0, 2), signed, 500],
        [[policy({ basicAuth: { users: [htpasswd("ada", "one")] } })], basic("ada", "one"), 200],
        [[policy({ apiKeyAuth: KEYS })], { "api-key": "key-of-ada" }, 200],
        [[policy({ apiKeyAuth: { secretRef: { name: "absent" } } })], { "api-key": "key-of-ada" }, 500],
        [[policy(allow("'x-pass' in request.headers"))], { "x-pass": "1" }, 200],
        [[policy({ basicAuth: { users: "not a list" } })], {}, 500],
        [[policy({ acl: { defaultAction: "deny", denyResponse: { statusCode: 451 } } })], {}, 451],
        [viaKeysOf("keys-a"), signed, 200],
      ];
      await serve(live);
      let wasRefused = false;
      let answered = 0;
      const traffic = steadyTraffic(async () => {
        const mustBeRefused = wasRefused;
        const { status } = await get("/live", { authorization: "Bearer forged" });
        answered++;
        wasRefused ||= status !== 200;
        return status === 200 && mustBeRefused ? "slipped through" : status;
      });
      try {
        await eventually(() => traffic.counts[200] > 0);
        for (const [objects, headers, status] of steps) {
          await envoy.update(withBase([live, ...objects]));
          await eventually(async () => (await get("/live", headers)).status === status);
          const before = answered;
          await eventually(() => answered > before + 8);
        }
      } finally {
        await traffic.stop();
      }
      assert.deepEqual(Object.keys(traffic.counts), ["200", "401", "403", "451", "500"]);
    });
  }
});
