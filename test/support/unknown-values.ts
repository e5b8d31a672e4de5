import { existsSync, readFileSync } from "node:fs";
import { load } from "js-yaml";
import { parseManifests, validate } from "../../lib/index.js";
import { goldenCases } from "./goldens.js";

function pathsIn(value, path = []) {
  const children = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return [path, ...children.flatMap(([key, child]) => pathsIn(child, [...path, key]))];
}

/** Each value of each object of the golden inputs, be it a scalar, a list or a mapping, that a variable could stand for. */
export function goldenValues() {
  return goldenCases().flatMap(({ name, path: pathOf }) => {
    const options = existsSync(pathOf("options.yaml")) ? load(readFileSync(pathOf("options.yaml"), "utf8")) : {};
    const all = parseManifests(readFileSync(pathOf("input.yaml"), "utf8")).objects;
    const objects = soundAmong(all, options);
    const known = new Set(findingsOf(objects, options));
    return objects.flatMap((object, index) =>
      pathsIn(object)
        .filter((path) => path.length > 1)
        .map((path) => ({ name, objects, options, known, index, path })),
    );
  });
}

/** Leaves out the objects with errors, since a variable in one would lay bare the faults that its first error hid. */
function soundAmong(objects, options) {
  const { resources } = validate(objects, options);
  const sound = objects.filter((_, index) => resources[index].status !== "invalid");
  return sound.length === objects.length ? sound : soundAmong(sound, options);
}

function findingsOf(objects, options) {
  return validate(objects, options).resources.flatMap(({ diagnostics }, index) =>
    diagnostics.map(({ severity, code, field }) => `${index} ${severity} ${code} ${field}`),
  );
}

/** What `validate` reports once a variable stands for the value, and did not report of the value itself. */
export function falseFindings({ name, objects, options, known, index, path }) {
  const changed = structuredClone(objects[index]);
  path.slice(0, -1).reduce((parent, key) => parent[key], changed)[path.at(-1)] = `\${VALUE}`;
  return findingsOf(objects.with(index, changed), { ...options, variables: {} })
    .filter((finding) => !known.has(finding))
    .map((finding) => `${name}, ${changed.kind} ${index} at ${path.join(".")}: ${finding}`);
}
