import fc from "fast-check";

const STRINGS = [
  ...[
    "",
    "a",
    "A",
    "ab",
    "a.b",
    "a-b",
    "a b",
    "a/b",
    "é",
    "😀😀😀",
    "7",
    "/",
    "/a/../b",
    "/a//b",
    "*.a.b",
    "1s",
    "2h30m",
  ],
  ...["0s", "HTTP", "HTTPS", "TCP", "Service", "123456789012", "10.0.0.1", "::1", "https://a.b/c", "$LATEST", "a.b/c"],
  ...["1999-01-01T00:00:00Z", "2025-01-31T12:00:00+01:00", "System", "IPAddress", "Hostname"],
];
/** For the strings whose rules or patterns few of those above would pass. */
const STRINGS_FOR = [
  [/h\|m\|s\|ms.*\$'\)/, ["0s", "1ms", "49ms", "50ms", "999ms", "1s", "1h", "1h1ms", "1.5s", "soon"]],
  [/double\(/, ["1", "0", "0.0", ".5", "2.", "-1", "1e3"]],
  [/http\(s\)|https\?:\/\/\(/, ["*", "https://a.b", "http://*.a:80"]],
  [/arn:aws/, ["arn:aws:iam::123456789012:role/a"]],
];
const QUANTITIES = [
  0,
  1,
  65534,
  65535,
  2 ** 31 - 1,
  2 ** 31,
  2 ** 32 - 1,
  2 ** 32,
  "0",
  "65534",
  "64Ki",
  "2Gi",
  "4Gi",
  "1m",
];
const TARGETS = [
  ...["Gateway", "HTTPRoute", "GRPCRoute", "XListenerSet", "Service", "Backend"].map((kind) => ({ group: "", kind })),
  { group: "gateway.kgateway.dev", kind: "Backend" },
  { group: "networking.istio.io", kind: "Hostname" },
];
const KEYS = ["a", "b.c/d", "constructor", "__proto__", "a b"];
const JUNK = [
  null,
  null,
  true,
  0,
  -1,
  1.5,
  65536,
  2 ** 31,
  1e20,
  "",
  "a b",
  [],
  [null],
  ["a"],
  {},
  { a: "b" },
  [{ a: "b" }],
];

/** Values that mostly fit a schema. About one node in `oneIn` is spoilt, so that many objects have a single fault. */
export function valuesFor(schema, oneIn = 25) {
  const good = fitting(schema, oneIn);
  return fc.oneof({ weight: oneIn, arbitrary: good }, { weight: 1, arbitrary: spoilt(schema, good) });
}

/**
 * Specs for a kind with many fields, most of which exclude one another, so that `valuesFor` would seldom get past the
 * first rules. Each has one field with its type and target, and a few have whatever `valuesFor` gives.
 */
export function specsFor(schema, { seed, perField }) {
  const { type, targetRefs, ...fields } = schema.properties;
  const sample = (arbitrary) => fc.sample(arbitrary, { seed, numRuns: perField, unbiased: true });
  const focused = Object.keys(fields).flatMap((name) => {
    const required = [...new Set([name, ...(schema.required ?? []).filter((one) => one !== "type")])];
    const properties = {
      ...(targetRefs && { targetRefs }),
      ...Object.fromEntries(required.map((one) => [one, fields[one]])),
    };
    const specs = sample(fitting({ type: "object", required, properties }, 60));
    return specs.map((spec, index) => (index % 4 === 3 ? spec : matchingType(spec, schema.properties)));
  });
  return [...focused, ...sample(valuesFor(schema)), ...sample(valuesFor(schema, 200)), ...sample(valuesFor(schema, 3))];
}

function fitting(schema, oneIn) {
  if (schema.enum) return fc.constantFrom(...schema.enum);
  if (schema["x-kubernetes-embedded-resource"]) return embedded();
  if (schema["x-kubernetes-int-or-string"]) return fc.constantFrom(...(schema.pattern ? QUANTITIES : [1, 2, "a", "b"]));
  const { minimum = 0, maximum = 7, minItems = 0, maxItems = 3 } = schema;
  switch (schema.type) {
    case "object":
      return schema.required?.join().match(/^group,kind,(?:name|matchLabels)$/)
        ? targets(schema, oneIn)
        : objects(schema, oneIn);
    case "array":
      return fc.array(valuesFor(schema.items, oneIn), { minLength: minItems, maxLength: Math.min(maxItems, 3) });
    case "string":
      return fc.constantFrom(...stringsFor(schema));
    case "integer":
      return fc.constantFrom(minimum, minimum + 1, minimum + 4, maximum);
    case "number":
      return fc.constantFrom(1, 1.5, 0.25);
    case "boolean":
      return fc.boolean();
    default:
      return fc.constantFrom(...JUNK);
  }
}

function targets(schema, oneIn) {
  return fc.tuple(objects(schema, oneIn), fc.constantFrom(...TARGETS)).map(([one, target]) => ({ ...one, ...target }));
}

function stringsFor(schema) {
  const text = JSON.stringify([schema.pattern, schema["x-kubernetes-validations"]]);
  return STRINGS_FOR.find(([sign]) => sign.test(text))?.[1] ?? STRINGS.filter((one) => fits(one, schema));
}

function fits(text, { minLength = 0, maxLength = 99, pattern, format }) {
  if (format === "duration") return /^\d+[hs]/.test(text);
  if (format === "date-time") return /^\d+-/.test(text);
  return (
    text.length >= minLength &&
    text.length <= maxLength &&
    (!pattern || pattern.includes("[:") || new RegExp(pattern).test(text))
  );
}

function objects(schema, oneIn) {
  const { properties, additionalProperties, required = [], maxProperties } = schema;
  if (!properties) {
    if (!additionalProperties && !schema["x-kubernetes-preserve-unknown-fields"]) return fc.constant({});
    const values = additionalProperties ? valuesFor(additionalProperties, oneIn) : fc.constantFrom(...JUNK);
    return fc.array(fc.tuple(fc.constantFrom(...KEYS), values), { maxLength: 2 }).map(Object.fromEntries);
  }
  const names = Object.keys(properties);
  const values = Object.fromEntries(names.map((name) => [name, valuesFor(properties[name], oneIn)]));
  const optional = names.filter((name) => !required.includes(name));
  const most = Math.min(maxProperties ?? 3, optional.length);
  const any = fc.subarray(optional, { minLength: maxProperties === 1 ? 1 : 0, maxLength: most });
  const [, choices] =
    JSON.stringify(schema["x-kubernetes-validations"] ?? "").match(/exactly one of the fields in \[(.*?)]/) ?? [];
  return (
    choices ? fc.oneof(any, withOneOf(choices.split(" "), optional), withOneOf(choices.split(" "), optional)) : any
  )
    .chain((chosen) => fc.tuple(...[...required, ...chosen].map((name) => fc.tuple(fc.constant(name), values[name]))))
    .map(Object.fromEntries)
    .chain((object) => fc.constantFrom(object, matchingType(object, properties), matchingType(object, properties)));
}

function withOneOf(choices, optional) {
  const others = optional.filter((name) => !choices.includes(name));
  const some = fc.subarray(others, { maxLength: Math.min(2, others.length) });
  return fc.tuple(fc.constantFrom(...choices), some).map(([choice, rest]) => [choice, ...rest]);
}

/** Unions name their one block in `type`, which chance alone would seldom get right. */
function matchingType(object, properties) {
  const blockOf = (type) => Object.keys(properties).find((name) => name.toLowerCase() === type.toLowerCase());
  const types = properties.type?.enum?.filter(blockOf) ?? [];
  const type = types.find((one) => blockOf(one) in object);
  return type ? { type, [blockOf(type)]: object[blockOf(type)] } : object;
}

function spoilt(schema, good) {
  // The server lets a list pass for a string that has a format. We do not follow it there.
  const junk = JUNK.filter((value) => !(schema.type === "string" && schema.format && Array.isArray(value)));
  const faults = [fc.constantFrom(...junk, ...STRINGS, "a".repeat((schema.maxLength ?? 63) + 1))];
  if (schema.type === "object") {
    faults.push(good.map((object) => ({ ...object, extra: 1 })));
    faults.push(good.map((object) => Object.fromEntries(Object.entries(object).slice(1))));
  }
  if (schema.type === "array") {
    faults.push(good.map((list) => [...list, ...list]));
    faults.push(good.map((list) => (list.length > 0 ? Array((schema.maxItems ?? 1) + 1).fill(list[0]) : list)));
  }
  return fc.oneof(...faults);
}

function embedded() {
  const model = {
    apiVersion: fc.constantFrom("v1", "v1", "a.b/v1", "a/b/c", ""),
    kind: fc.constantFrom("Thing", "Thing", "Thing", "a b", ""),
    metadata: fc.constantFrom({}, { name: "Any Name" }, { name: "a/b" }, { extra: 1 }, { labels: { "a b": "c" } }),
    spec: fc.constantFrom(...JUNK),
  };
  return fc.record(model, { requiredKeys: ["kind"], noNullPrototype: true });
}

const OWNER = { apiVersion: "v1", kind: "Pod", name: "a", uid: "1", controller: true };

/** Each has a name that is fine, unless the name is what it tries. */
export const METADATA_CASES = [
  ...["", "A", "a.b", "a..b", "a_b", "-a", "xa", "a".repeat(253), "a".repeat(254), 7, null].map((name) => ({ name })),
  ...["a-", "a.", "A-", "-", "a".repeat(100)].map((generateName) => ({ name: undefined, generateName })),
  ...["a", "A_b", "a/b", "A/b", "/b", "a/", "a/b/c", "", "a".repeat(64)].flatMap((key) => [
    { labels: { [key]: "v" } },
    { labels: { k: key } },
    { annotations: { [key]: "any thing" } },
    { finalizers: [key] },
  ]),
  ...[null, 1, true, [], {}].flatMap((value) => [
    { labels: { k: value } },
    { annotations: value },
    { finalizers: value },
  ]),
  { annotations: { k: "é".repeat(131_071) } },
  { annotations: { k: "é".repeat(131_072) } },
  { finalizers: ["orphan", "foregroundDeletion"] },
  ...[[OWNER], [OWNER, { ...OWNER, uid: "2" }], [{}], [{ ...OWNER, kind: "Event" }], [{ ...OWNER, extra: 1 }]].map(
    (ownerReferences) => ({ ownerReferences }),
  ),
  ...[null, "2025-01-31T12:00:00Z", "yesterday"].map((creationTimestamp) => ({ creationTimestamp })),
  ...[3, -1, "3"].map((generation) => ({ generation })),
  ...[{ manager: "a", fieldsV1: { "f:spec": {} } }, { extra: 1 }].map((entry) => ({ managedFields: [entry] })),
  { label: { a: "b" } },
  { uid: "1", selfLink: "/a" },
].map((metadata) => ({ name: "a", ...metadata }));
