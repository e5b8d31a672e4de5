import { translate } from "../../lib/index.js";

/** The conditions as `{ type: reason }`, with a `!` before the reason of a false one. */
export const reasons = ({ conditions }) =>
  Object.fromEntries(conditions.map(({ type, status, reason }) => [type, `${status === "True" ? "" : "!"}${reason}`]));

export function statusOf(objects, kind, name, options) {
  return translate(objects, options).statuses.find((one) => one.kind === kind && one.name === name)?.status;
}
