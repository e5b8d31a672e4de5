import { isError, type Problem } from "../schemas/diagnostic.js";
import type { Resource } from "../schemas/resource.js";
import { Code } from "./codes.js";
import type { ResolveContext, Resolver } from "./plugin.js";
import { readSecret } from "./read-secret.js";
import { createProblemLog } from "./reporter.js";
import type { Scope } from "./scope.js";

export interface Resolution {
  /** Absent if there is an error. */
  model?: unknown;
  problems: Problem[];
  usedSecrets: string[];
}

/** Runs a plugin's `resolve` with a context that reaches only the object's own namespace. */
export function resolveObject(resolver: Resolver, object: Resource, scope: Scope, port?: number): Resolution {
  const { namespace } = object.metadata;
  const log = createProblemLog();
  const usedSecrets: string[] = [];
  const context: ResolveContext = {
    options: scope.options,
    port,
    get: (kind, name) => scope.get(kind, namespace, name),
    list: (kind) => scope.list(kind, namespace),
    refused: (kind) => scope.refused(kind, namespace),
    secret({ name, key, field, optional }) {
      usedSecrets.push(`${namespace}/${name}`);
      return readSecret({ namespace, name, key, field, optional }, scope, log);
    },
    error: log.error,
    warn: log.warn,
  };
  try {
    const model = resolver.resolve(object, context);
    return { model: log.problems.some(isError) ? undefined : model, problems: log.problems, usedSecrets };
  } catch (error) {
    return { problems: [...log.problems, pluginFailure(resolver, error)], usedSecrets };
  }
}

/** A plugin that throws costs only the object that it was working on. */
export function pluginFailure({ kind }: Resolver, error: unknown): Problem {
  const message = `the ${kind} plugin has a bug, and threw ${error instanceof Error ? error : "something"}`;
  return { severity: "error", code: Code.PluginFailure, field: "", message };
}
