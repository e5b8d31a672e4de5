/** The codes of the problems that translation reports. docs/diagnostics.md explains each. */
export const Code = {
  DuplicateObject: "DuplicateObject",
  MissingField: "MissingField",
  InvalidValue: "InvalidValue",
  IgnoredField: "IgnoredField",
  Unsupported: "Unsupported",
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
} as const;
