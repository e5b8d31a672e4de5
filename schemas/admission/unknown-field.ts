import type { Problem } from "../diagnostic.js";
import { AdmissionCode } from "./codes.js";
import type { Schema } from "./definition.js";
import type { UnknownField } from "./normalize.js";
import { errorAt, formatPath, type Path } from "./path.js";
import { alternatives, nearest } from "./suggest.js";

/** Reports an unknown field, with our best guess at what was meant. `root` is the schema of the whole object. */
export function describeUnknownField({ parent, key, schema }: UnknownField, root: Schema): Problem {
  const known = Object.keys(schema.properties ?? {});
  // In `{inline:sk-123}` the value, which may be a secret, has become part of the key.
  const joined = known.find((name) => key.startsWith(name) && /^[:=\s]./.test(key.slice(name.length)));
  const advice = joined ? `write "${joined}: " before the value, with the space` : adviceFor(key, known, parent, root);
  return errorAt([...parent, joined ? `${joined}...` : key], AdmissionCode.UnknownField, `unknown field; ${advice}`);
}

function adviceFor(key: string, known: string[], parent: Path, root: Schema): string {
  const close = nearest(key, parent.length === 0 ? [...known, "apiVersion", "kind", "metadata"] : known);
  if (close) return `did you mean "${close}"?`;
  const home = homeOf(key, parent, root);
  if (home !== undefined) return `it belongs ${home === "" ? "at the top" : `under ${home}`}, so check the indentation`;
  return known.length > 0 && known.length <= 8 ? `remove it, or use ${alternatives(known)}` : "remove it";
}

/** Where the field would be right, if that is one level up or down. */
function homeOf(key: string, parent: Path, root: Schema): string | undefined {
  const has = (schema: Schema | undefined) => Object.hasOwn((schema?.items ?? schema)?.properties ?? {}, key);
  const children = Object.entries(schemaAt(root, parent)?.properties ?? {}).filter(([, child]) => has(child));
  const [only] = children;
  if (only && children.length === 1) return formatPath([...parent, only[0]]);
  const above = parent.slice(0, typeof parent.at(-1) === "number" ? -2 : -1);
  return parent.length > 0 && has(schemaAt(root, above)) ? formatPath(above) : undefined;
}

function schemaAt(root: Schema, path: Path): Schema | undefined {
  return path.reduce<Schema | undefined>(
    (schema, step) => (typeof step === "number" ? schema?.items : schema?.properties?.[step]),
    root,
  );
}
