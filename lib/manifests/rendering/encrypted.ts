import { textAt } from "../../../schemas/admission/json.js";
import { originOf, setOrigin } from "../../../schemas/origin.js";
import { type ManifestEntry, pathsOfTexts } from "./render.js";

/** Whether this is a Secret that SOPS has encrypted. It is decrypted on its way to the cluster. */
export function isEncryptedSecret(object: unknown): boolean {
  return textAt(object, "kind") === "Secret" && isEncrypted(object);
}

function isEncrypted(object: unknown): boolean {
  return textAt(object, "sops", "mac") !== "";
}

/** SOPS can encrypt values in any other kind too. Such an object loses its `sops` field, and those values are unknown. */
export function asDecrypted(entry: ManifestEntry): ManifestEntry {
  if (!entry.object || !isEncrypted(entry.object) || isEncryptedSecret(entry.object)) return entry;
  const { sops: _, ...object } = entry.object;
  const origin = originOf(entry.object);
  if (origin) setOrigin(object, origin);
  const { unknown = [], varying = [], retyped = [], aliases = [] } = entry.rendering ?? {};
  return {
    ...entry,
    object,
    rendering: { unknown: [...unknown, ...pathsOfTexts(object, /^ENC\[/)], varying, retyped, aliases },
  };
}
