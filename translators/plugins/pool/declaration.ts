import {
  type InferenceModel,
  type InferenceModelRewrite,
  type InferenceObjective,
  Kinds,
  type LLMService,
} from "../../../schemas/kinds.js";
import type { Reporter } from "../../sdk/index.js";
import {
  Code,
  createProblemLog,
  type GroupKind,
  groupOf,
  isKind,
  kindName,
  type ModelTarget,
  type Problem,
} from "../../sdk/index.js";
import { POOL_KINDS } from "./pool-kinds.js";

export type AnyModel = LLMService | InferenceModel | InferenceModelRewrite | InferenceObjective;

/** What one object says about the models of its pools. A part with a mistake is left out, and the rest stands. */
export interface Declaration {
  pools: PoolRef[];
  claims: Claim[];
  problems: Problem[];
}

export interface PoolRef {
  field: string;
  kind: GroupKind;
  name: string;
}

export interface Claim {
  field: string;
  /** Undefined claims every name that nothing else does. */
  name: string | undefined;
  /** Undefined leaves it to the pool. */
  critical?: boolean;
  targets: ModelTarget[];
}

type Parts = Omit<Declaration, "problems">;

const declarations = new WeakMap<AnyModel, Declaration>();

/** Both the object and each of its pools read this, so it is worked out once. */
export function declarationOf(object: AnyModel): Declaration {
  const known = declarations.get(object);
  if (known) return known;
  const log = createProblemLog();
  const { pools, claims } = readParts(object, log);
  const declaration = { pools, claims: withoutRepeats(claims, log), problems: log.problems };
  declarations.set(object, declaration);
  return declaration;
}

export function describeClaim({ name }: Claim): string {
  return name === undefined ? "the catch-all rule" : `the model ${JSON.stringify(name)}`;
}

function readParts(object: AnyModel, log: Reporter): Parts {
  if (object.kind === "LLMService") return fromService(object, log);
  if (!object.spec) {
    log.error(Code.MissingField, "spec", "add a spec, with a poolRef that names the pool");
    return { pools: [], claims: [] };
  }
  const pools = checkPoolRef(object.spec.poolRef, "spec.poolRef", log);
  switch (object.kind) {
    case "InferenceModel":
      return { pools, claims: modelClaims(object.spec, log) };
    case "InferenceModelRewrite":
      return { pools, claims: rewriteClaims(object.spec, log) };
    case "InferenceObjective":
      return { pools, claims: [] };
  }
}

function fromService({ metadata, spec: { poolRef = [], models = [] } = {} }: LLMService, log: Reporter): Parts {
  if (poolRef.length === 0) log.error(Code.MissingField, "spec.poolRef", "no pool is named; list at least one");
  if (models.length === 0) log.error(Code.MissingField, "spec.models", "no model is declared; list at least one");
  const pools = poolRef.flatMap(({ apiVersion, kind, name, namespace }, index) => {
    const field = `spec.poolRef[${index}]`;
    if (namespace && namespace !== metadata.namespace) {
      const message = `a pool in another namespace cannot be used; create this LLMService in "${namespace}"`;
      return log.error(Code.ReferenceNotPermitted, `${field}.namespace`, message) ?? [];
    }
    const group = apiVersion ? groupOf(apiVersion) : Kinds.LLMServerPool.group;
    return checkPoolRef({ group, kind: kind || Kinds.LLMServerPool.kind, name }, field, log);
  });
  const claims = models.flatMap(({ name, objective, targetModels }, index) => {
    const field = `spec.models[${index}]`;
    if (!name) return missingName(`${field}.name`, log);
    const targets = checkTargets(targetModels, `${field}.targetModels`, "name", log);
    return targets ? [{ field: `${field}.name`, name, critical: objective !== undefined, targets }] : [];
  });
  return { pools, claims };
}

function modelClaims(spec: NonNullable<InferenceModel["spec"]>, log: Reporter): Claim[] {
  const field = "spec.modelName";
  if (spec.modelName === "") return missingName(field, log);
  const targets = checkTargets(spec.targetModels, "spec.targetModels", "name", log);
  return targets ? [{ field, name: spec.modelName, critical: spec.criticality === "Critical", targets }] : [];
}

function rewriteClaims({ rules }: NonNullable<InferenceModelRewrite["spec"]>, log: Reporter): Claim[] {
  return rules.flatMap(({ matches = [], targets: given }, index): Claim[] => {
    const field = `spec.rules[${index}]`;
    const named = given?.map(({ modelRewrite, weight }) => ({ name: modelRewrite, weight }));
    const targets = checkTargets(named, `${field}.targets`, "modelRewrite", log);
    if (!targets) return [];
    if (matches.length === 0) return [{ field, name: undefined, targets }];
    return matches.map(({ model }, at) => ({
      field: `${field}.matches[${at}].model.value`,
      name: model.value,
      targets,
    }));
  });
}

function missingName(field: string, log: Reporter): [] {
  return log.error(Code.MissingField, field, "the model has no name; give the one that clients send") ?? [];
}

function checkPoolRef(ref: { group: string; kind: string; name?: string }, field: string, log: Reporter): PoolRef[] {
  const kind = POOL_KINDS.find((candidate) => isKind(ref, candidate));
  if (!kind) {
    const message = `${kindName(ref)} is not a kind of pool; use ${POOL_KINDS.map(kindName).join(" or ")}`;
    return log.error(Code.InvalidReference, field, message) ?? [];
  }
  if (!ref.name) return log.error(Code.MissingField, `${field}.name`, "give the name of the pool") ?? [];
  return [{ field, kind, name: ref.name }];
}

/** Targets without weights share evenly. */
function checkTargets(
  targets: readonly Partial<ModelTarget>[] | undefined,
  field: string,
  nameKey: string,
  log: Reporter,
): ModelTarget[] | undefined {
  const isWeighted = targets?.some(({ weight }) => weight !== undefined);
  const checked = (targets ?? []).map(({ name, weight }, index) => {
    const at = `${field}[${index}]`;
    if (!name) return log.error(Code.MissingField, `${at}.${nameKey}`, "give the name that the model servers know");
    if (weight === undefined && isWeighted) {
      return log.error(Code.MissingField, `${at}.weight`, "another target has a weight; give all of them one, or none");
    }
    if (weight !== undefined && weight < 0) {
      return log.error(Code.InvalidValue, `${at}.weight`, "a weight cannot be negative; use 0 to send no requests");
    }
    return { name, weight: weight ?? 1 };
  });
  return checked.every((target) => target !== undefined) ? checked : undefined;
}

function withoutRepeats(claims: Claim[], log: Reporter): Claim[] {
  const firsts = new Map<string | undefined, Claim>();
  for (const claim of claims) {
    const first = firsts.get(claim.name);
    if (!first) firsts.set(claim.name, claim);
    else log.warn(Code.IgnoredField, claim.field, `${describeClaim(claim)} is already at ${first.field}; remove one`);
  }
  return [...firsts.values()];
}
