import { expect } from "chai";
import { Rejection } from "../../../../lib/ext-proc/ai/rejection.js";
import { FORMATS, formatNamed, formatShownBy } from "../../../../lib/ext-proc/formats/registry.js";
import { PROVIDERS } from "../../../../translators/plugins/backend/ai/providers/registry.js";

describe("the formats", () => {
  it("include the format of every provider", () => {
    expect(FORMATS.map(({ name }) => name)).to.include.members(PROVIDERS.map(({ format }) => format));
  });

  const VERSIONED = { "anthropic-version": "2023-06-01" };
  for (const [pathname, userAgent, original, expected] of [
    ["/v1/chat/completions", "google-genai-sdk/2", VERSIONED, "OpenAIChat"],
    ["/v1/messages", "OpenAI/JS", {}, "AnthropicMessages"],
    ["/v1/models", "OpenAI/JS", VERSIONED, "AnthropicMessages"],
    ["/models/m:countTokens", "OpenAI/JS", {}, "Gemini"],
    ["/v1/models", "google-genai-sdk/2", {}, "Gemini"],
    ["/v1/models", "OpenAI/JS", {}, "OpenAIChat"],
    ["/v1/models", "curl/8", {}, undefined],
  ]) {
    it(`take ${pathname} from ${userAgent} for ${expected ?? "none of them"}`, () => {
      expect(formatShownBy({ pathname, userAgent, original })?.name).to.equal(expected);
    });
  }

  for (const [reason, status, openai, anthropic, gemini] of [
    ["invalid_body", 400, "invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"],
    ["missing_api_key", 401, "invalid_request_error", "authentication_error", "UNAUTHENTICATED"],
    ["request_too_large", 413, "invalid_request_error", "request_too_large", "INVALID_ARGUMENT"],
    ["rate_limited", 429, "rate_limit_error", "rate_limit_error", "RESOURCE_EXHAUSTED"],
    ["no_member_left", 503, "server_error", "api_error", "UNAVAILABLE"],
    ["too_many_uploads", 503, "server_error", "overloaded_error", "UNAVAILABLE"],
  ]) {
    it(`each write ${reason} as their SDKs expect`, () => {
      const message = "Why.";
      const bodyIn = (name) => new Rejection(reason, message).refusal(formatNamed(name)).body;
      expect(bodyIn("OpenAIChat")).to.deep.equal({ error: { message, type: openai, param: null, code: reason } });
      expect(bodyIn("AnthropicMessages")).to.deep.equal({ type: "error", error: { type: anthropic, message } });
      expect(bodyIn("Gemini")).to.deep.equal({ error: { code: status, message, status: gemini } });
    });
  }
});
