/** A request to explain. */
export interface ExplainRequest {
  /** Its scheme and port choose the listener, and its hostname is the server name of TLS. */
  url: string;
  /** The default is `POST` with a body, and `GET` without. */
  method?: string;
  /** A list repeats a header. `Host` replaces the URL's, and leaves the server name as it is. */
  headers?: Readonly<Record<string, string | readonly string[]>>;
  /** It is read for the model, and for the call that an AI Backend or a pool would get. */
  body?: string | Uint8Array;
}

/** Where a request would go, as plain JSON. The sentences in it are for people, and may be reworded. */
export interface Explanation extends Partial<OwnAnswer> {
  /** The request as routes see it. The path is normalised, and lacks its query, which may hold a key. */
  request: { method: string; host: string; path: string; model?: string };
  /** The Gateway of `listener`, and absent with it. */
  gateway?: { namespace: string; name: string };
  /** It is absent if no listener takes the URL. `reason` then says why. */
  listener?: { name: string } & Place;
  /** The rule that takes the request, if one does. */
  route?: RuleRef;
  /** Those of the route, the listener and the Gateway. Within a kind, the highest in precedence is first. */
  policies: PolicyInForce[];
  /** What the backends get in place of the request's own. */
  rewrite?: { host?: string; path?: string };
  /**
   * The backends that Envoy chooses among. One that is broken, absent or without weight is only in `shares`. There is
   * also a `status` if the processor answers for each of them.
   */
  backends: { kind: string; namespace: string; name: string; weight: number }[];
  /** What becomes of the request at each backendRef of the rule. */
  shares: Share[];
  /** The backends that get a copy of this percentage of the requests. */
  mirrors: { kind: string; namespace: string; name: string; percent: number }[];
  /** The rules that came nearest to taking the request, the nearest first. */
  otherRoutes: (RuleRef & { reason: string })[];
  /** What the manifests cannot show, and was taken to be so. */
  assumptions: string[];
}

/** An answer that the gateway gives by itself. */
export interface OwnAnswer {
  /** The HTTP status. */
  status: number;
  /** Why, in a sentence for people. */
  reason: string;
  /** Of a redirect. It lacks the request's query, which Envoy appends. */
  location?: string;
  /** Where the config or the processor fixes it. */
  body?: string;
}

/** Both are present for an object that `parseManifests` has read. */
export interface Place {
  file?: string;
  line?: number;
}

/** A rule of an HTTPRoute, and where it is written. */
export interface RuleRef extends Place {
  namespace: string;
  name: string;
  /** The index in `spec.rules`. It is absent where the whole HTTPRoute was refused. */
  rule?: number;
  /** The rule's own `name`, if it has one. */
  ruleName?: string;
}

/** A policy that applies to the request, and where it is written. */
export interface PolicyInForce extends Place {
  kind: string;
  namespace: string;
  name: string;
  /** What it is attached to. */
  level: "rule" | "route" | "listener" | "gateway" | "backend";
  /** The fields of its `spec`, such as `apiKeyAuth`, or `apiKeyAuth.disable`. */
  fields: string[];
  /** Why it cannot be applied. All that it targets then answers 500. */
  error?: string;
}

/** One backendRef of the rule. With a `status`, the gateway answers this share of the requests itself. */
export interface Share extends Delivery {
  kind: string;
  namespace: string;
  name: string;
  port?: number;
  weight: number;
  /** The backend's own policies. */
  policies: PolicyInForce[];
}

/** What the processor makes of a request for one backend. */
export interface Delivery extends Partial<Omit<OwnAnswer, "location">> {
  /** An AI Backend's members, by priority. Those of one priority take turns to be first. */
  attempts?: MemberAttempt[];
  /** The names among which a pool draws the model that its Pod is asked for. */
  targetModels?: { name: string; weight: number }[];
  /** The format of a pool's Pods, if the request is converted to it. */
  convertedTo?: string;
  /** The AI Backend that takes what a pool cannot. */
  fallback?: { namespace: string; name: string } & Pick<Delivery, "attempts">;
}

/** One member of an AI Backend. With a `status`, the processor refuses to send it the request. */
export interface MemberAttempt extends Partial<Pick<OwnAnswer, "status" | "reason">> {
  /** 0 is tried first. */
  priority: number;
  /** What logs and metrics call the member. */
  name?: string;
  /** The name of the member's block in the Backend, in lower case. */
  provider: string;
  /** The Host header that the provider gets. */
  host: string;
  /** The path that the provider gets, without its query. */
  path?: string;
  /** The model that the provider is asked for. */
  model?: string;
  /** The member's format, if the request is converted to it. */
  convertedTo?: string;
  /** Set for a member that is passed over, as it lacks the request's call. */
  skipped?: true;
}
