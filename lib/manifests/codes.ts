/** The codes of the problems that reading manifests reports. */
export const ManifestCode = {
  /** A document is not YAML or JSON that we can read. */
  InvalidSyntax: "InvalidSyntax",
  /** A document is not a Kubernetes object. */
  NotAnObject: "NotAnObject",
  /** A file or folder cannot be read. */
  UnreadableFile: "UnreadableFile",
  /** The input is too large, too deep, or expands too far through its aliases. */
  LimitExceeded: "LimitExceeded",
  /** A mapping has a key twice, or a merge overrides a key above it. The later value wins. */
  DuplicateKey: "DuplicateKey",
  /** A number is not what it seems: it is octal, or too large to hold exactly. */
  SurprisingNumber: "SurprisingNumber",
  /** kubectl would read the document differently, or not at all. */
  KubectlDiffers: "KubectlDiffers",
  /** The input holds no object of a kind that we know. */
  NotRendered: "NotRendered",
  NothingChecked: "NothingChecked",
} as const;
