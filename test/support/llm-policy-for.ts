import { backendRef, object } from "./objects.js";

/** An LLMPolicy for one object, and named after it. */
export function llmPolicyFor(target, spec) {
  const { group, kind, name } = backendRef(target);
  return object("envoy-backends.dev/v1alpha1", "LLMPolicy", name, {
    spec: { targetRefs: [{ group, kind, name }], ...spec },
  });
}
