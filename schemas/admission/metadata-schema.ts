import type { Schema } from "./definition.js";

const string: Schema = { type: "string" };
const boolean: Schema = { type: "boolean" };
const integer: Schema = { type: "integer" };
const time: Schema = { type: "string", format: "date-time" };
// Go reads a null as the empty string.
const lenientString: Schema = { type: "string", default: "" };
const strings: Schema = { type: "object", additionalProperties: lenientString };

/** The fields of `metadata`, which no CRD spells out. */
export const METADATA: Schema = {
  type: "object",
  properties: {
    name: string,
    generateName: string,
    namespace: string,
    labels: strings,
    annotations: strings,
    finalizers: { type: "array", items: lenientString },
    ownerReferences: {
      type: "array",
      items: {
        type: "object",
        properties: {
          apiVersion: string,
          kind: string,
          name: string,
          uid: string,
          controller: boolean,
          blockOwnerDeletion: boolean,
        },
      },
    },
    uid: string,
    resourceVersion: string,
    generation: integer,
    selfLink: string,
    creationTimestamp: time,
    deletionTimestamp: time,
    deletionGracePeriodSeconds: integer,
    managedFields: {
      type: "array",
      items: {
        type: "object",
        properties: {
          manager: string,
          operation: string,
          apiVersion: string,
          time,
          fieldsType: string,
          fieldsV1: { "x-kubernetes-preserve-unknown-fields": true },
          subresource: string,
        },
      },
    },
  },
};

/** The fields that every object has, whether or not its schema lists them. */
export const RESOURCE_FIELDS: ReadonlyMap<string, Schema> = new Map([
  ["apiVersion", string],
  ["kind", string],
  ["metadata", METADATA],
]);
