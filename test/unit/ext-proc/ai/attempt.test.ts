import { gzipSync } from "node:zlib";
import { expect } from "chai";
import fc from "fast-check";
import { planAttempt } from "../../../../lib/ext-proc/ai/attempt.js";
import { createAuthorizers } from "../../../../lib/ext-proc/ai/authorizer.js";
import { readClientRequest } from "../../../../lib/ext-proc/ai/client-request.js";
import { Rejection } from "../../../../lib/ext-proc/ai/rejection.js";
import { decodeBody } from "../../../../lib/ext-proc/ai/request-body.js";
import { CREDENTIALS_NAMESPACE } from "../../../../translators/plugins/backend/ai/wire.js";
import { translate } from "../../../../translators/translate.js";
import { aiBackend, inline, member, PASSTHROUGH, PROVIDER_KINDS } from "../../../support/ai-backends.js";
import { awsAuth, bedrockSigner, flatBackend } from "../../../support/clouds.js";
import { secret } from "../../../support/objects.js";

const KEY = { accessKeyId: "AKIAEXAMPLE", secretAccessKey: "example" };
const VERTEX = "/v1/projects/project/locations/us-east1";

function settings(kind, fields, overrides) {
  return translate([aiBackend("ai", member({ kind, token: "token" }, fields, overrides))]).processor.providers[0];
}

/** Plans an attempt for a request such as "GET /v1/models". */
async function attempt(provider, line, { headers = {}, body = '{"model":"client"}', credentials = {} } = {}) {
  const [method, path] = line.split(" ");
  const hasBody = method !== "GET";
  const all = { ":method": method, ":path": path, ...(hasBody && { "content-length": `${body.length}` }), ...headers };
  const list = Object.entries(all).map(([key, value]) => ({ key, rawValue: Buffer.from(value) }));
  const message = { headers: { headers: list }, endOfStream: !hasBody };
  const plan = await planAttempt(
    provider,
    readClientRequest(message, { [CREDENTIALS_NAMESPACE]: credentials }),
    createAuthorizers(),
  );
  const mutation = await plan.address(plan.needsBody ? Buffer.from(body) : undefined);
  return { needsBody: plan.needsBody, headers: mutation.setHeaders, body: mutation.body?.toString() };
}

function bedrockSettings(fields) {
  const backend = flatBackend("ai", { bedrock: { auth: awsAuth("aws"), ...fields } });
  const keys = secret("aws", { accessKey: KEY.accessKeyId, secretKey: KEY.secretAccessKey });
  return translate([backend, keys], { kgateway: "2.1" }).processor.providers[0];
}

async function reasonOf(promise) {
  const error = await promise.catch((thrown) => thrown);
  expect(error).to.be.instanceOf(Rejection);
  return error.reason;
}

