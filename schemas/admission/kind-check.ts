import type { Problem } from "../diagnostic.js";
import { checkRule, isTransitionRule } from "./cel/rules.js";
import { AdmissionCode } from "./codes.js";
import type { Schema } from "./definition.js";
import { isObject, type JsonObject } from "./json.js";
import { checkUnique, isUnchanged } from "./lists.js";
import { checkEmbedded } from "./metadata.js";
import { formatPath } from "./path.js";
import { planTour } from "./schema-tour.js";
import { checkStructure, type Finding, type Validator } from "./structure.js";
import type { Unrendered } from "./unrendered.js";

/**
 * Checks a normalized object. `found` holds the problems so far, and receives the new ones. None of those depends on
 * an `unrendered` value.
 */
export type KindCheck = (
  object: JsonObject,
  old: JsonObject | undefined,
  found: Problem[],
  unrendered?: Unrendered,
) => void;

/** Rules compiled to JavaScript, by their text. `true` is final; after anything else the CEL engine decides. */
export type Shortcuts = ReadonlyMap<string, (self: unknown) => boolean>;

const { NotSupported, Required, TooLong, TooMany, TypeInvalid } = AdmissionCode;

/** After one of these, the API server runs no rule: rules rely on the types, and their cost on the bounds. */
const BLOCKING: readonly string[] = [NotSupported, Required, TooLong, TooMany, TypeInvalid];

/** Puts the checks of one version of a kind in the API server's order. */
export function createKindCheck(root: Schema, validator: Validator, shortcuts?: Shortcuts): KindCheck {
  const checkLists = createListCheck(root);
  const checkRules = createRuleCheck(root, shortcuts);
  const embedded = planTour(root, (schema) => schema !== root && schema["x-kubernetes-embedded-resource"] === true);
  return (object, old, found, unrendered) => {
    for (const finding of checkStructure(validator, object)) {
      if (unrendered && mayMend(unrendered, finding)) continue;
      if (!isUnchanged(finding.path, object, old, root)) found.push(finding.problem);
    }
    embedded?.(object, old, (value, _, __, path) => isObject(value) && found.push(...checkEmbedded(value, path)), []);
    const repeats = !old || checkLists(old).length === 0 ? checkLists(object) : [];
    for (const problem of repeats)
      if (!unrendered?.hasGuessIn(problem.field.replace(/\[\d+\]$/, ""))) found.push(problem);
    if (!found.some(({ code }) => BLOCKING.includes(code))) checkRules(object, old, found, unrendered);
  };
}

function mayMend(unrendered: Unrendered, { path, problem, isOfBranch }: Finding): boolean {
  const scope = formatPath(typeof path.at(-1) === "string" ? path.slice(0, -1) : path);
  return unrendered.at(problem.field) !== undefined || (isOfBranch && unrendered.within(scope).length > 0);
}

function createListCheck(root: Schema): (object: JsonObject) => Problem[] {
  const tour = planTour(root, (schema) => (schema["x-kubernetes-list-type"] ?? "atomic") !== "atomic");
  return (object) => {
    const found: Problem[][] = [];
    tour?.(
      object,
      undefined,
      (list, _, schema, path) => Array.isArray(list) && found.push(checkUnique(list, schema, path)),
      [],
    );
    return found.flat();
  };
}

function createRuleCheck(root: Schema, shortcuts: Shortcuts | undefined): KindCheck {
  const tour = planTour(root, (schema) => schema["x-kubernetes-validations"] !== undefined);
  return (object, oldObject, found, unrendered) =>
    tour?.(
      object,
      oldObject,
      (value, old, schema, path) => {
        for (const rule of schema["x-kubernetes-validations"] ?? []) {
          if (passes(shortcuts?.get(rule.rule), value) || unrendered?.bearsOn(rule, path)) continue;
          const problem = checkRule(rule, { value, old, schema, path, root });
          if (problem && (isTransitionRule(rule) || !isUnchanged(path, object, oldObject, root))) found.push(problem);
        }
      },
      [],
    );
}

function passes(shortcut: ((self: unknown) => boolean) | undefined, value: unknown): boolean {
  try {
    return shortcut?.(value) === true;
  } catch {
    return false;
  }
}
