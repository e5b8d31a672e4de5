import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { expect } from "chai";
import { CLOSED_CALL, knownCall } from "../../../../lib/ext-proc/ai/known-calls.js";
import { selectCall } from "../../../../lib/ext-proc/ai/select-call.js";
import { translate } from "../../../../translators/translate.js";
import { aiBackend, llmPolicy, member } from "../../../support/ai-backends.js";

/** Every path in the source of an SDK's resources, with `id` for each parameter. */
function pathsOf(sdk) {
  const folder = join(dirname(createRequire(import.meta.url).resolve(sdk)), "resources");
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith(".mjs"));
  const calls = /_client\s*\.(?:get|post|put|patch|delete|getAPIList)\((?:path ?)?['`](\/[^'`?]*)/g;
  const found = files.flatMap((file) => [...readFileSync(join(folder, file), "utf8").matchAll(calls)]);
  return [...new Set(found.map(([, path]) => path.replace(/\$\{.*?\}/g, "id")))];
}

describe("the call that a path names", () => {
  for (const [sdk, version, inference] of [
    ["openai", "/v1", 14],
    ["@anthropic-ai/sdk", "", 3],
  ]) {
    it(`is an inference call or a closed one for every path of ${sdk}, so that none is taken for chat`, () => {
      const paths = pathsOf(sdk).map((path) => `${version}${path}`);
      expect(paths.length).to.be.above(30);
      expect(paths.filter((path) => knownCall(path) === undefined)).to.eql([]);
      const open = paths.filter((path) => knownCall(path) !== CLOSED_CALL);
      expect(open.map((path) => `/v1${knownCall(path)}`)).to.eql(open);
      expect(open).to.have.length(inference);
    });
  }

  it("is Converse or a closed one for every path of Bedrock's SDK", () => {
    const source = readFileSync(createRequire(import.meta.url).resolve("@aws-sdk/client-bedrock-runtime"), "utf8");
    const paths = [...source.matchAll(/"(?:GET|POST)", "(\/[^"]+)"/g)].map(([, path]) =>
      path.replace(/\{.*?\}/g, "id"),
    );
    expect(paths.length).to.be.above(10);
    const open = paths.map((path) => knownCall(path)).filter((call) => call !== CLOSED_CALL);
    expect(open).to.have.members(["/converse", "/converse-stream"]);
  });

  it("is chat where a route's own prefix is the name of a resource, unless an SDK sent it", () => {
    expect(knownCall("/agents/support", "curl/8.5.0")).to.equal(undefined);
    expect(knownCall("/team/files", "OpenAI/Python 2.1.0")).to.equal(CLOSED_CALL);
  });
});

describe("the call of a member with a path of its own", () => {
  // biome-ignore format: a table
  const cases = [
    ["openai", "/api/chat/completions", undefined, "/messages", "OpenAIChat"],
    ["openai", "/api/chat/completions", undefined, "/chat/completions", undefined],
    ["openai", "/api/ask", undefined, "/messages", undefined],
    ["openai", "/api/ask", ["OpenAIChat"], "/messages", "OpenAIChat"],
    ["anthropic", "/v1/messages", undefined, "/responses", "AnthropicMessages"],
    ["anthropic", "/v1/messages", undefined, "/chat/completions", undefined],
    ["anthropic", "/v1/messages", ["AnthropicMessages"], "/chat/completions", "AnthropicMessages"],
  ];
  for (const [kind, fullPath, formats, call, server] of cases) {
    const outcome = server ? `converts ${call} to ${server}` : `leaves ${call} as it is`;
    it(`${outcome} for ${kind} at ${fullPath}${formats ? ", under a policy" : ""}`, () => {
      const backend = aiBackend("ai", member({ kind }, {}, { pathOverride: { fullPath } }));
      const [settings] = translate([backend, ...(formats ? [llmPolicy(backend, { formats })] : [])]).processor
        .providers;
      expect(selectCall(settings, { call }).converts?.server).to.equal(server);
    });
  }
});
