import { qualifiedName } from "../../../schemas/resource.js";
import type {
  Explanation,
  MemberAttempt,
  Place,
  PolicyInForce,
  RuleRef,
  Share,
} from "../../../translators/explain/explanation.js";
import { type colorsFor, printable } from "../print-diagnostics.js";

const LABEL_WIDTH = 10;
const MAX_BODY_LENGTH = 300;

/** An explanation for people: a label for each step, in the order in which the request takes them. */
export function explanationText(explanation: Explanation, colors: ReturnType<typeof colorsFor>): string {
  const { request, gateway, listener, route, rewrite, status, reason, location, body, shares } = explanation;
  const totalWeight = shares.reduce((sum, { weight }) => sum + weight, 0);
  const sections: Record<string, (string | undefined)[]> = {
    Request: [`${request.method} ${request.host}${request.path}`],
    Model: [request.model],
    Gateway: [gateway && listener && `${qualifiedName(gateway)}, listener ${listener.name}${at(listener)}`],
    Route: [route && ruleText(route)],
    Policies: explanation.policies.flatMap(policyLines),
    Rewrite: [rewrite?.host && `host ${rewrite.host}`, rewrite?.path && `path ${rewrite.path}`],
    Backends: shares.flatMap((share) => shareLines(share, totalWeight)),
    Mirrors: explanation.mirrors.map((mirror) => `${mirror.kind} ${qualifiedName(mirror)}, ${mirror.percent}%`),
    Answer: [
      reason && `${status ?? "no connection"}: ${reason}`,
      location && `Location: ${location}`,
      body && (body.length > MAX_BODY_LENGTH ? `${body.slice(0, MAX_BODY_LENGTH)}...` : body),
    ],
    "Not taken": explanation.otherRoutes.flatMap((other) => [ruleText(other), `  ${other.reason}`]),
    Assuming: explanation.assumptions,
  };
  return Object.entries(sections)
    .flatMap(([label, lines]) =>
      lines
        .flatMap((line) => line || [])
        .map((line, index) => `${colors.bold((index === 0 ? label : "").padEnd(LABEL_WIDTH))} ${printable(line)}\n`),
    )
    .join("");
}

function ruleText(route: RuleRef): string {
  const rule = route.rule === undefined ? "" : `, rule ${route.ruleName ?? route.rule}`;
  return `${qualifiedName(route)}${rule}${at(route)}`;
}

function policyLines(policy: PolicyInForce): string[] {
  const { kind, level, fields, error } = policy;
  const sets = fields.length > 0 ? `: ${fields.join(", ")}` : "";
  return [
    `${kind} ${qualifiedName(policy)}, on the ${level}${sets}${at(policy)}`,
    ...(error ? [`  fails closed: ${error}`] : []),
  ];
}

function shareLines(share: Share, totalWeight: number): string[] {
  const { kind, port, weight, status, reason, policies, attempts, targetModels, convertedTo, fallback } = share;
  const percent = Number(((100 * weight) / (totalWeight || 1)).toFixed(1));
  const targets = targetModels?.map(({ name, weight }) =>
    targetModels.length > 1 ? `${name} (weight ${weight})` : name,
  );
  const details = [
    ...policies.flatMap(policyLines),
    ...(status && !attempts ? [`answers ${status}: ${reason}`] : []),
    ...(attempts?.map(attemptText) ?? []),
    ...(targets ? [`model ${targets.join(" or ")}`] : []),
    ...(convertedTo ? [`converted to ${convertedTo}`] : []),
    ...(fallback
      ? [`falls back to Backend ${qualifiedName(fallback)}`, ...indented(fallback.attempts?.map(attemptText))]
      : []),
  ];
  return [
    `${kind} ${qualifiedName(share)}${port ? `:${port}` : ""}, weight ${weight} (${percent}%)`,
    ...indented(details),
  ];
}

function attemptText({
  priority,
  provider,
  host,
  path = "",
  model,
  convertedTo,
  skipped,
  status,
  reason,
}: MemberAttempt): string {
  const details = [
    model && `model ${model}`,
    convertedTo && `converted to ${convertedTo}`,
    skipped && "skipped, as it lacks this call",
    status && `refused with ${status}: ${reason}`,
  ];
  return [`priority ${priority}: ${provider} at ${host}${path}`, ...details.filter(Boolean)].join(", ");
}

function indented(lines: string[] = []): string[] {
  return lines.map((line) => `  ${line}`);
}

function at({ file, line }: Place): string {
  return file === undefined ? "" : ` (${file}:${line})`;
}
