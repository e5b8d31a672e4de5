/** A kind of name that Kubernetes defines. */
export interface NameRule {
  test(name: string): boolean;
  /** Completes "must be". */
  description: string;
}

const LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?";
const ENDS = "with a letter or digit at each end";

export const DNS_LABEL = rule(63, LABEL, `lower-case letters, digits and "-", ${ENDS}`);
export const DNS_SUBDOMAIN = rule(253, `${LABEL}(?:\\.${LABEL})*`, `lower-case letters, digits, "-" and ".", ${ENDS}`);
export const SERVICE_NAME = rule(
  63,
  `(?=[a-z])${LABEL}`,
  'lower-case letters, digits and "-", starting with a letter and not ending with "-"',
);
export const KIND_NAME = rule(63, "[A-Za-z](?:[-A-Za-z0-9]*[A-Za-z0-9])?", "ASCII letters and digits, with no spaces");
export const LABEL_VALUE = rule(
  63,
  "(?:(?:[A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?",
  `letters, digits, "-", "_" and ".", ${ENDS}`,
);

export const QUALIFIED_NAME: NameRule = {
  test(key) {
    const slash = key.indexOf("/");
    const name = key.slice(slash + 1);
    return name !== "" && LABEL_VALUE.test(name) && (slash < 0 || DNS_SUBDOMAIN.test(key.slice(0, slash)));
  },
  description: `${LABEL_VALUE.description}, after an optional prefix such as "example.com/"`,
};

export const PATH_SEGMENT: NameRule = {
  test: (name) => name !== "." && name !== ".." && !/[/%]/.test(name),
  description: 'free of "/" and "%", and neither "." nor ".."',
};

function rule(limit: number, source: string, characters: string): NameRule {
  const pattern = new RegExp(`^${source}$`);
  return { test: (name) => name.length <= limit && pattern.test(name), description: `at most ${limit} ${characters}` };
}
