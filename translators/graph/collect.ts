import type { Diagnostic } from "../../schemas/diagnostic.js";
import { qualifiedName } from "../../schemas/resource.js";
import { compareText, sortedUnique } from "../order.js";
import type { Emitted } from "../plugin.js";
import type { Translation } from "../translation.js";
import { diagnoseEntry, type Entry } from "./entry.js";

/** What the objects have emitted, as sorted lists that hold each shared resource once. */
export function mergeEmitted(
  all: readonly Emitted[],
): Pick<Translation, "clusters" | "endpoints" | "processor" | "kubernetes"> {
  function merge<T>(itemsOf: (emitted: Emitted) => T[] | undefined, keyOf: (item: T) => string): T[] {
    const items: T[] = [];
    for (const emitted of all) {
      const some = itemsOf(emitted);
      if (some) items.push(...some);
    }
    return sortedUnique(items, keyOf);
  }
  const byId = ({ id }: { id: string }) => id;
  return {
    clusters: merge(
      ({ clusters }) => clusters,
      ({ name }) => name,
    ),
    endpoints: merge(
      ({ endpoints }) => endpoints,
      ({ clusterName }) => clusterName,
    ),
    processor: {
      providers: merge(({ processor }) => processor?.providers, byId),
      pools: merge(({ processor }) => processor?.pools, byId),
    },
    kubernetes: merge(
      ({ kubernetes }) => kubernetes,
      ({ kind, metadata }) => `${qualifiedName(metadata)} ${kind}`,
    ),
  };
}

const admissionDiagnostics = new WeakMap<Entry, Diagnostic[]>();

/** Finding a problem's line parses its document again, so it is done once. */
export function diagnoseAdmission(entry: Entry): Diagnostic[] {
  const diagnostics = admissionDiagnostics.get(entry) ?? diagnoseEntry(entry, entry.problems);
  admissionDiagnostics.set(entry, diagnostics);
  return diagnostics;
}

/** By object and field, which does not depend on the order of the input. */
export function sortDiagnostics(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const keyOf = ({ object, field, message }: Diagnostic) =>
    `${object?.kind} ${object?.namespace} ${object?.name} ${object?.apiVersion} ${field} ${message}`;
  return diagnostics
    .map((diagnostic) => ({ diagnostic, key: keyOf(diagnostic) }))
    .sort((a, b) => compareText(a.key, b.key))
    .map(({ diagnostic }) => diagnostic);
}
