import { Kinds } from "../../schemas/kinds.js";
import { qualifiedName, type Resource } from "../../schemas/resource.js";
import { matchesSelector } from "../../translators/sdk/label-selector.js";
import { byKind, isKind } from "../../translators/sdk/objects.js";
import type { Connection } from "./connection.js";
import { isSecretKind, type Reflector, reflect } from "./reflector.js";
import { UsedObjects } from "./used-objects.js";
import type { WatchedKind } from "./watched-kinds.js";

/** The Secrets and ConfigMaps that a translation has looked for. */
interface Uses {
  readonly usedSecrets: readonly string[];
  readonly usedConfigMaps?: readonly string[];
}

interface Listeners {
  /** Something has changed that translation reads. */
  onChange(): void;
  /** An object has changed only in what translation does not read, such as its status. */
  onOtherChange(): void;
}

/** The input of a translation: the objects of the watched kinds, with the Secrets and ConfigMaps in use fetched whole. */
export class WatchedObjects {
  /** Those of all kinds but Secrets. */
  readonly reflectors: readonly Reflector[];
  readonly #secretReflectors: readonly Reflector[];
  readonly #secrets: UsedObjects;
  readonly #configMaps: UsedObjects;
  readonly #fetched: { held: UsedObjects; wanted(uses: Uses): readonly string[] }[];
  #selectors: readonly SecretSelector[] = [];

  /** Starts the watches. A later entry for a kind replaces an earlier one. */
  constructor(connection: Connection, given: readonly WatchedKind[], { onChange, onOtherChange }: Listeners) {
    const kinds = [...byKind(given).values()];
    this.#secrets = new UsedObjects("Secret", connection, onChange);
    this.#configMaps = new UsedObjects("ConfigMap", connection, onChange);
    // Only what is watched is fetched, since nothing would tell us of a change to the rest.
    this.#fetched = [
      { kind: Kinds.Secret, held: this.#secrets, wanted: (uses: Uses) => this.#wantedSecrets(uses) },
      { kind: Kinds.ConfigMap, held: this.#configMaps, wanted: (uses: Uses) => uses.usedConfigMaps ?? [] },
    ].filter(({ kind }) => kinds.some((each) => isKind(each, kind)));

    const onObject = (object: Resource, matters: boolean) => {
      if (isConfigMap(object)) this.#configMaps.changed(object);
      if (matters) onChange();
      else onOtherChange();
    };
    const onSecret = (secret: Resource) => {
      this.#secrets.changed(secret);
      if (this.#isSelected(secret)) onChange();
    };
    this.reflectors = kinds
      .filter((kind) => !isSecretKind(kind))
      .flatMap((kind) => reflect(connection, kind, onObject));
    this.#secretReflectors = kinds
      .filter(isSecretKind)
      .flatMap((kind) => reflect(connection, { ...kind, trim: nameAndLabels }, onSecret));
  }

  /** Whether a watch is down, so that changes may be going unseen. */
  get isBroken(): boolean {
    return [...this.reflectors, ...this.#secretReflectors].some(({ isBroken }) => isBroken);
  }

  /** Resolves once every kind has been listed. */
  async synced(): Promise<void> {
    await Promise.all([...this.reflectors, ...this.#secretReflectors].map(({ synced }) => synced));
  }

  /** Translates the objects, and again for as long as the result asks for a Secret or a ConfigMap that is new to us. */
  async translateWith<T extends Uses>(translate: (objects: readonly Resource[]) => T): Promise<T> {
    await this.#load();
    const objects = objectsOf(this.reflectors);
    const whole = (object: Resource) => (isConfigMap(object) && this.#configMaps.whole(object)) || object;
    let translation: T;
    do translation = translate(objects.map(whole).concat(this.#secrets.objects()));
    while (await this.#load(translation));
    for (const { held, wanted } of this.#fetched) held.keepOnly(wanted(translation));
    return translation;
  }

  /** Resolves with whether anything that is held has changed. */
  async #load(uses?: Uses): Promise<boolean> {
    const changed = await Promise.all(this.#fetched.map(({ held, wanted }) => held.load(uses ? wanted(uses) : [])));
    return changed.includes(true);
  }

  #wantedSecrets({ usedSecrets }: Uses): readonly string[] {
    this.#selectors = usedSecrets.flatMap((entry) => secretSelector(entry) ?? []);
    if (this.#selectors.length === 0) return usedSecrets;
    const selected = objectsOf(this.#secretReflectors).filter((secret) => this.#isSelected(secret));
    return [...usedSecrets, ...selected.map(({ metadata }) => qualifiedName(metadata))];
  }

  #isSelected(secret: Resource): boolean {
    return this.#selectors.some((selects) => selects(secret));
  }
}

function objectsOf(reflectors: readonly Reflector[]): Resource[] {
  return reflectors.flatMap(({ entries }) => Array.from(entries.values(), ({ object }) => object));
}

function isConfigMap({ apiVersion, kind }: Resource): boolean {
  return kind === Kinds.ConfigMap.kind && apiVersion === "v1";
}

function nameAndLabels({ apiVersion, kind, metadata: { namespace, name, labels } }: Resource): Resource {
  return { apiVersion, kind, metadata: { namespace, name, labels } };
}

type SecretSelector = (secret: Resource) => boolean;

/** Reads an entry of `usedSecrets` that is written as `namespace/?a=b,c=d`. */
function secretSelector(entry: string): SecretSelector | undefined {
  const [, namespace, labels = ""] = /^([^/]+)\/\?(.*)$/.exec(entry) ?? [];
  const matchLabels = Object.fromEntries(labels.split(",").flatMap((label) => (label ? [label.split("=")] : [])));
  return namespace
    ? ({ metadata }) => metadata.namespace === namespace && matchesSelector({ matchLabels }, metadata.labels)
    : undefined;
}
