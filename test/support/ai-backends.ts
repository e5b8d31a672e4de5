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
  return {
    apiVersion: "gateway.kgateway.dev/v1alpha1",
    kind: "Backend",
    metadata: { name, ...(annotations && { annotations }) },
    spec: { type: "AI", ai },
  };
}

export function tokenSecret(name, token) {
  return { apiVersion: "v1", kind: "Secret", metadata: { name }, stringData: { Authorization: token } };
}
