import type { KgatewayRelease } from "../../schemas/kgateway-release.js";

/** Gives each Gateway ports of its own on the shared Envoy, and a Service that points at them. */
export interface ServicePerGateway {
  /** The namespace of Envoy's Pods. The Services and the port table are kept there, so only the operator may write it. */
  namespace: string;
  /** The labels of Envoy's Pods. */
  selector: Readonly<Record<string, string>>;
  /** The ConfigMap that says which Gateway has which port. The default is `envoy-backends-ports`. */
  portTable?: string;
  /** The ports that Envoy binds for Gateways, 5,000 at most. The default is 20000 to 24999. */
  portRange?: { first: number; last: number };
  /** How many of them one namespace may have, with those that are resting. The default is 500. */
  portsPerNamespace?: number;
  /** How long a freed port rests before another Gateway may have it. The default is 3,600. */
  restSeconds?: number;
  /** The Services' type. The default is `LoadBalancer`. */
  type?: "LoadBalancer" | "ClusterIP";
  /** Annotations for every Service, which no Gateway can change. */
  annotations?: Readonly<Record<string, string>>;
  /** The ranges in which a Gateway may choose its address. By default there is none. */
  addressCidrs?: readonly string[];
  /** The keys of `infrastructure.labels` that reach the Service. One that ends in `*` is a prefix. By default none. */
  allowedLabels?: readonly string[];
  /** The same for `infrastructure.annotations`. */
  allowedAnnotations?: readonly string[];
}

/** The choices that shape a translation. Each has a fixed default, so the output is the same on every machine. */
export interface ResolvedOptions {
  /** The namespace of objects that name none. The default is `default`. */
  namespace: string;
  /**
   * The kgateway release whose Backend CRD applies, unless `crds` or the input has one. By default it is the CRD of
   * June 2025.
   */
  kgateway: KgatewayRelease | undefined;
  /** Leaves kgateway's policies to the host. Each that targets our objects then only draws a warning. Off by default. */
  ignorePolicies: boolean;
  /** Serve only these Gateways, each as `namespace/name`. By default, or if empty, all. */
  gateways: readonly string[];
  /** Our name in statuses and GatewayClasses. The default is `envoy-backends.dev/controller`. */
  controllerName: string;
  /** Serve only the Gateways whose GatewayClass names `controllerName`. By default the class does not matter. */
  matchGatewayClass: boolean;
  /** The IP address that listeners bind. The default is `0.0.0.0`. */
  listenAddress: string;
  /** Binds a Gateway's port at another, such as `{ 80: 8080 }`. */
  ports: Readonly<Record<number, number>>;
  /** The Service in front of Envoy, whose addresses go in the status of every Gateway. By default there is none. */
  gatewayService?: { namespace: string; name: string };
  /** Gives each Gateway its own Service, in place of `gatewayService` and `ports`. It needs `startController`. */
  servicePerGateway?: ServicePerGateway;
  /** Makes listeners write one line of JSON for each request to Envoy's stdout. Off by default. */
  accessLog: boolean;
  /** Leaves `a//b` in a path as it is. By default slashes are merged, so that `//admin` meets the routes of `/admin`. */
  keepSlashes: boolean;
  /** Where Envoy finds the ext_proc service: `unix:PATH` or `HOST:PORT`. The default is `unix:/run/envoy-backends/processor.sock`. */
  processorAddress: string;
  /** The CA bundle, as a path on Envoy's machine. The default is `/etc/ssl/certs/ca-certificates.crt`. */
  caFile: string;
  /** Which addresses a name resolves to. The default is `V4_PREFERRED`. */
  dnsLookupFamily: "V4_PREFERRED" | "V4_ONLY" | "V6_ONLY" | "AUTO" | "ALL";
  /** Loopback, link-local or unspecified ranges that Backends may reach all the same. */
  allowCidrs: readonly string[];
  /**
   * Set this where a Backend's author is not the operator. Every Backend then refuses the addresses that the forward
   * proxy does, and the gateway's own cloud identities serve only the namespaces listed for them. Off by default.
   */
  untrustedBackends: boolean;
  /** Under `untrustedBackends`, the namespaces that may use the gateway's own AWS identity. */
  awsIdentityNamespaces: readonly string[];
  /** Under `untrustedBackends`, the namespaces that may use the gateway's own Google identity. */
  gcpIdentityNamespaces: readonly string[];
  /** Under `untrustedBackends`, the namespaces that may use the gateway's own Azure identity. */
  azureIdentityNamespaces?: readonly string[];
  /** Where Envoy gets the tokens for `gcp` Backends. The default is `metadata.google.internal`, port 80. */
  gcpMetadataServer: { host: string; port: number };
  /** The largest request body for an AI Backend or a pool. The default is 32 MiB. */
  maxBodyBytes: number;
  /** The most requests that one Envoy has open to one backend. Further ones get 503. The default is 100,000. */
  maxBackendRequests: number;
  /** The most attempts that a multipool makes in one priority before it moves to the next. The default is 3. */
  maxAttemptsPerPriority: number;
  /** Sends the requests and replies of AI Backends and pools through the processor, which counts their tokens. Off by default. */
  countTokens: boolean;
  /** Has the processor log one line for each LLM request. It counts their tokens too. Off by default. */
  requestLog?: boolean;
  /**
   * The OpenTelemetry collector to which Envoy sends traces, such as `collector:4317` (gRPC) or `http://collector:4318`.
   * The tokens of LLM requests are then counted too. By default nothing is traced.
   */
  otlpEndpoint?: string;
  /** The share of requests to trace, from 0 to 1, of those whose `traceparent` has not decided it. The default is 1. */
  traceSampleRatio?: number;
  /** The `service.name` of the spans. The default is `envoy-backends`. */
  traceServiceName?: string;
  /** Treats absent Secrets as present: all of them, or those listed as `namespace/name`. For tests. */
  stubSecrets: boolean | readonly string[];
  /**
   * Treats each absent Service as present, with whichever port is asked of it and no endpoints. For tests: a request to
   * a stub gets 503. Off by default.
   */
  stubServices?: boolean;

