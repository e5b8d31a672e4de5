/** The codes of the problems that admission reports. Those that start with `FieldValue` are the API server's reasons. */
export const AdmissionCode = {
  /** A required field is absent. */
  Required: "FieldValueRequired",
  /** A value breaks a bound, a pattern or a CEL rule. */
  Invalid: "FieldValueInvalid",
  /** A value has the wrong type or format. */
  TypeInvalid: "FieldValueTypeInvalid",
  /** A value is not one of those allowed. */
  NotSupported: "FieldValueNotSupported",
  /** A string is too long. */
  TooLong: "FieldValueTooLong",
  /** A list or a map has too many entries. */
  TooMany: "FieldValueTooMany",
  /** A list holds the same entry, or the same key, twice. */
  Duplicate: "FieldValueDuplicate",
  /** A CEL rule with this reason failed. */
  Forbidden: "FieldValueForbidden",
  /** The schema has no such field. */
  UnknownField: "UnknownField",
  /** The kind, group or version is a near miss of one that we know. */
  UnknownKind: "UnknownKind",
  /** A CEL rule needs something that we lack, so it was not checked. */
  RuleNotEvaluated: "RuleNotEvaluated",
  /** A CustomResourceDefinition cannot be used. */
  InvalidDefinition: "InvalidDefinition",
} as const;
