import type { Field } from "../field.js";

const VARIABLE = /\{\{\s*(\w+)\s*\}\}/g;

/**
 * An Envoy route's name. The groups are its HTTPRoute's namespace and name, and its rule's name if it has one: digits
 * alone are an index, and a `~` begins a count.
 */
const ROUTE_NAME = /^httproute\/([^/]+)\/([^/]+)\/rule\/(?:\d+|([^/~]+)(?:~\d+)?)\//;

export const statPrefix: Field<{ template: string }> = {
  name: "statPrefix",

  resolve: ({ statPrefix: template = "" }) => ({ template }),

  apply: ({ template }) => ({
    edit(route) {
      const [, namespace, name, rule] = ROUTE_NAME.exec(route.name) ?? [];
      const values: Record<string, string | undefined> = {
        route_namespace: namespace,
        route_name: name,
        rule_name: rule,
      };
      const prefix = template.replace(VARIABLE, (_, variable: string) => values[variable] ?? "");
      // A rule without a name would leave an empty level in the names of the statistics.
      route.statPrefix = prefix.split(".").filter(Boolean).join(".");
    },
  }),
};
