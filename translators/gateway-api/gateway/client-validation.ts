import type { Problem } from "../../../schemas/diagnostic.js";
import { type ConfigMap, type Gateway, Kinds } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import { checkGrant } from "../../resolve/reference-grant.js";
import type { Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { type Objection, objectionOf } from "../../sdk/conditions.js";
import { readCertificates } from "../../sdk/hosts/certificates.js";
import { isKind } from "../../sdk/objects.js";
import { createProblemLog, type Reporter } from "../../sdk/reporter.js";

type Frontend = NonNullable<NonNullable<Gateway["spec"]["tls"]>["frontend"]>;
type Validation = NonNullable<Frontend["default"]["validation"]>;
type CaRef = Validation["caCertificateRefs"][number] & { namespace: string };

/** Each handshake lists the names of all the CAs, in at most 64 KiB. This much PEM is about 200 certificates. */
const MAX_CA_BYTES = 256 * 1024;

/** How a listener checks its clients' certificates. */
export interface ClientValidation {
  mode: Validation["mode"];
  /** PEM text. */
  ca: string;
  field: string;
}

interface ResolvedValidation {
  clientValidation?: ClientValidation;
  problems: Problem[];
  /** Set if no CA is usable. To serve without the check would let in the very clients that it is meant to keep out. */
  refusal?: Objection;
  unresolved?: Objection;
}

/** Every listener of a port reads the same bundles, whenever any Gateway changes, and parsing one is slow. */
const bundles = new WeakMap<ConfigMap, string | undefined>();

/** What `spec.tls.frontend` asks of the HTTPS listeners of a port. An entry of `perPort` replaces the default. */
export function resolveClientValidation({ metadata, spec }: Gateway, port: number, scope: Scope): ResolvedValidation {
  const { default: usual, perPort = [] } = spec.tls?.frontend ?? {};
  const index = perPort.findIndex((entry) => entry.port === port);
  const { validation } = perPort[index]?.tls ?? usual ?? {};
  if (!validation) return { problems: [] };
  const field = `spec.tls.frontend.${index < 0 ? "default" : `perPort[${index}].tls`}.validation`;
  const log = createProblemLog();
  let room = MAX_CA_BYTES;
  const cas = validation.caCertificateRefs.flatMap((ref, at) => {
    const refField = `${field}.caCertificateRefs[${at}]`;
    const to = { ...ref, namespace: ref.namespace ?? metadata.namespace };
    const configMap = findBundle(to, metadata.namespace, refField, scope, log);
    const ca = configMap && readBundle(configMap, room, refField, log);
    room -= ca?.length ?? 0;
    return ca ?? [];
  });
  const { problems } = log;
  const withCode = (wanted: string) => problems.filter(({ code }) => code === wanted);
  return {
    clientValidation: { mode: validation.mode, ca: cas.join(""), field },
    problems,
    refusal: cas.length === 0 ? { reason: "NoValidCACertificate", problems } : undefined,
    unresolved:
      objectionOf("RefNotPermitted", withCode(Code.ReferenceNotPermitted)) ??
      objectionOf("InvalidCACertificateKind", withCode(Code.InvalidReference)) ??
      objectionOf("InvalidCACertificateRef", problems),
  };
}

function findBundle(to: CaRef, namespace: string, field: string, scope: Scope, log: Reporter): ConfigMap | undefined {
  if (!isKind(to, Kinds.ConfigMap)) {
    const message = `a ${to.kind} of the group "${to.group}" cannot hold the CA; name a ConfigMap, with it under "ca.crt"`;
    return log.error(Code.InvalidReference, field, message);
  }
  if (!checkGrant({ from: { ...Kinds.Gateway, namespace }, to, field }, scope, log)) return undefined;
  const fault = scope.has(Kinds.ConfigMap, to.namespace, to.name)
    ? "has errors of its own; mend those first"
    : "does not exist; create it";
  return (
    scope.get(Kinds.ConfigMap, to.namespace, to.name) ??
    log.error(Code.ReferenceNotFound, field, `ConfigMap ${qualifiedName(to)} ${fault}`)
  );
}

function readBundle(configMap: ConfigMap, room: number, field: string, log: Reporter): string | undefined {
  const label = `ConfigMap ${qualifiedName(configMap.metadata)}`;
  const text = configMap.data?.["ca.crt"] ?? "";
  if (text.length > room) {
    const message = `${label} takes the CA certificates past the limit of 256 KiB; keep only those that sign for clients`;
    return log.error(Code.TooLarge, field, message);
  }
  if (!bundles.has(configMap)) bundles.set(configMap, readCertificates(text)?.join(""));
  return (
    bundles.get(configMap) ?? log.error(Code.InvalidValue, field, `${label} needs PEM certificates under "ca.crt"`)
  );
}
