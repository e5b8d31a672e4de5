import { once } from "node:events";
import { connect } from "node:http2";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { expect } from "chai";
import { aiBackend, member, PASSTHROUGH, secretRef, tokenSecret, withRoutes } from "../support/ai-backends.js";
import { startGateway } from "../support/gateway.js";
import { backendRef, route } from "../support/objects.js";
import { failWith, startProvider } from "../support/provider.js";

const BODY = '{"model":"client"}';
const LIMIT = 32 * 1024 * 1024;
const FAILOVERS = ["failover", "large", "chunked", "gzip", "deflate", "br"];
const CHUNKED = { "transfer-encoding": "chunked" };
const CREDENTIALS = ["authorization", "api-key", "x-api-key", "x-goog-api-key"];

describe("a request to an AI Backend, through Envoy", () => {
  const log = [];
  let openai;
  let gemini;
  let keyless;
  let busy;
  let gateway;

  const post = (path, body = BODY, headers = {}) => gateway.send({ path, body, headers });
  const last = (provider) => provider.requests.at(-1);
  const padded = (length) => `${'{"model":"client","pad":"'.padEnd(length - 2, "x")}"}`;
  const rewrite = {
    type: "URLRewrite",
    urlRewrite: { path: { type: "ReplaceFullPath", replaceFullPath: "/embeddings" } },
  };

  const objects = (token = "s3cret-1") => [
    ...withRoutes([
      aiBackend("plain", member(openai)),
      aiBackend("pinned", member(openai, { model: "pinned" })),
      aiBackend("rotating", member(openai, { authToken: secretRef("key") })),
      aiBackend("own-key", member(openai, { authToken: PASSTHROUGH })),
      aiBackend("keyless", member(keyless)),
      aiBackend("any-model", member(gemini, { model: "" })),
      aiBackend("gemini", member(gemini)),
      aiBackend("claude", member({ ...openai, kind: "anthropic" }, { model: "pinned" })),
      // One for each test, so that the busy member never fails often enough to be left out.
      ...FAILOVERS.map((name) => aiBackend(name, [[member(busy, { model: "pinned" })], [member(openai)]])),
      tokenSecret("key", token),
    ]),
    route("rewritten", [
      { matches: [{ path: { value: "/rewritten" } }], filters: [rewrite], backendRefs: [backendRef("failover")] },
    ]),
  ];

  before(async () => {
    openai = await startProvider({ token: ["s3cret-1", "s3cret-2"] });
    gemini = await startProvider({ kind: "gemini", token: "s3cret-3" });
    keyless = await startProvider();
    busy = Object.assign(await startProvider({ token: "s3cret-4" }), { intercept: failWith(429) });
    const record = (...entry) => log.push(entry);
    const logger = { debug: record, info: record, warn: record, error: record };
    gateway = await startGateway(objects(), { processor: { logger } });
  });

  afterEach(() => {
    for (const provider of [openai, gemini, keyless, busy]) provider.requests = [];
  });

  after(async () => {
    await gateway?.stop();
    await Promise.all([openai, gemini, keyless, busy].map((provider) => provider.close()));
  });

  describe("its credential", () => {
    it("is never the client's, in any header or parameter", async () => {
      const names = [...CREDENTIALS, "cookie", "proxy-authorization", "openai-organization"];
      const headers = Object.fromEntries(names.map((name) => [name, "from-client"]));
      for (const [name, provider] of Object.entries({
        plain: openai,
        pinned: openai,
        rewritten: openai,
        gemini,
        keyless,
      })) {
        const reply = await post(`/${name}?key=from-client&access_token=from-client&%6Bey=from-client`, BODY, headers);
        expect(reply.status).to.equal(200);
        expect(JSON.stringify([last(provider).url, last(provider).headers])).not.to.include("from-client");
      }
    });

    it("passes through from any usual place, into the provider's header alone", async () => {
      for (const name of CREDENTIALS)
        expect((await post("/own-key", BODY, { [name]: "s3cret-2" })).status).to.equal(200);
      expect((await post("/own-key?key=s3cret-2")).status).to.equal(200);
    });

    it("is demanded of the client under Passthrough", async () => {
      const reply = await post("/own-key");
      expect([reply.status, reply.json().error.code]).to.deep.equal([401, "missing_api_key"]);
      expect(openai.requests).to.deep.equal([]);
    });

    it("follows a rotated Secret, with no failed request and no change to Envoy", async () => {
      const { clusters } = gateway.translation;
      const before = Array.from({ length: 20 }, () => post("/rotating"));
      await before[0];
      await gateway.update(objects("Bearer s3cret-2\n"));
      const replies = [...(await Promise.all(before)), await post("/rotating")];
      expect(replies.map(({ status }) => status)).to.deep.equal(Array(21).fill(200));
      const sent = [openai.requests[0], last(openai)].map(({ headers }) => headers.authorization);
      expect(sent).to.deep.equal(["Bearer s3cret-1", "Bearer s3cret-2"]);
      expect(gateway.translation.clusters).to.deep.equal(clusters);
    });
  });

  describe("its path", () => {
    it("is read after the route's rewrite, on every attempt", async () => {
      await post("/rewritten/chat/completions");
      expect([last(busy).url, last(openai).url]).to.deep.equal(["/v1/embeddings", "/v1/embeddings"]);
    });

    it("holds a client's model as one segment", async () => {
      await post("/any-model/v1/models/a/b%3Fc%23:generateContent");
      await post("/any-model", { model: "../../files?x=" });
      expect(gemini.requests.map(({ url }) => url)).to.deep.equal([
        "/v1beta/models/a%2Fb%3Fc%23:generateContent",
        "/v1beta/models/..%2F..%2Ffiles%3Fx%3D:generateContent",
      ]);
    });

    it("is replaced even if the request has trailers and no body", async () => {
      const session = connect(`http://127.0.0.1:${gateway.port}`);
      const request = session.request({ ":method": "POST", ":path": "/keyless/api/pull" }, { waitForTrailers: true });
      request.once("wantTrailers", () => request.sendTrailers({ checksum: "0" })).end();
      await once(request, "response").finally(() => session.destroy());
      expect(keyless.requests.map(({ url }) => url)).to.deep.equal(["/v1/chat/completions"]);
    });

    it("cannot be used to read what the account has stored", async () => {
      const reply = await gateway.send({ path: "/plain/v1/chat/completions" });
      expect([reply.status, reply.headers.allow, openai.requests.length]).to.deep.equal([405, "POST", 0]);
    });
  });

  describe("its body", () => {
    it("goes to the processor only where that is needed", async () => {
      const messages = (name) => gateway.envoy.stat(`backend_default_${name}_0.ext_proc.stream_msgs_sent`);
      for (const [name, count] of Object.entries({ plain: 1, gemini: 1, pinned: 2 })) {
        const before = await messages(name);
        await post(`/${name}`);
        expect((await messages(name)) - before).to.equal(count);
      }
    });

    it("may be 20 MB, rewritten for one member and then whole for the next", async () => {
      const body = padded(20_000_000);
      expect((await post("/large", body)).status).to.equal(200);
      expect(last(busy).body.equals(Buffer.from(body.replace("client", "pinned")))).to.equal(true);
      expect(last(openai).body.equals(Buffer.from(body))).to.equal(true);
    });

    it("may be as long as the limit, and gets 413 past it", async () => {
      expect((await post("/pinned", padded(LIMIT))).status).to.equal(200);
      const body = Buffer.from(padded(LIMIT + 1));
      for (const path of ["/plain", "/pinned"]) {
        const reply = await post(path, body, { connection: "keep-alive" });
        expect([reply.status, reply.json().error.code]).to.deep.equal([413, "request_too_large"]);
        expect((await post(path, body, CHUNKED)).status).to.equal(413);
      }
      expect((await post("/pinned", gzipSync(body, { level: 1 }), { "content-encoding": "gzip" })).status).to.equal(
        413,
      );
      expect(openai.requests).to.have.length(1);
    });

    it("gets a length if it came in chunks", async () => {
      expect((await post("/chunked", '{"model":"c"}', CHUNKED)).status).to.equal(200);
      expect([busy, openai].map((each) => last(each).headers["content-length"])).to.deep.equal(["18", "13"]);
    });

    it("gets 400 in the shape of the client's API if it must be rewritten and is not JSON", async () => {
      const message = "The request body is not a JSON object.";
      const shapes = {
        "/claude/v1/chat/completions": {
          error: { message, type: "invalid_request_error", param: null, code: "invalid_body" },
        },
        "/claude": { type: "error", error: { type: "invalid_request_error", message } },
        "/gemini/v1beta/models/m:batchEmbedContents": { error: { code: 400, message, status: "INVALID_ARGUMENT" } },
      };
      for (const [path, shape] of Object.entries(shapes)) {
        for (const body of ['{"model":', "[]", ""]) {
          const reply = await post(path, body);
          expect([reply.status, reply.headers["content-type"], reply.json()]).to.deep.equal([
            400,
            "application/json",
            shape,
          ]);
        }
      }
      expect([...openai.requests, ...gemini.requests]).to.deep.equal([]);
    });

    for (const [encoding, compress] of Object.entries({
      gzip: gzipSync,
      deflate: deflateSync,
      br: brotliCompressSync,
    })) {
      it(`is decoded from ${encoding} for a member that rewrites it, and not for the next`, async () => {
        expect((await post(`/${encoding}`, compress(BODY), { "content-encoding": encoding })).status).to.equal(200);
        expect([last(busy).problem, last(busy).body.toString()]).to.deep.equal([undefined, '{"model":"pinned"}']);
        expect(last(openai).body).to.deep.equal(compress(BODY));
      });
    }

    it("is refused if it must be rewritten and cannot be decoded", async () => {
      expect((await post("/pinned", BODY, { "content-encoding": "compress" })).status).to.equal(415);
      expect((await post("/pinned", BODY, { "content-encoding": "gzip" })).json().error.message).to.include(
        "not valid gzip",
      );
    });
  });

  it("leaves no token in Envoy's admin pages, a log or the translation", async () => {
    await post("/own-key", "", { authorization: "s3cret-2" });
    const pages = await Promise.all(
      ["/config_dump?include_eds", "/clusters", "/stats"].map((path) => gateway.envoy.admin(path)),
    );
    expect(pages[0]).to.include("backend_default_rotating_0");
    const { processor, diagnostics, statuses } = gateway.translation;
    const everything = JSON.stringify([pages, gateway.envoy.log, log, processor, diagnostics, statuses]);
    expect(everything.includes("s3cret") || everything.includes(btoa("s3cret"))).to.equal(false);
  });
});
