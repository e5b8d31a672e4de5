import { expect } from "chai";
import { readJsonBody } from "../../../../lib/ext-proc/json/json-body.js";
import { consumerOf } from "../../../../lib/ext-proc/usage/consumer.js";
import { estimateInput } from "../../../../lib/ext-proc/usage/estimate.js";
import {
  askForUsage,
  isFree,
  modelOf,
  operationOf,
  outputLimitOf,
} from "../../../../lib/ext-proc/usage/request-reader.js";
import { CONSUMER_NAMESPACE, JWT_NAMESPACE } from "../../../../translators/plugins/llm/wire.js";

const bytesOf = (body) => Buffer.from(JSON.stringify(body));
const jsonOf = (body) => readJsonBody(bytesOf(body));

describe("what the meter reads from a request", () => {
  it("names the operation and the model by the path", () => {
    const calls = {
      "/v1/chat/completions": ["chat", "in-body"],
      "/v1/completions": ["text_completion", "in-body"],
      "/v1/messages/count_tokens": ["count_tokens", "in-body"],
      "/v1/embeddings": ["embeddings", "in-body"],
      "/v1beta/models/flash:streamGenerateContent": ["generate_content", "flash"],
      "/model/amazon.nova:0/converse-stream": ["chat", "amazon.nova:0"],
      "/v1/files": [undefined, "in-body"],
    };
    for (const [path, expected] of Object.entries(calls)) {
      expect([operationOf(path), modelOf(path, jsonOf({ model: "in-body" }))], path).to.eql(expected);
    }
    expect(modelOf("/", jsonOf({ model: "m".repeat(257) }))).to.equal(undefined);
  });

  it("takes only model lists and preflights for free", () => {
    expect([isFree("GET", "/v1/models"), isFree("OPTIONS", "/v1/messages")]).to.eql([true, true]);
    expect([isFree("POST", "/v1/models/m:predict"), isFree("GET", "/v1/models/m", true)]).to.eql([false, false]);
  });

  it("finds the most output that a request allows", () => {
    const limits = [
      [{}, 1024],
      [{ max_tokens: 10, max_completion_tokens: 20, n: 3 }, 60],
      [{ generationConfig: { maxOutputTokens: 5, candidateCount: 2 } }, 10],
      [{ max_tokens: -1, n: 0 }, 1024],
      [{ max_tokens: { toString: 1 } }, 1024],
    ];
    for (const [body, limit] of limits) expect(outputLimitOf(jsonOf(body)), JSON.stringify(body)).to.equal(limit);
  });

  it("asks for the usage of a stream, and tells whether the client had", () => {
    const asked = (body) => {
      const result = askForUsage(jsonOf(body));
      return result && [JSON.parse(Buffer.from(result.body).toString()).stream_options, result.clientAsked];
    };
    const usage = { include_usage: true };
    expect(asked({ stream: false })).to.equal(undefined);
    expect(asked({ stream: true, stream_options: usage })).to.eql([usage, true]);
    expect(asked({ stream: "true", stream_options: null })).to.eql([usage, false]);
    expect(asked({ stream: 1, stream_options: { include_usage: false, x: 1 } })).to.eql([{ ...usage, x: 1 }, false]);
  });

  it("estimates a token for four bytes, and 1,000 for an attachment of any size", () => {
    expect(estimateInput(Buffer.alloc(4001, "x"))).to.equal(1001);
    for (const size of [300, 3_000_000]) {
      const data = "A".repeat(size);
      const body = bytesOf([{ url: `data:image/png;base64,${data}` }, { data }]);
      expect(estimateInput(body)).to.be.within(2000, 2010);
    }
  });
});

describe("a request's consumer", () => {
  const token = (jwt, payload) => ({ [CONSUMER_NAMESPACE]: jwt ? { jwt } : {}, [JWT_NAMESPACE]: { payload } });

  it("is the key's name, or else the token's subject", () => {
    const both = { ...token("ml/sso", { sub: "ada" }), [CONSUMER_NAMESPACE]: { name: "red", jwt: "ml/sso" } };
    expect([both, token("ml/sso", { sub: "ada" })].map((each) => consumerOf(each).name)).to.eql(["red", "ada"]);
  });

  it("is nobody for a token that jwtAuth has not checked, or that has no subject", () => {
    const cases = [undefined, token(undefined, { sub: "ada" }), token("ml/sso", {}), token("ml/sso", { sub: 7 })];
    for (const metadata of cases) expect(consumerOf(metadata)).to.equal(undefined);
  });

  it("differs from a namesake whom another namespace vouches for", () => {
    const [ours, theirs] = ["ml/sso", "other/sso"].map((jwt) => consumerOf(token(jwt, { sub: "ada", iss: "corp" })));
    expect(ours.id).not.to.equal(theirs.id);
  });
});
