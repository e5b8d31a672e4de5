import { createHash } from "node:crypto";
import { DEFAULT_OPTIONS, type ResolvedOptions } from "../../../translators/sdk/options.js";
import { createTranslator } from "../../../translators/translate.js";
import type { SchedulerName } from "../../ext-proc/picker/schedulers/by-name.js";
import { startController, watchedKinds } from "../../kube/index.js";
import { currentNamespace, loadKubeConfig } from "../../kube/kube-config.js";
import { UserError } from "../../runtime/errors.js";
import { type ProcessorFlags, processorArgs } from "../processor-flags.js";
import type { KubeFlags } from "./kube-flags.js";
import { servicePerGateway } from "./service-flags.js";
import type { ServeContext, Source } from "./source.js";

/** The processor's flags are passed on to the pickers. */
export interface ClusterFlags extends KubeFlags, ProcessorFlags {
  scheduler?: SchedulerName;
}

export function serveKube(flags: ClusterFlags, context: ServeContext): Promise<Source> {
  const { logger, registry, signal } = context;
  const { namespaces, gatewayService } = flags;
  const shared = context.options(clusterOptions(flags));
  const kubeConfig = loadKubeConfig();
  const lease = flags.lease ?? { namespace: currentNamespace(kubeConfig), name: leaseName(shared, namespaces) };
  const services = servicePerGateway(flags, lease);
  const options = services ? context.options({ ...clusterOptions(flags), servicePerGateway: services }) : shared;
  const translator = createTranslator(options);
  const isUnwatched = (namespace: string) => namespaces?.includes(namespace) === false;
  if (services && isUnwatched(services.namespace)) {
    throw new UserError(
      `the Gateways' Services belong in the Lease's namespace; add ${services.namespace} to --namespaces`,
    );
  }
  if (!services && gatewayService && isUnwatched(gatewayService.namespace)) {
    logger.warn({}, `Gateways get no address in their status; add ${gatewayService.namespace} to --namespaces`);
  }
  return startController({
    ...{ kubeConfig, namespaces, logger, registry, signal },
    kinds: watchedKinds(options),
    controllerName: options.controllerName,
    lease: { ...lease, durationSeconds: flags.leaseDuration },
    translate: (objects) => translator.translate(objects),
    publish: context.publish,
  });
}

function clusterOptions(flags: ClusterFlags): Partial<ResolvedOptions> {
  const { controllerName, awsIdentityNamespaces, gcpIdentityNamespaces, azureIdentityNamespaces } = flags;
  const { pickerImage, pickerReplicas, pickerRequest, pickerLimit, gatewayService } = flags;
  return {
    ...{ controllerName, awsIdentityNamespaces, gcpIdentityNamespaces, azureIdentityNamespaces },
    ...{ pickerImage, pickerReplicas, gatewayService },
    // The cluster has judged its Backends by whichever CRD it has.
    kgateway: "any",
    matchGatewayClass: true,
    untrustedBackends: true,
    pickerResources: {
      // A default request above a limit would be refused. Without a request, Kubernetes takes the limit.
      requests: { ...omit(DEFAULT_OPTIONS.pickerResources.requests, pickerLimit), ...pickerRequest },
      ...(pickerLimit && { limits: pickerLimit }),
    },
    pickerArgs: [
      ...(flags.scheduler ? ["--scheduler", flags.scheduler] : []),
      ...processorArgs(flags),
      ...(flags.pickerArg ?? []),
    ],
  };
}

function omit(amounts: Readonly<Record<string, string>> = {}, taken: object = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(amounts).filter(([resource]) => !(resource in taken)));
}

/** Replicas of one gateway share a Lease. Gateways that serve different things must not, or one would never write. */
function leaseName({ controllerName, gateways }: ResolvedOptions, namespaces: readonly string[] = []): string {
  const scope = JSON.stringify([controllerName, gateways.toSorted(), namespaces.toSorted()]);
  return `envoy-backends-${createHash("sha256").update(scope).digest("hex").slice(0, 10)}`;
}
