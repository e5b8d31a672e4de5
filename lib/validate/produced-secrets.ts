import { textAt } from "../../schemas/admission/json.js";
import { groupOf, type Resource } from "../../schemas/resource.js";

/** The `namespace/name` of each Secret that a controller will make from one of these objects. */
export function producedSecrets(objects: readonly Resource[]): string[] {
  return objects.flatMap((object) => {
    const name = secretNameOf(object);
    return name ? `${object.metadata.namespace}/${name}` : [];
  });
}

/** Whether this is a Secret that SOPS has encrypted. It is decrypted on its way to the cluster. */
export function isEncryptedSecret(object: unknown): boolean {
  return textAt(object, "kind") === "Secret" && textAt(object, "sops", "mac") !== "";
}

function secretNameOf(object: Resource): string | undefined {
  const is = (kind: string, group: string) => object.kind === kind && groupOf(object.apiVersion) === group;
  if (is("SealedSecret", "bitnami.com")) return object.metadata.name;
  if (is("Certificate", "cert-manager.io")) return textAt(object, "spec", "secretName");
  if (!is("ExternalSecret", "external-secrets.io")) return undefined;
  const isCreated = !["Merge", "None"].includes(textAt(object, "spec", "target", "creationPolicy"));
  return isCreated ? textAt(object, "spec", "target", "name") || object.metadata.name : undefined;
}
