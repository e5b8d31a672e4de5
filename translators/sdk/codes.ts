/**
 * The warnings that `strict` does not fail on. Manifests that pass must go on passing after an upgrade, so a new warning
 * about input that drew none before takes a code from here, and no code ever leaves.
 */
export const AdviceCode = {
  UnreachableRule: "UnreachableRule",
  RouteConflict: "RouteConflict",
  RouteWithoutParent: "RouteWithoutParent",
  ZeroWeights: "ZeroWeights",
  PolicyWithoutTarget: "PolicyWithoutTarget",
  IneffectiveFilter: "IneffectiveFilter",
  UnservedKind: "UnservedKind",
  ExposedModel: "ExposedModel",
  UnsupportedIfOurs: "UnsupportedIfOurs",
} as const;

/** The codes of the problems that translation reports. docs/diagnostics.md explains each. */
export const Code = {
  DuplicateObject: "DuplicateObject",
  MissingField: "MissingField",
  InvalidValue: "InvalidValue",
  IgnoredField: "IgnoredField",
  Unsupported: "Unsupported",
  TooLarge: "TooLarge",
  ReferenceNotFound: "ReferenceNotFound",
  ReferenceNotPermitted: "ReferenceNotPermitted",
  InvalidReference: "InvalidReference",
  SecretNotFound: "SecretNotFound",
  InvalidSecret: "InvalidSecret",
  PlaintextCredential: "PlaintextCredential",
  UnexpandedVariable: "UnexpandedVariable",
  ListenerConflict: "ListenerConflict",
  RouteNotAttached: "RouteNotAttached",
  PolicyNotApplied: "PolicyNotApplied",
  PluginFailure: "PluginFailure",
  /** An older object has declared the same model name for the same pool. */
  ModelNameInUse: "ModelNameInUse",
  ...AdviceCode,
} as const;
