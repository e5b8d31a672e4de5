/** Bounds on input, each far above real use. docs/validation.md states them. */
export const Limit = {
  /** Of one file, or of stdin. */
  Bytes: 64 * 1024 * 1024,
  /** Of nested mappings and lists, with aliases expanded. */
  Depth: 100,
  /** Of the values that aliases add to one document. */
  AliasedValues: 250_000,
  /** Of the values that aliases add to all the documents of a file. */
  AliasedValuesInFile: 2_000_000,
  /** Of the times that kustomizations include a file or a folder. */
  Inclusions: 1_000_000,
  /** Of the objects that overlays add, by giving those of a base further namespaces or names. */
  Copies: 100_000,
} as const;

export const TOO_LARGE = `is larger than the limit of ${Limit.Bytes / 2 ** 20} MiB; split it into several files`;
export const TOO_DEEP = `is nested deeper than the limit of ${Limit.Depth} levels`;
