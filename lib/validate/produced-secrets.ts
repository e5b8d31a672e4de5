import { textAt, valueAt } from "../../schemas/admission/json.js";
import { groupOf, type Resource } from "../../schemas/resource.js";

/** The `namespace/name` of each Secret that a controller will make from one of these objects. */
export function producedSecrets(objects: readonly Resource[]): string[] {
  return objects.flatMap((object) => secretNamesOf(object).map((name) => `${object.metadata.namespace}/${name}`));
}

/** The names of the Secrets that a controller will make from an object, in its namespace. */
export function secretNamesOf(object: Resource): string[] {
  switch (`${object.kind}.${groupOf(object.apiVersion)}`) {
    case "SealedSecret.bitnami.com":
      return [object.metadata.name];
    case "Certificate.cert-manager.io":
      return [textAt(object, "spec", "secretName")];
    case "ExternalSecret.external-secrets.io": {
      const isCreated = !["Merge", "None"].includes(textAt(object, "spec", "target", "creationPolicy"));
      return isCreated ? [textAt(object, "spec", "target", "name") || object.metadata.name] : [];
    }
    case "Gateway.gateway.networking.k8s.io":
      return hasIssuer(object) ? certificatesOf(object) : [];
    default:
      return [];
  }
}

/** cert-manager then issues the certificates that the Gateway's listeners name. */
function hasIssuer({ metadata: { annotations = {} } }: Resource): boolean {
  return "cert-manager.io/issuer" in annotations || "cert-manager.io/cluster-issuer" in annotations;
}

function certificatesOf(gateway: Resource): string[] {
  const { namespace } = gateway.metadata;
  return [valueAt(gateway, "spec", "listeners")]
    .flat()
    .flatMap((listener) => valueAt(listener, "tls", "certificateRefs") ?? [])
    .flatMap((ref) => ((textAt(ref, "namespace") || namespace) === namespace ? textAt(ref, "name") : []));
}
