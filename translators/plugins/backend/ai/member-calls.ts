import type { FormatName, ProviderSettings } from "../../../sdk/index.js";
import { callsOfFormat, FORMAT_CALLS, FORMAT_NAMES, formatOfCall } from "../../llm/calls.js";
import { providerOf } from "./providers/registry.js";

type Member = Pick<ProviderSettings, "api" | "authority" | "formats">;

/** Whether a member is another server than its provider's own. */
export function isSelfHosted({ api, authority }: Member): boolean {
  return authority.replace(/:\d+$/, "") !== providerOf(api).host(api);
}

/** Those of a policy's formats that a member can speak. With none, it keeps its provider's. */
export function listedFormats(member: Member): FormatName[] {
  const { calls, selfHostedCalls } = providerOf(member.api);
  const isOpen = selfHostedCalls !== undefined && isSelfHosted(member);
  // A call with the model in its path has no place under another provider's `/v1`.
  const fits = (name: FormatName) => calls.includes(FORMAT_CALLS[name].chat) || (isOpen && !FORMAT_CALLS[name].stream);
  return FORMAT_NAMES.filter((name) => member.formats?.includes(name) && fits(name));
}

/** The calls that a member takes as they are. */
export function memberCalls(member: Member): ReadonlySet<string> {
  const { calls, selfHostedCalls = [] } = providerOf(member.api);
  const all = isSelfHosted(member) ? [...calls, ...selfHostedCalls] : calls;
  const formats = listedFormats(member);
  if (formats.length === 0) return new Set(all);
  return new Set([...all.filter((call) => !formatOfCall(call)), ...formats.flatMap(callsOfFormat)]);
}
