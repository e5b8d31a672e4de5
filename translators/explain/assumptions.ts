import { Kinds } from "../../schemas/kinds.js";
import { type GroupKind, qualifiedName } from "../../schemas/resource.js";
import type { GatewayListener } from "../gateway-api/gateway/resolve-listener.js";
import type { BackendId } from "../resolve/scope.js";
import { isKind } from "../sdk/objects.js";
import { faultOf, type Inspection } from "./inspection.js";
import type { Request } from "./request.js";
import type { Passage } from "./run-filters.js";

const USUAL_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"];

interface Journey {
  request: Request;
  listener?: GatewayListener;
  passage: Passage;
  /** The policies and backends that the request meets. */
  used: readonly BackendId[];
}

/** What an explanation takes for granted, since the manifests cannot show it. */
export function assumptionsOf(inspection: Inspection, { request, listener, passage, used }: Journey): string[] {
  const assumptions = stubsOf(inspection, listener, used).map(
    (stub) => `${stub} exists, though it is not in the input`,
  );
  if (listener?.clientValidation?.mode === "AllowValidOnly") assumptions.push("the client has a valid certificate");
  const guardsPassed = passage.stamps.size - (passage.answer?.status === 401 ? 1 : 0);
  if (guardsPassed > 0) assumptions.push("the request's credentials are valid, and no other guard or limit refuses it");
  if (!USUAL_METHODS.includes(request.method))
    assumptions.push(`Envoy knows the method ${request.method}; over HTTP/1.1 it answers 400 to others`);
  return assumptions;
}

function stubsOf(inspection: Inspection, listener: GatewayListener | undefined, used: readonly BackendId[]): string[] {
  const { backends } = inspection.graphs;
  const sound = used.filter((id) => !faultOf(inspection, id));
  const isAbsent = (kind: GroupKind, qualified: string) => {
    const [namespace = "", name = ""] = qualified.split("/");
    // A name that begins with a question mark stands for a selector.
    return !name.startsWith("?") && !backends.store.has(kind, namespace, name);
  };
  const secrets = [
    ...(listener?.certificates ?? []),
    ...sound.flatMap((id) => backends.find(id)?.usedSecrets.value ?? []),
  ];
  const services = sound.filter((id) => isKind(id, Kinds.Service)).map(qualifiedName);
  return [
    ...[...new Set(services)].filter((name) => isAbsent(Kinds.Service, name)).map((name) => `Service ${name}`),
    ...[...new Set(secrets)].filter((name) => isAbsent(Kinds.Secret, name)).map((name) => `Secret ${name}`),
  ];
}
