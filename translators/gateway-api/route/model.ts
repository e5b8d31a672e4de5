import type { Problem } from "../../../schemas/diagnostic.js";
import type { HTTPRoute } from "../../../schemas/kinds.js";
import type { BackendId, PolicyId } from "../../resolve/scope.js";
import type { Retry } from "../../sdk/retry.js";

export type RuleSpec = HTTPRoute["spec"]["rules"][number];
export type Match = RuleSpec["matches"][number];
export type FilterSpec = NonNullable<RuleSpec["filters"]>[number];
export type HeaderChanges = NonNullable<FilterSpec["requestHeaderModifier"]>;
export type Redirect = NonNullable<FilterSpec["requestRedirect"]>;
export type PathChange = NonNullable<Redirect["path"]>;

/** What the filters of a rule or of a backendRef ask for. */
export interface Filters {
  request?: HeaderChanges;
  response?: HeaderChanges;
  redirect?: Redirect;
  rewrite?: FilterSpec["urlRewrite"];
  cors?: FilterSpec["cors"];
}

export interface BackendShare {
  /** Absent if the reference reaches nothing, or its filters are at fault. Its share then gets 500. */
  backend?: BackendId;
  weight: number;
  filters: Filters;
}

export interface Mirror {
  backend: BackendId;
  /** How many requests in a million it gets. */
  perMillion: number;
  /** The headers that the rule's own filter writes, and this mirror must not get. */
  withheld: string[];
}

export interface Rule {
  name?: string;
  /** Its sound matches, each with its place in the manifest and the bytes that it takes in Envoy. */
  matches: { index: number; match: Match; size: number }[];
  /** Absent if a filter or a policy cannot be applied. The rule then answers 500, and is never served without it. */
  filters?: Filters;
  /** Those of its `ExtensionRef`s, its own and its route's, in order of precedence. */
  policies: PolicyId[];
  backends: BackendShare[];
  mirrors: Mirror[];
  /** The limits for the whole request and for each attempt at a backend. 0 is none. */
  timeouts: { requestMs?: number; attemptTimeoutMs?: number };
  retry?: Retry;
}

/** A problem that makes `ResolvedRefs` false, for this reason. */
export interface Unresolved {
  reason: string;
  problem: Problem;
}
