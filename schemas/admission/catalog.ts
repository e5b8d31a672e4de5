import { definitions } from "../generated/definitions.js";
import { shortcuts } from "../generated/rules.js";
import { validators } from "../generated/validators.js";
import { compileValidator, readCrd } from "./crd.js";
import { apiVersionOf, type Definition, type Schema, type Version, writableSchema } from "./definition.js";
import { createKindCheck, type KindCheck } from "./kind-check.js";

/** One served version of a kind. */
export interface Entry {
  group: string;
  apiVersion: string;
  kind: string;
  isNamespaced: boolean;
  isBundled: boolean;
  hasStatusSubresource: boolean;
  schema: Schema;
  check: KindCheck;
}

/** The kinds that admission knows: for each name, its versions in every group. */
export type Catalog = ReadonlyMap<string, readonly Entry[]>;

const bundled = definitions.flatMap((definition) => entriesOf(definition, true));

/** The bundled kinds, and those of `crds`. A later definition replaces all versions of an earlier one. */
export function createCatalog(crds: readonly unknown[]): Catalog {
  let entries = bundled;
  for (const crd of crds) {
    const { definition } = readCrd(crd);
    if (!definition) continue;
    const others = entries.filter(({ group, kind }) => group !== definition.group || kind !== definition.names.kind);
    entries = [...others, ...entriesOf(definition, false)];
  }
  const catalog = new Map<string, Entry[]>();
  for (const entry of entries) catalog.set(entry.kind, [...(catalog.get(entry.kind) ?? []), entry]);
  return catalog;
}

function entriesOf({ group, names: { kind }, scope, versions }: Definition, isBundled: boolean): Entry[] {
  return versions
    .filter(({ served }) => served)
    .map((version) => {
      const apiVersion = apiVersionOf(group, version.name);
      let check: KindCheck | undefined;
      return {
        group,
        apiVersion,
        kind,
        isNamespaced: scope === "Namespaced",
        isBundled,
        hasStatusSubresource: version.subresources?.status !== undefined,
        schema: version.schema.openAPIV3Schema,
        check(object, old, found) {
          check ??= checkOf(version, isBundled ? `${apiVersion} ${kind}` : undefined);
          check(object, old, found);
        },
      };
    });
}

function checkOf(version: Version, bundledAs: string | undefined): KindCheck {
  const schema = writableSchema(version.schema.openAPIV3Schema, version.subresources?.status !== undefined);
  const precompiled = bundledAs === undefined ? undefined : validators.get(bundledAs);
  return precompiled
    ? createKindCheck(schema, precompiled, shortcuts)
    : createKindCheck(schema, compileValidator(schema));
}
