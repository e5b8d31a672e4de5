import type { Backend } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import { Code } from "../../codes.js";
import type { ResolveContext } from "../../plugin.js";
import type { AiSpec } from "./member-spec.js";
import { type BackendTls, type Member, resolveMember } from "./resolve-member.js";

export interface AiModel {
  /** The Backend, as `namespace/name`. */
  backend: string;
  /** The members by priority, highest first. No pool is empty. */
  pools: Member[][];
}

/** Resolves `spec.ai`. It reports the mistakes of every member, and not only of the first that has one. */
export function resolveAi(backend: Backend, tls: BackendTls, context: ResolveContext): AiModel | undefined {
  const { llm, multipool }: AiSpec = backend.spec?.ai ?? {};
  const pools = llm
    ? [[resolveMember(llm, "spec.ai.llm", tls, context)]]
    : multipool?.priorities.map(({ pool = [] }, priority) => {
        const field = `spec.ai.multipool.priorities[${priority}].pool`;
        if (pool.length === 0) {
          context.error(
            Code.MissingField,
            field,
            "this priority has no members; add a provider, or remove the priority",
          );
        }
        return pool.map((member, index) => resolveMember(member, `${field}[${index}]`, tls, context));
      });
  if (!pools) return context.error(Code.MissingField, "spec.ai", "names no provider; set llm or multipool");
  return pools.every(isSound) ? { backend: qualifiedName(backend.metadata), pools } : undefined;
}

function isSound(pool: (Member | undefined)[]): pool is Member[] {
  return pool.length > 0 && pool.every((member) => member !== undefined);
}
