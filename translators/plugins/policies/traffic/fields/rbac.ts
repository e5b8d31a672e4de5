import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Expr, ExprSchema } from "../../../../../schemas/generated/proto/google/api/expr/v1alpha1/syntax_pb.js";
import { Code, celOperands, parseCelCondition, type ResolveContext } from "../../../../sdk/index.js";
import { CONSUMER_NAMESPACE } from "../../../llm/wire.js";
import type { Field } from "../field.js";

const FILTER = "envoy-backends.policy.rbac";
const FIELD = "spec.rbac.policy.matchExpressions";
const MAX_TOTAL_LENGTH = 64 * 1024;

/** The attributes that reach beyond the request, and the parts of those that an untrusted author may read. */
const WIDE_ATTRIBUTES = ["metadata", "filter_state", "upstream_filter_state", "xds"];
const OPEN_PATHS = new Set([
  ...["envoy.filters.http.jwt_authn", "envoy.filters.http.ext_authz", CONSUMER_NAMESPACE].map(
    (namespace) => `metadata/filter_metadata/${namespace}`,
  ),
  ...["route_name", "cluster_name", "virtual_host_name"].map((name) => `xds/${name}`),
]);

type ExprInit = MessageInitShape<typeof ExprSchema>;

export const rbac: Field<{ denies: boolean; conditions: Expr[] }> = {
  name: "rbac",

  resolve({ rbac: spec }, context) {
    const texts = spec?.policy.matchExpressions ?? [];
    if (texts.reduce((sum, text) => sum + text.length, 0) > MAX_TOTAL_LENGTH)
      return context.error(Code.TooLarge, FIELD, "these expressions are over 64 KiB together; use extAuth");
    const denies = spec?.action === "Deny";
    const conditions = texts.flatMap(
      (text, index) => resolveCondition(text, denies, `${FIELD}[${index}]`, context) ?? [],
    );
    return { denies, conditions };
  },

  filters: (envoy) => [{ stage: "AuthZ", filter: envoy.httpFilter(FILTER, envoy.rbac.RBACSchema) }],

  // Envoy takes a condition that fails for one that does not match, so its DENY would let such a request pass. Hence a
  // Deny allows the requests for which every expression is false.
  apply({ denies, conditions }, envoy) {
    const allowed = envoy.create(envoy.rbacConfig.PolicySchema, {
      permissions: [{ rule: { case: "any", value: true } }],
      principals: [{ identifier: { case: "any", value: true } }],
      condition: denies ? call("!_", anyOf(conditions)) : anyOf(conditions),
    });
    const rules = { action: envoy.rbacConfig.RBAC_Action.ALLOW, policies: { allowed } };
    return { filterConfig: { [FILTER]: envoy.pack(envoy.rbac.RBACPerRouteSchema, { rbac: { rules } }) } };
  },
};

function resolveCondition(text: string, denies: boolean, field: string, context: ResolveContext): Expr | undefined {
  const condition = parseCelCondition(text, field, context);
  if (condition && context.options.untrustedBackends && reachesFurther(condition)) {
    const open = [...OPEN_PATHS].join(", ");
    return context.error(Code.Unsupported, field, `this reads the gateway's own state; of that, read only ${open}`);
  }
  if (denies && /request\.headers\s*\[/.test(text) && !/\bin\s+request\.headers/.test(text)) {
    const message =
      "a request without this header is denied too; to let it pass, start with 'NAME' in request.headers &&";
    context.warn(Code.InvalidValue, field, message);
  }
  return condition;
}

function reachesFurther(expr: Expr): boolean {
  const path = pathOf(expr) ?? "";
  return WIDE_ATTRIBUTES.includes(path) || (!OPEN_PATHS.has(path) && celOperands(expr).some(reachesFurther));
}

/** `a/b/c` for `a.b['c']`, and `undefined` for whatever is not an attribute with constant keys. */
function pathOf(expr: Expr): string | undefined {
  const { case: kind, value } = expr.exprKind;
  if (kind === "identExpr") return value.name;
  const [operand, index] = celOperands(expr);
  const isIndexed = kind === "callExpr" && value.function === "_[_]";
  const constant = isIndexed && index?.exprKind.case === "constExpr" ? index.exprKind.value.constantKind : undefined;
  const key = kind === "selectExpr" ? value.field : constant?.value;
  const parent = operand && typeof key === "string" && !key.includes("/") ? pathOf(operand) : undefined;
  return parent && `${parent}/${key}`;
}

/** The tree is balanced, as protobuf reads only so many nested messages. */
function anyOf(conditions: readonly Expr[]): ExprInit {
  if (conditions.length <= 1) return conditions[0] ?? {};
  const half = conditions.length >> 1;
  return call("_||_", anyOf(conditions.slice(0, half)), anyOf(conditions.slice(half)));
}

function call(name: string, ...args: ExprInit[]): ExprInit {
  return { exprKind: { case: "callExpr", value: { function: name, args } } };
}