  /**
   * Which pools use the picker in the host's own processor, at `processorAddress`.
   * - `none` (the default): a pool that names no picker gets a Deployment of ours.
   * - `unnamed`: pools that name no picker.
   * - `unserved`: those, and pools whose picker Service has no EndpointSlice.
   * - `all`: every pool, whatever it names.
   */
  hostPickers: "none" | "unnamed" | "unserved" | "all";
  /** Gives every pool an `override_host` cluster, which retries on another Pod. By default only those that name a picker. */
  overrideHost: boolean;
  /** What our picker does with a model that nothing declares. The default, `auto`, passes it on in v1 pools alone. */
  undeclaredModels: "auto" | "pass" | "refuse";
  /** The request header in which our picker names its pick. The default is `x-gateway-destination-endpoint`. */
  destinationHeader: string;
  /** The image of the pickers' Deployments, whose entry point is our command. The default is `envoy-backends:local`. */
  pickerImage: string;
  /** How many Pods each picker has. The default is 1, since each replica counts load and prefixes by itself. */
  pickerReplicas: number;
  /** The `resources` of a picker's container. The default requests 250m of CPU and 256Mi of memory. */
  pickerResources: { requests?: Readonly<Record<string, string>>; limits?: Readonly<Record<string, string>> };
  /** Further arguments for each picker, such as `["--scheduler", "filter-tree"]`. */
  pickerArgs: readonly string[];
}

/** The value of each option that is not given. */
export const DEFAULT_OPTIONS: ResolvedOptions = {
  namespace: "default",
  kgateway: undefined,
  ignorePolicies: false,
  gateways: [],
  controllerName: "envoy-backends.dev/controller",
  matchGatewayClass: false,
  listenAddress: "0.0.0.0",
  ports: {},
  gatewayService: undefined,
  servicePerGateway: undefined,
  accessLog: false,
  keepSlashes: false,
  processorAddress: "unix:/run/envoy-backends/processor.sock",
  caFile: "/etc/ssl/certs/ca-certificates.crt",
  dnsLookupFamily: "V4_PREFERRED",
  allowCidrs: [],
  untrustedBackends: false,
  awsIdentityNamespaces: [],
  gcpIdentityNamespaces: [],
  azureIdentityNamespaces: [],
  gcpMetadataServer: { host: "metadata.google.internal", port: 80 },
  maxBodyBytes: 32 * 1024 * 1024,
  maxBackendRequests: 100_000,
  maxAttemptsPerPriority: 3,
  countTokens: false,
  requestLog: false,
  otlpEndpoint: undefined,
  traceSampleRatio: 1,
  traceServiceName: "envoy-backends",
  stubSecrets: false,
  stubServices: false,

  hostPickers: "none",
  overrideHost: false,
  undeclaredModels: "auto",
  destinationHeader: "x-gateway-destination-endpoint",
  pickerImage: "envoy-backends:local",
  pickerReplicas: 1,
  pickerResources: { requests: { cpu: "250m", memory: "256Mi" } },
  pickerArgs: [],
};