describe("an attempt at a provider", () => {
  // biome-ignore format: a table
  const calls = [
    ["openai", {}, "POST /", "/v1/chat/completions"],
    ["openai", {}, "POST /agents/support?limit=1", "/v1/chat/completions"],
    ["openai", {}, "POST /a/b/embeddings/", "/v1/embeddings"],
    ["openai", { model: "m" }, "POST /v1/responses/input_tokens", "/v1/responses/input_tokens", "m"],
    ["openai", { model: "m" }, "GET /v1/models", "/v1/models"],
    ["azureopenai", {}, "POST /openai/deployments/other/embeddings?api-version=1", "/openai/deployments/deployment/embeddings?api-version=2024-10-21"],
    ["azureopenai", {}, "POST /v1/responses", "/openai/responses?api-version=2024-10-21", "deployment"],
    ["azureopenai", { apiVersion: "v1" }, "POST /", "/openai/v1/chat/completions", "deployment"],
    ["azureopenai", { apiVersion: "preview" }, "POST /responses", "/openai/v1/responses?api-version=preview", "deployment"],
    ["anthropic", { model: "m" }, "POST /v1/ask?beta=true", "/v1/messages?beta=true", "m"],
    ["gemini", { model: "models/g", apiVersion: "" }, "POST /", "/v1beta/models/g:generateContent"],
    ["gemini", {}, "POST /chat?alt=sse&key=k&$httpMethod=GET", "/v1beta/models/gemini-model:streamGenerateContent?alt=sse"],
    ["gemini", {}, "POST /v1/models/x:streamGenerateContent", "/v1beta/models/gemini-model:streamGenerateContent"],
    ["gemini", { apiVersion: "v1" }, "POST /v1/chat/completions", "/v1beta/openai/chat/completions", "gemini-model"],
    ["gemini", {}, "GET /v1/models?pageToken=t", "/v1beta/models?pageToken=t"],
    ["gemini", {}, "GET /v1beta/openai/models", "/v1beta/openai/models"],
    ["gemini", { model: "" }, "POST /v1/models/x:batchEmbedContents", "/v1beta/models/x:batchEmbedContents"],
    ["gemini", { model: "" }, "POST /chat/completions", "/v1beta/openai/chat/completions"],
    ["vertexai", { model: "google/m@001" }, "POST /x:predict", `${VERTEX}/publishers/google/models/m@001:predict`],
    ["vertexai", { modelPath: "rawPredict" }, "POST /", `${VERTEX}/publishers/google/models/vertex-model:rawPredict`],
    ["vertexai", { modelPath: "streamGenerateContent?alt=sse" }, "POST /m:generateContent?alt=sse", `${VERTEX}/publishers/google/models/vertex-model:streamGenerateContent?alt=sse`],
  ];
  for (const [kind, fields, line, path, model] of calls) {
    it(`sends ${line} to ${kind} at ${path}, ${model ? "with its model in the body" : "without seeing the body"}`, async () => {
      const { headers, body, needsBody } = await attempt(settings(kind, fields), line);
      expect(headers[":path"]).to.equal(path);
      expect([needsBody, body]).to.deep.equal(model ? [true, `{"model":"${model}"}`] : [false, undefined]);
    });
  }

  it("streams from Google on an unlisted path if the client accepts only events", async () => {
    const { headers } = await attempt(settings("gemini"), "POST /", { headers: { accept: "text/event-stream" } });
    expect(headers[":path"]).to.equal("/v1beta/models/gemini-model:streamGenerateContent?alt=sse");
  });

  it("refuses a method that would make a path another call", async () => {
    for (const kind of PROVIDER_KINDS) {
      for (const line of ["GET /v1/chat/completions", "DELETE /chat", "POST /v1/models"]) {
        expect(await reasonOf(attempt(settings(kind), line))).to.equal("method_not_allowed");
      }
    }
  });

  it("lets pathOverride win, but not open another call on its path", async () => {
    const at = (fullPath) => settings("openai", { model: "m" }, { pathOverride: { fullPath } });
    const { headers, body } = await attempt(at("/api/chat?v=1"), "POST /v1/embeddings?limit=1");
    expect([headers[":path"], body]).to.deep.equal(["/api/chat?v=1", '{"model":"m"}']);
    expect((await attempt(at("/health"), "GET /")).headers[":path"]).to.equal("/health");
    expect(await reasonOf(attempt(at("/v1/chat/completions"), "GET /v1/models"))).to.equal("method_not_allowed");
  });

  it("sets the model in the body if pathOverride names Azure's v1 API", async () => {
    const provider = settings("azureopenai", {}, { pathOverride: { fullPath: "/openai/v1/chat/completions" } });
    expect((await attempt(provider, "POST /")).body).to.equal('{"model":"deployment"}');
  });

  it("changes only the models of a batch", async () => {
    const batch = (a, b) =>
      `{"x":[{"model":"x"}], "requests" : [ {"model": ${a} ,"n":1.0}, 7,{${b}"c":{"model":"x"}} ]}`;
    const { body } = await attempt(settings("gemini"), "POST /m:batchEmbedContents", { body: batch('"x"', "") });
    expect(body).to.equal(batch('"models/gemini-model"', '"model":"models/gemini-model",'));
  });

  it("keeps any model name from a client to one path segment", async () => {
    const provider = settings("gemini", { model: "" });
    const unit = fc.constantFrom("a", "/", "..", "?", "#", "%", "%2f", ":", "\\", " ", "\n", "é", ";", "&");
    const property = fc.asyncProperty(fc.string({ unit, minLength: 1 }), async (model) => {
      const inPath = await attempt(provider, `POST /v1/models/${encodeURIComponent(model)}:generateContent`);
      const inBody = await attempt(provider, "POST /", { body: JSON.stringify({ model }) });
      for (const { headers } of [inPath, inBody]) {
        const [, segment] = /^\/v1beta\/models\/([\w.%]+):generateContent$/.exec(headers[":path"]);
        expect(decodeURIComponent(segment)).to.equal(model);
      }
    });
    await fc.assert(property, { seed: 1 });
  });

  it("takes models/NAME for NAME at Google alone, so that no other model has a name that its guard misses", async () => {
    const body = JSON.stringify({ model: "models/m", messages: [{ role: "user", content: "Hi" }], max_tokens: 9 });
    const pathAt = async (provider, path) => (await attempt(provider, `POST ${path}`, { body })).headers[":path"];
    expect(await pathAt(settings("gemini", { model: "" }), "/messages")).to.equal("/v1beta/models/m:generateContent");
    for (const path of ["/messages", "/converse", "/model/models%2Fm/converse"])
      expect(await pathAt(bedrockSettings(), path), path).to.equal("/model/models%2Fm/converse");
  });

  it("refuses a request for which nobody names a usable model", async () => {
    const provider = settings("gemini", { model: "" });
    for (const body of ["{}", '{"model":1}', '{"model":"\\ud800"}', `{"model":"${"m".repeat(257)}"}`]) {
      expect(await reasonOf(attempt(provider, "POST /", { body }))).to.equal("missing_model");
    }
    expect(await reasonOf(attempt(provider, "POST /models/%ff:countTokens"))).to.equal("missing_model");
  });

  it("refuses a batch so long that naming the model in each item would multiply its size", async () => {
    const batch = (count) => ({ body: JSON.stringify({ requests: Array(count).fill({}) }) });
    const send = (count) => attempt(settings("gemini"), "POST /models/m:batchEmbedContents", batch(count));
    expect(JSON.parse((await send(1000)).body).requests[999]).to.deep.equal({ model: "models/gemini-model" });
    expect(await reasonOf(send(1001))).to.equal("invalid_body");
  });

  it("decompresses a small body without waiting for a large one", async () => {
    const provider = settings("openai", { model: "m" });
    const finished = [];
    async function send(size) {
      const body = gzipSync(`{"pad":"${"x".repeat(size)}"}`);
      await attempt(provider, "POST /", { headers: { "content-encoding": "gzip" }, body });
      finished.push(size);
    }
    await Promise.all([send(10_000_000), send(1)]);
    expect(finished).to.deep.equal([1, 10_000_000]);
  });

  it("stops decompressing once the request is abandoned", async () => {
    const abandoned = new AbortController();
    const sizes = [];
    function reserve(bytes) {
      sizes.push(bytes);
      abandoned.abort();
    }
    const body = gzipSync(`{"pad":"${"x".repeat(10_000_000)}"}`);
    await reasonOf(decodeBody(body, "gzip", 20_000_000, { signal: () => abandoned.signal, reserve }));
    expect(sizes).to.have.length(1);
  });

  for (const [authHeaderOverride, expected] of [
    [{ headerName: "X-Key" }, { "x-key": "Bearer token" }],
    [{ prefix: "Token" }, { authorization: "Tokentoken" }],
    [{ prefix: "" }, { authorization: "token" }],
    [{ headerName: "x-key", prefix: "Key " }, { "x-key": "Key token" }],
  ]) {
    it(`obeys authHeaderOverride ${JSON.stringify(authHeaderOverride)}`, async () => {
      const { headers } = await attempt(settings("openai", {}, { authHeaderOverride }), "POST /");
      expect(Object.entries(headers).filter(([, value]) => value.includes("token"))).to.deep.equal(
        Object.entries(expected),
      );
    });
  }

  it("passes through the token in the provider's own header first, and none of another scheme", async () => {
    const send = (credentials) => attempt(settings("anthropic", { authToken: PASSTHROUGH }), "POST /", { credentials });
    expect((await send({ authorization: "Bearer a", "x-api-key": "b" })).headers["x-api-key"]).to.equal("b");
    expect((await send({ authorization: "Basic a", "api-key": "c" })).headers["x-api-key"]).to.equal("c");
    for (const credentials of [{ authorization: "Basic a" }, { authorization: "Bearer" }, { ":path": "/?key=a%0Ab" }]) {
      expect(await reasonOf(send(credentials))).to.equal("missing_api_key");
    }
  });

  it("lets a client choose an account only with its own token, on a listener that lacks our filters", async () => {
    const request = { headers: { "openai-project": "p" }, credentials: { authorization: "k" } };
    const send = async (authToken) => (await attempt(settings("openai", { authToken }), "POST /", request)).headers;
    expect(await send(PASSTHROUGH)).to.have.property("openai-project", "p");
    expect(await send(inline("token"))).not.to.have.property("openai-project");
  });

  it("takes Anthropic's version from the Backend, then the client, then the default", async () => {
    const version = async (apiVersion, headers) =>
      (await attempt(settings("anthropic", { apiVersion }), "POST /", { headers })).headers["anthropic-version"];
    expect(await version("backend", { "anthropic-version": "client" })).to.equal("backend");
    expect(await version(undefined, { "anthropic-version": "client" })).to.equal("client");
    expect(await version()).to.equal("2023-06-01");
  });

  it("names a provider that only another release knows", async () => {
    const error = await attempt({ ...settings("openai"), api: { provider: "later" } }, "POST /").catch(
      (thrown) => thrown,
    );
    expect(error.message).to.include('"later"; upgrade the processor');
  });

  for (const [what, fields, isChanged] of [
    ["the body that it has changed", { guardrail: { identifier: "g", version: "1" } }, true],
    ["a body that would otherwise pass unseen", {}, false],
  ]) {
    it(`signs ${what}, as the provider gets it`, async () => {
      const { headers, body } = await attempt(bedrockSettings(fields), "POST /model/m/converse", { body: "{}" });
      expect(body !== undefined).to.equal(isChanged);
      const received = { method: "POST", url: headers[":path"], headers: { ...headers, host: headers[":authority"] } };
      expect(await bedrockSigner({ ...received, body: body ?? "{}" }, [KEY])).to.equal("AKIAEXAMPLE us-east-1");
    });
  }
});
