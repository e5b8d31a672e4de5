import { Kinds, type Secret } from "../../schemas/kinds.js";
import { Code } from "../sdk/codes.js";
import { withLabels } from "../sdk/label-selector.js";
import { indexBy } from "../sdk/list-index.js";
import type { Reporter } from "../sdk/reporter.js";
import { SecretValue } from "../sdk/secret-value.js";
import { STUB_SECRET } from "../sdk/stub-secret.js";
import type { Scope } from "./scope.js";

export interface SecretKeyReference {
  namespace: string;
  name: string;
  key: string;
  field: string;
  optional?: boolean;
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function readSecret(reference: SecretKeyReference, scope: Scope, reporter: Reporter): SecretValue | undefined {
  const { namespace, name, key, field, optional } = reference;
  const label = `Secret ${namespace}/${name}`;
  const secret = scope.get(Kinds.Secret, namespace, name);
  if (!secret) {
    if (scope.has(Kinds.Secret, namespace, name)) {
      return reporter.error(Code.InvalidSecret, field, `${label} has errors of its own; mend those first`);
    }
    if (isStubbed(`${namespace}/${name}`, scope)) return optional ? undefined : STUB_SECRET;
    return optional
      ? undefined
      : reporter.error(Code.SecretNotFound, field, `${label} does not exist; create it, with the key "${key}"`);
  }
  if (["stringData", "data"].some((map) => scope.doubts?.isUnknown(secret, [map, key]))) return STUB_SECRET;
  let text: string | undefined;
  try {
    text = decodeKey(secret, key);
  } catch {
    return reporter.error(Code.InvalidSecret, field, `the key "${key}" of ${label} is not UTF-8; store it as text`);
  }
  if (text) return new SecretValue(text);
  if (optional) return undefined;
  const fault = text === undefined ? `has no key "${key}"; add it` : `has an empty "${key}"; fill it in`;
  return reporter.error(Code.InvalidSecret, field, `${label} ${fault}`);
}

type SecretEntries = { secret: string; key: string; value: SecretValue }[];

/** Every key of a Secret, in order. */
export function readWholeSecret(
  { namespace, name, field }: Omit<SecretKeyReference, "key">,
  scope: Scope,
  reporter: Reporter,
): SecretEntries | undefined {
  const secret = scope.get(Kinds.Secret, namespace, name);
  const keys = secret ? Object.keys({ ...secret.data, ...secret.stringData }).sort() : ["stub"];
  if (!secret && !scope.has(Kinds.Secret, namespace, name) && !isStubbed(`${namespace}/${name}`, scope)) {
    return reporter.error(Code.SecretNotFound, field, `Secret ${namespace}/${name} does not exist; create it`);
  }
  return keys.flatMap((key) => {
    const value = readSecret({ namespace, name, key, field, optional: secret !== undefined }, scope, reporter);
    return value ? { secret: name, key, value } : [];
  });
}

/** Every key of the Secrets that have some labels, in order. */
export function readSelectedSecrets(
  { namespace, matchLabels, field }: { namespace: string; matchLabels: Record<string, string>; field: string },
  scope: Scope,
  reporter: Reporter,
): SecretEntries | undefined {
  const names = withLabels(scope.list(Kinds.Secret, namespace), matchLabels).map(({ metadata }) => metadata.name);
  if (names.length > 0)
    return names.flatMap((name) => readWholeSecret({ namespace, name, field }, scope, reporter) ?? []);
  if (scope.options.stubSecrets === true) return [{ secret: "stub", key: "stub", value: STUB_SECRET }];
  return reporter.error(
    Code.SecretNotFound,
    field,
    `no Secret of the namespace "${namespace}" has these labels; label one`,
  );
}

const stubsNamed = indexBy<string>((name) => [name]);

function isStubbed(name: string, { options: { stubSecrets } }: Scope): boolean {
  return typeof stubSecrets === "boolean" ? stubSecrets : stubsNamed(stubSecrets, name).length > 0;
}

/** As on the API server, `stringData` wins over `data`. */
function decodeKey({ data = {}, stringData = {} }: Secret, key: string): string | undefined {
  if (Object.hasOwn(stringData, key)) return stringData[key];
  return Object.hasOwn(data, key) ? utf8.decode(Buffer.from(data[key] ?? "", "base64")) : undefined;
}
