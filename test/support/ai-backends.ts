import { backend, backendRef, object, routeTo, secret } from "./objects.js";

/** The fields that each provider needs besides its token. */
const REQUIRED = {
  openai: {},
  anthropic: {},
  azureopenai: { endpoint: "unit.openai.azure.com", deploymentName: "deployment", apiVersion: "2024-10-21" },
  gemini: { model: "gemini-model", apiVersion: "v1beta" },
  vertexai: {
    model: "vertex-model",
    apiVersion: "v1",
    projectId: "project",
    location: "us-east1",
    publisher: "GOOGLE",
  },
};

export const PROVIDER_KINDS = Object.keys(REQUIRED);
export const PASSTHROUGH = { kind: "Passthrough" };

export const inline = (token) => ({ kind: "Inline", inline: token });
export const secretRef = (name) => ({ kind: "SecretRef", secretRef: { name } });

/** A member of an AI Backend. Given a stand-in from `startProvider`, it points there and has the stand-in's token. */
export function member({ kind = "openai", token, host, port }, fields = {}, overrides = {}) {
  return {
    ...(host && { hostOverride: { host, port } }),
    provider: { [kind]: { authToken: inline([token].flat()[0]), ...REQUIRED[kind], ...fields } },
    ...overrides,
  };
}

/** An AI Backend with one member, or with a list of pools. */
export function aiBackend(name, members, annotations) {
  const ai = Array.isArray(members)
    ? { multipool: { priorities: members.map((pool) => ({ pool })) } }
    : { llm: members };
  return backend(name, { type: "AI", ai }, annotations && { annotations });
}

export const tokenSecret = (name, token) => secret(name, { Authorization: token });

/** The objects, and for each Backend among them a route from the path prefix `/NAME`. */
export function withRoutes(objects) {
  return [...objects, ...objects.filter(({ kind }) => kind === "Backend").map((each) => routeTo(each))];
}

/** An LLMPolicy for one object, which it is named after. */
export function llmPolicy(target, spec) {
  const { group, kind, name } = backendRef(target);
  const fields = { spec: { targetRefs: [{ group, kind, name }], ...spec } };
  return object("envoy-backends.dev/v1alpha1", "LLMPolicy", name, fields);
}
