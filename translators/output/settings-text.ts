import { isObject } from "../../schemas/admission/json.js";
import { sortedUnique } from "../sdk/collections.js";
import type { ProcessorSettings } from "../sdk/processor-settings.js";
import { SecretValue } from "../sdk/secret-value.js";

/** Raise it when a processor of an earlier release would misread the text. */
const FORMAT_VERSION = 2;
/** Settings without a cloud credential are written in this version, so that an earlier processor still takes them. */
const FIRST_VERSION = 1;

/** JSON for a processor in another process. It holds the tokens in the clear, so guard it as you would a Secret. */
export function encodeProcessorSettings({
  providers,
  pools,
  budgetPolicies,
  spillingPools,
}: ProcessorSettings): string {
  const version = providers.some(({ token }) => token.source === "gateway" && token.cloud)
    ? FORMAT_VERSION
    : FIRST_VERSION;
  return stringifyWithSecrets({ version, providers, pools, budgetPolicies, spillingPools }, (secret) => ({
    $secret: secret.reveal(),
  }));
}

/**
 * Reads what `encodeProcessorSettings` wrote. The tokens are `SecretValue`s again.
 *
 * @throws RangeError for any other text. The message quotes none of it.
 */
export function decodeProcessorSettings(text: string): ProcessorSettings {
  const revive = (_: string, value: unknown) =>
    isObject(value) && typeof value.$secret === "string" ? new SecretValue(value.$secret) : value;
  let decoded: unknown;
  try {
    decoded = JSON.parse(text, revive);
  } catch {
    throw new RangeError("the processor's settings are not JSON; pass the whole text of encodeProcessorSettings");
  }
  const { version, providers, pools, budgetPolicies, spillingPools }: Record<string, unknown> = isObject(decoded)
    ? decoded
    : {};
  if ((version === FIRST_VERSION || version === FORMAT_VERSION) && hasIds(providers) && hasIds(pools))
    return {
      providers,
      pools,
      ...(Array.isArray(budgetPolicies) && { budgetPolicies }),
      ...(Array.isArray(spillingPools) && { spillingPools }),
    } as ProcessorSettings;
  throw new RangeError(
    typeof version === "number" && version > FORMAT_VERSION
      ? `the processor's settings are of version ${version}, and this release reads ${FORMAT_VERSION}; upgrade the processor first`
      : "these are not a processor's settings; write them with encodeProcessorSettings",
  );
}

function hasIds(list: unknown): list is { id: string }[] {
  return Array.isArray(list) && list.every((entry) => isObject(entry) && typeof entry.id === "string");
}

/** The settings of several translations as one. Of two entries with the same id, the first stays. */
export function mergeProcessorSettings(all: Iterable<Partial<ProcessorSettings> | undefined>): ProcessorSettings {
  const parts = [...all].filter((part) => part !== undefined);
  const byId = ({ id }: { id: string }) => id;
  const names = (list: "budgetPolicies" | "spillingPools") =>
    sortedUnique(
      parts.flatMap((part) => part[list] ?? []),
      String,
    );
  const [budgetPolicies, spillingPools] = [names("budgetPolicies"), names("spillingPools")];
  return {
    providers: sortedUnique(
      parts.flatMap(({ providers }) => providers ?? []),
      byId,
    ),
    pools: sortedUnique(
      parts.flatMap(({ pools }) => pools ?? []),
      byId,
    ),
    ...(budgetPolicies.length > 0 && { budgetPolicies }),
    ...(spillingPools.length > 0 && { spillingPools }),
  };
}

/** `JSON.stringify`, with each secret in the form given. */
export function stringifyWithSecrets(value: unknown, formOf: (secret: SecretValue) => unknown): string {
  // A replacer is given a value after its `toJSON`, which has redacted it.
  return JSON.stringify(value, function (this: Record<string, unknown>, key, inner) {
    const original = this[key];
    return original instanceof SecretValue ? formOf(original) : inner;
  });
}
