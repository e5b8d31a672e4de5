import { createHash } from "node:crypto";
import {
  groupBy,
  groupOf,
  type ObjectMeta,
  qualifiedName,
  type ResolvedOptions,
  type Resource,
} from "../../sdk/index.js";
import { MODEL_KINDS } from "./pool-kinds.js";

export const PICKER_PORT = 9002;
const ADMIN_PORT = 9090;

const SUFFIX = "-endpoint-picker";
const NODE_USER = 1000;
/** A Service's name has the strictest form of the five kinds. */
const SERVICE_NAME = /^[a-z](?:[a-z\d-]{0,61}[a-z\d])?$/;

/** `<pool>-endpoint-picker`. Where that is no valid name, the pool's is shortened and a hash keeps it distinct. */
export function pickerName(poolName: string): string {
  if (SERVICE_NAME.test(poolName + SUFFIX)) return poolName + SUFFIX;
  const hash = createHash("sha256").update(poolName).digest("hex").slice(0, 10);
  const stem = poolName.replaceAll(".", "-").replace(/^\d/, "pool-$&");
  return `${stem.slice(0, 62 - hash.length - SUFFIX.length)}-${hash}${SUFFIX}`;
}

/** What runs our picker for one pool, in the order in which to create it. It reads only the pool's identity. */
export function pickerObjects(pool: Resource, options: ResolvedOptions): Resource[] {
  const { namespace, uid } = pool.metadata;
  const name = pickerName(pool.metadata.name);
  const selector = { "app.kubernetes.io/name": "endpoint-picker", "app.kubernetes.io/instance": name };
  const owner = { apiVersion: pool.apiVersion, kind: pool.kind, name: pool.metadata.name, uid, controller: true };
  // A pool from a file has no uid, and an owner reference needs one.
  const metadata: ObjectMeta = { name, namespace, labels: selector, ...(uid && { ownerReferences: [owner] }) };
  const object = (apiVersion: string, kind: string, body: object) => ({ apiVersion, kind, metadata, ...body });
  const rbac = "rbac.authorization.k8s.io";
  return [
    object("v1", "ServiceAccount", {}),
    object(`${rbac}/v1`, "Role", { rules: readRules(pool) }),
    object(`${rbac}/v1`, "RoleBinding", {
      roleRef: { apiGroup: rbac, kind: "Role", name },
      subjects: [{ kind: "ServiceAccount", name, namespace }],
    }),
    object("v1", "Service", {
      spec: {
        selector,
        ports: [
          { name: "grpc", port: PICKER_PORT, targetPort: "grpc", protocol: "TCP", appProtocol: "kubernetes.io/h2c" },
          { name: "metrics", port: ADMIN_PORT, targetPort: "metrics", protocol: "TCP" },
        ],
      },
    }),
    object("apps/v1", "Deployment", {
      spec: {
        replicas: options.pickerReplicas,
        selector: { matchLabels: selector },
        template: { metadata: { labels: selector }, spec: podSpec(name, pool, options) },
      },
    }),
  ];
}

/** A picker may read every model kind, whether or not it is installed. */
function readRules({ apiVersion, kind }: Resource): object[] {
  const verbs = ["list", "watch"];
  return [
    { apiGroups: [""], resources: ["pods"], verbs },
    { apiGroups: [groupOf(apiVersion)], resources: [pluralOf(kind)], verbs },
    ...[...groupBy(MODEL_KINDS, ({ group }) => [group])].map(([group, kinds]) => ({
      apiGroups: [group],
      resources: kinds.map(({ kind }) => pluralOf(kind)),
      verbs,
    })),
  ];
}

/** This holds for the kinds of pools and models, though not for every kind. */
function pluralOf(kind: string): string {
  return `${kind.toLowerCase()}s`;
}

function podSpec(serviceAccountName: string, pool: Resource, options: ResolvedOptions): object {
  return {
    serviceAccountName,
    securityContext: { runAsNonRoot: true, runAsUser: NODE_USER, seccompProfile: { type: "RuntimeDefault" } },
    containers: [
      {
        name: "picker",
        image: options.pickerImage,
        args: [
          "picker",
          ...["--pool", qualifiedName(pool.metadata)],
          ...["--kind", `${pool.kind}.${groupOf(pool.apiVersion)}`],
          ...["--address", `[::]:${PICKER_PORT}`],
          ...["--admin-address", `[::]:${ADMIN_PORT}`],
          ...options.pickerArgs,
        ],
        ports: [
          { name: "grpc", containerPort: PICKER_PORT, protocol: "TCP" },
          { name: "metrics", containerPort: ADMIN_PORT, protocol: "TCP" },
        ],
        readinessProbe: { httpGet: { path: "/readyz", port: "metrics" }, periodSeconds: 2, timeoutSeconds: 2 },
        livenessProbe: { httpGet: { path: "/healthz", port: "metrics" }, timeoutSeconds: 5, failureThreshold: 6 },
        resources: options.pickerResources,
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ["ALL"] },
        },
      },
    ],
  };
}
