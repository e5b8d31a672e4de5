import type { Problem } from "../diagnostic.js";
import { AdmissionCode } from "./codes.js";
import { fieldOf, textAt } from "./json.js";

const PROVIDERS = "openai|azureopenai|anthropic|gemini|vertexai";

/** Fields of later kgateway versions, which share our apiVersion, and what to write instead. */
const LATER_FIELDS: readonly [field: RegExp, since: string, cure: string][] = [
  [new RegExp(`^spec\\.ai\\.llm\\.(${PROVIDERS})$`), "2.1", "move it to spec.ai.llm.provider.$1"],
  [/^spec\.ai\.llm\.(host|port)$/, "2.1", "move it to spec.ai.llm.hostOverride.$1"],
  [/^spec\.ai\.llm\.path$/, "2.1", "write pathOverride.fullPath in place of path.full"],
  [/^spec\.ai\.llm\.authHeader$/, "2.1", "write authHeaderOverride"],
  [/^spec\.ai\.priorityGroups$/, "2.1", "write multipool.priorities[].pool[] in place of priorityGroups[].providers[]"],
  [/^spec\.ai\.llm(?:\.provider)?\.bedrock$/, "2.1", "Bedrock has no equivalent here"],
  [/^spec\.mcp$/, "2.1", "MCP has no equivalent here, but a Static Backend can reach one server"],
  [/^spec\.gcp$/, "2.3", "a Static Backend on port 443 reaches the host, but sends no Google identity token"],
  [/^spec\.aws\.lambda\.accountId$/, "2.4", "move it to spec.aws.accountId"],
  [/^spec\.aws\.ec2$/, "2.4", "list the instances in a Static Backend"],
  [/^spec\.aws\.auth\.assumeRole$/, "2.4", "use the type Secret, or omit auth to use the gateway's own identity"],
  [/^spec\.priorityGroups$/, "2.4", "only AI Backends fail over here, with spec.ai.multipool"],
];

const TYPES = { ai: "AI", aws: "AWS", static: "Static", dynamicForwardProxy: "DynamicForwardProxy" };

/** Rewords a Backend's problem if it comes from following the manual of a later kgateway. */
export function explainLaterBackend(problem: Problem, spec: unknown): Problem {
  const { code, field } = problem;
  if (code === AdmissionCode.UnknownField) {
    const [pattern, since, cure] = LATER_FIELDS.find(([later]) => later.test(field)) ?? [];
    if (!pattern || !cure) return problem;
    return { ...problem, message: `is a field of kgateway ${since}; ${field.replace(pattern, cure)}` };
  }
  if (code === AdmissionCode.Required && field === "spec.type") {
    const type = Object.entries(TYPES).find(([block]) => fieldOf(spec, block) !== undefined)?.[1];
    if (type) return { ...problem, message: `is required, though kgateway 2.2 infers it; add "type: ${type}"` };
  }
  const isLaterValue =
    (field === "spec.type" && ["MCP", "GCP"].includes(textAt(spec, "type"))) ||
    (field === "spec.aws.auth.type" && textAt(spec, "aws", "auth", "type") === "AssumeRole");
  return isLaterValue ? { ...problem, message: `${problem.message}; this value is from a later kgateway` } : problem;
}

/** For agentgateway's kind, which took over AI from the Backend in kgateway 2.2. */
export const AGENTGATEWAY_BACKEND: Readonly<Problem> = {
  severity: "warning",
  code: AdmissionCode.UnknownKind,
  field: "kind",
  message:
    "is agentgateway's kind, and is skipped; ours is a Backend of gateway.kgateway.dev/v1alpha1, with " +
    "spec.ai.llm.provider for ai.provider, spec.ai.multipool for ai.groups, and authToken for policies.auth",
};
