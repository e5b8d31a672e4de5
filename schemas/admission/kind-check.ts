import type { Problem } from "../diagnostic.js";
import { checkRule, isTransitionRule } from "./cel/rules.js";
import { AdmissionCode } from "./codes.js";
import type { Schema } from "./definition.js";
import { isObject, type JsonObject } from "./json.js";
import { checkUnique, isUnchanged } from "./lists.js";
import { checkEmbedded } from "./metadata.js";
import { planTour } from "./schema-tour.js";
import { checkStructure, type Validator } from "./structure.js";

/** Checks a normalized object. `found` holds the problems so far, and receives the new ones. */
export type KindCheck = (object: JsonObject, old: JsonObject | undefined, found: Problem[]) => void;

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
  return (object, old, found) => {
    for (const { path, problem } of checkStructure(validator, object)) {
      if (!isUnchanged(path, object, old, root)) found.push(problem);
    }
    embedded?.(object, old, (value, _, __, path) => isObject(value) && found.push(...checkEmbedded(value, path)), []);
    if (!old || checkLists(old).length === 0) for (const problem of checkLists(object)) found.push(problem);
    if (!found.some(({ code }) => BLOCKING.includes(code))) checkRules(object, old, found);
  };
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
  return (object, oldObject, found) =>
    tour?.(
      object,
      oldObject,
      (value, old, schema, path) => {
        for (const rule of schema["x-kubernetes-validations"] ?? []) {
          if (passes(shortcuts?.get(rule.rule), value)) continue;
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
