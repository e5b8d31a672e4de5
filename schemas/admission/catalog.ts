import { definitions } from "../generated/definitions.js";
import { shortcuts } from "../generated/rules.js";
import { validators } from "../generated/validators.js";
import { KGATEWAY_RELEASES, type KgatewayRelease } from "../kgateway-release.js";
import { Kinds } from "../kinds.js";
import type { GroupKind } from "../resource.js";
import { compileValidator, readCrd } from "./crd.js";
import deferred from "./deferred-schemas.cjs";
import { apiVersionOf, type Definition, type Schema, type Version, writableSchema } from "./definition.js";
import { formatTests } from "./formats.js";
import { createKindCheck, type KindCheck } from "./kind-check.js";
import { bundledPattern } from "./pattern.js";
import type { Validator } from "./structure.js";

/** One served version of a kind. */
export interface Entry {
  group: string;
  apiVersion: string;
  kind: string;
  isNamespaced: boolean;
  isBundled: boolean;
  hasStatusSubresource: boolean;
  /** Reading it may load a module. */
  readonly schema: Schema;
  check: KindCheck;
}

/** The kinds that admission knows: for each name, its versions in every group. */
export type Catalog = ReadonlyMap<string, readonly Entry[]>;

const bundled = definitions.flatMap((definition) => entriesOf(definition, true));

const [backendModule, policyModule] = [deferredModule(deferred.backends), deferredModule(deferred.policies)];
const backends = new Map(KGATEWAY_RELEASES.map((name) => [name, deferredEntry(Kinds.Backend, backendModule, name)]));
const policies = [Kinds.TrafficPolicy, Kinds.BackendConfigPolicy, Kinds.GatewayExtension, Kinds.DirectResponse].map(
  (kind) => deferredEntry(kind, policyModule, kind.kind),
);

/** The bundled Backend of a release, or the default one. */
export function backendEntry(release: KgatewayRelease | undefined): Entry {
  const entry = release === undefined ? bundled.find(({ kind }) => kind === "Backend") : backends.get(release);
  if (entry) return entry;
  throw new RangeError(`kgateway must be one of the strings ${KGATEWAY_RELEASES.map((one) => `"${one}"`).join(", ")}`);
}

/** The bundled kinds, and those of `crds`. A later definition replaces all versions of an earlier one. */
export function createCatalog(crds: readonly unknown[], release?: KgatewayRelease): Catalog {
  let entries = [backendEntry(release), ...policies, ...bundled.filter(({ kind }) => kind !== "Backend")];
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
        check(object, old, found, unrendered) {
          check ??= checkOf(version, isBundled ? `${apiVersion} ${kind}` : undefined);
          check(object, old, found, unrendered);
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

/** What a generated module of kgateway's schemas holds, by the name of a release or a kind. */
type Precompiled = Record<string, { schema: Schema; validator: Validator }>;

function deferredModule(load: () => unknown): () => Precompiled {
  return once(() => (load() as (runtime: object) => Precompiled)({ formatTests, bundledPattern }));
}

function deferredEntry({ group, kind }: GroupKind, module: () => Precompiled, name: string): Entry {
  const precompiled = () => module()[name] as Precompiled[string];
  const check = once(() =>
    createKindCheck(writableSchema(precompiled().schema, true), precompiled().validator, shortcuts),
  );
  return {
    group,
    apiVersion: apiVersionOf(group, "v1alpha1"),
    kind,
    isNamespaced: true,
    isBundled: true,
    hasStatusSubresource: true,
    get schema() {
      return precompiled().schema;
    },
    check: (object, old, found, unrendered) => check()(object, old, found, unrendered),
  };
}

function once<T>(make: () => T): () => T {
  let value: T | undefined;
  return () => {
    value ??= make();
    return value;
  };
}
