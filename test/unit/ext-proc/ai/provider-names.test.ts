import { readdirSync, readFileSync } from "node:fs";
import { expect } from "chai";
import { FORMATS } from "../../../../lib/ext-proc/formats/registry.js";
import { PROVIDERS } from "../../../../translators/plugins/backend/ai/providers/registry.js";

const ROOT = new URL("../../../../", import.meta.url);
const FOLDERS = { providers: "translators/plugins/backend/ai/providers", formats: "lib/ext-proc/formats" };
const FORMAT_NAMES = new RegExp(FORMATS.map(({ name }) => `"${name}"|\\b${name}:`).join("|"), "g");
const NAMES = PROVIDERS.map(({ name }) => name);

/** The files that may name a provider which is not theirs. */
const EXCEPTIONS = {
  // These providers offer another's API, in paths that say so.
  [`${FOLDERS.providers}/azureopenai.ts`]: ["openai"],
  [`${FOLDERS.providers}/gemini.ts`]: ["openai"],
  [`${FOLDERS.providers}/vertexai.ts`]: ["gemini"],
  // Azure's hosts have this name in them.
  [`${FOLDERS.providers}/credential-schemes.ts`]: ["openai"],
  // The type of a member takes this block from another shape of the CRD.
  [`${FOLDERS.providers}/provider.ts`]: ["bedrock"],
  // Clients' SDKs, and the paths, headers and bodies of formats, are known by their makers' names.
  "lib/ext-proc/ai/known-calls.ts": ["openai", "anthropic", "bedrock"],
  "lib/ext-proc/ai/member-request.ts": ["openai", "gemini"],
  "lib/ext-proc/budgets/refusals.ts": ["openai", "anthropic"],
  "lib/ext-proc/model-routing/model-exchange.ts": ["anthropic"],
  "lib/ext-proc/model-routing/named-model.ts": ["gemini", "bedrock"],
  "lib/ext-proc/pool-attempts/pod-request.ts": ["anthropic", "gemini"],
  "translators/emit/model-routing/model-lists.ts": ["openai", "anthropic", "gemini"],
  "translators/plugins/llm/calls.ts": ["openai"],
  "translators/sdk/model-list.ts": ["openai", "anthropic"],
  // Their examples have a Backend of this name.
  "lib/cli/print-diagnostics.ts": ["openai"],
  "lib/cli/serve/command.ts": ["openai"],
};

const sources = ["lib", "translators"]
  .flatMap((top) => readdirSync(new URL(top, ROOT), { recursive: true }).map((path) => `${top}/${path}`))
  .filter((path) => path.endsWith(".ts"));

function mayName(path, name) {
  const own = [`${FOLDERS.providers}/${name}.ts`, `${FOLDERS.providers}/registry.ts`];
  // A format knows the quirks of the providers that speak it.
  return own.includes(path) || path.startsWith(`${FOLDERS.formats}/`) || EXCEPTIONS[path]?.includes(name);
}

describe("a provider's name", () => {
  for (const name of NAMES) {
    it(`${name} occurs only in its own file, the formats and the registry`, () => {
      const naming = sources.filter((path) =>
        readFileSync(new URL(path, ROOT), "utf8").replace(FORMAT_NAMES, "").toLowerCase().includes(name),
      );
      expect(naming).to.include(`${FOLDERS.providers}/${name}.ts`);
      expect(naming.filter((path) => !mayName(path, name))).to.deep.equal([]);
    });
  }
});
