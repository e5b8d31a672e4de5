// A gateway controller with a listener of its own. It serves each Backend and pool at the host NAME.NAMESPACE.
import { once } from "node:events";
import { createServer } from "node:http2";
import { join } from "node:path";
import { create } from "@bufbuild/protobuf";
import { anyPack } from "@bufbuild/protobuf/wkt";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import {
  applyBackends,
  type BackendTranslation,
  orderFilters,
  type Resource,
  type TranslateOptions,
  translateBackend,
} from "envoy-backends";
import {
  HttpConnectionManagerSchema,
  ListenerSchema,
  RouteConfigurationSchema,
  RouterSchema,
  RouteSchema,
} from "envoy-backends/envoy";
import { createProcessor, startProcessorServer } from "envoy-backends/ext-proc";
import { type ControllerOptions, startController } from "envoy-backends/kube";
import { createAds } from "envoy-backends/xds";

export interface HostOptions {
  /** A folder that only this process and Envoy can enter. Point Envoy at `ads.sock` in it. */
  folder: string;
  address: string;
  port: number;
  cluster?: Pick<ControllerOptions<never>, "kubeConfig" | "namespaces" | "lease">;
  allowCidrs?: string[];
}

type Served = BackendTranslation & { object: Resource };

export async function startHost({ folder, address, port, cluster, allowCidrs }: HostOptions) {
  const processorAddress = `unix:${join(folder, "processor.sock")}`;
  const processor = createProcessor({ serveTokens: true });
  const server = await startProcessorServer(processor, { address: processorAddress });
  const ads = createAds();
  const adsServer = createServer(connectNodeAdapter({ routes: ads.routes }));
  await once(adsServer.listen(join(folder, "ads.sock")), "listening");
  const options: TranslateOptions = { processorAddress, hostPickers: "all", untrustedBackends: true, allowCidrs };

  const controller = await startController({
    ...cluster,
    translate(objects) {
      const served = objects
        .filter(({ kind }) => kind === "Backend" || kind === "LLMServerPool")
        .map((object): Served => {
          const related = objects.filter(({ metadata }) => metadata.namespace === object.metadata.namespace);
          return { object, ...translateBackend(object, related, options) };
        });
      return {
        served,
        usedSecrets: served.flatMap(({ usedSecrets }) => usedSecrets),
        statuses: served.map(({ object: { apiVersion, kind, metadata }, status }) => {
          return { apiVersion, kind, namespace: metadata.namespace, name: metadata.name, status };
        }),
      };
    },
    publish({ served }) {
      // The processor first: it must know a provider before Envoy can ask about it.
      processor.update({
        providers: served.flatMap(({ processor }) => processor.providers),
        pools: served.flatMap(({ processor }) => processor.pools),
      });
      ads.publish({
        clusters: served.flatMap(({ clusters }) => clusters),
        endpoints: served.flatMap(({ endpoints }) => endpoints),
        listeners: [listener(address, port, served)],
        routes: [routeTable(served)],
      });
    },
  });

  return {
    async close() {
      await controller.close();
      ads.close();
      adsServer.close();
      await server.close();
      processor.close();
    },
  };
}

function listener(address: string, port: number, served: Served[]) {
  const router = anyPack(RouterSchema, create(RouterSchema));
  const manager = create(HttpConnectionManagerSchema, {
    statPrefix: "host",
    useRemoteAddress: true,
    routeSpecifier: {
      case: "rds",
      value: { routeConfigName: "host", configSource: { configSourceSpecifier: { case: "ads", value: {} } } },
    },
    httpFilters: [
      ...orderFilters(served.flatMap(({ filters }) => filters)),
      { name: "envoy.filters.http.router", configType: { case: "typedConfig", value: router } },
    ],
  });
  const configType = { case: "typedConfig", value: anyPack(HttpConnectionManagerSchema, manager) } as const;
  return create(ListenerSchema, {
    name: "host",
    address: {
      address: { case: "socketAddress", value: { address, portSpecifier: { case: "portValue", value: port } } },
    },
    filterChains: [{ filters: [{ name: "envoy.filters.network.http_connection_manager", configType }] }],
  });
}

function routeTable(served: Served[]) {
  const everything = create(RouteSchema, { match: { pathSpecifier: { case: "prefix", value: "/" } } });
  // Envoy refuses a repeated domain, which a Backend and a pool of one name would give.
  const targets = new Map(
    served.map(({ object: { metadata }, target }) => [`${metadata.name}.${metadata.namespace}`, target]),
  );
  return create(RouteConfigurationSchema, {
    name: "host",
    virtualHosts: [...targets].map(([host, target]) => ({
      name: host,
      domains: [host],
      routes: [applyBackends(everything, [{ target }])],
    })),
  });
}
