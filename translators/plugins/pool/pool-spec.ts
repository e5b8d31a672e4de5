import type {
  InferencePoolV1,
  InferencePoolV1Alpha1,
  InferencePoolV1Alpha2,
  LLMServerPool,
} from "../../../schemas/kinds.js";
import { Code, isPort, type ResolveContext } from "../../sdk/index.js";
import type { AnyPool } from "./pool-kinds.js";

/** The spec of a pool, whatever its kind and version. */
export interface PoolSpec {
  selector: Record<string, string>;
  ports: number[];
  http2: boolean;
  picker?: PickerRef;
  /** In v1 a model needs no declaration, and a request is critical unless its objective says otherwise. */
  isV1: boolean;
}

export interface PickerRef {
  field: string;
  group: string;
  kind: string;
  name: string;
  port: number | undefined;
  failOpen: boolean;
  /** The pickers of v1alpha1 know only buffered bodies. */
  fullDuplex: boolean;
}

/** The fields in which pools name their picker. */
export const PICKER_FIELDS = { alpha: "spec.extensionRef", v1: "spec.endpointPickerRef" } as const;

type ErrorReporter = Pick<ResolveContext, "error">;

export function readPoolSpec(pool: AnyPool, reporter: ErrorReporter): PoolSpec | undefined {
  if (pool.kind === "LLMServerPool") return fromServerPool(pool, reporter);
  return pool.apiVersion === "inference.networking.k8s.io/v1" ? fromV1(pool) : fromAlpha(pool, reporter);
}

function fromServerPool({ spec = {} }: LLMServerPool, reporter: ErrorReporter): PoolSpec | undefined {
  const selector = checkSelector(spec.modelServerSelector, "spec.modelServerSelector", reporter);
  const port = checkPort(spec.targetPort, "spec.targetPort", reporter);
  return selector && port ? { selector, ports: [port], http2: false, isV1: false } : undefined;
}

function fromAlpha(pool: InferencePoolV1Alpha1 | InferencePoolV1Alpha2, reporter: ErrorReporter): PoolSpec | undefined {
  if (!pool.spec) {
    return reporter.error(Code.MissingField, "spec", "add a spec with selector, targetPortNumber and extensionRef");
  }
  const selector = checkSelector(pool.spec.selector, "spec.selector", reporter);
  const fullDuplex = pool.apiVersion === "inference.networking.x-k8s.io/v1alpha2";
  const port = fullDuplex ? pool.spec.extensionRef.portNumber : pool.spec.extensionRef.targetPortNumber;
  const picker = pickerRef(pool.spec.extensionRef, { field: PICKER_FIELDS.alpha, port, fullDuplex });
  return selector && { selector, ports: [pool.spec.targetPortNumber], http2: false, picker, isV1: false };
}

function fromV1({ spec: { selector, targetPorts, appProtocol, endpointPickerRef: ref } }: InferencePoolV1): PoolSpec {
  return {
    selector: selector.matchLabels,
    ports: targetPorts.map(({ number }) => number),
    http2: appProtocol === "kubernetes.io/h2c",
    picker: ref && pickerRef(ref, { field: PICKER_FIELDS.v1, port: ref.port?.number, fullDuplex: true }),
    isV1: true,
  };
}

function pickerRef(
  { group, kind, name, failureMode }: { group: string; kind: string; name: string; failureMode: string },
  rest: Pick<PickerRef, "field" | "port" | "fullDuplex">,
): PickerRef {
  return { group, kind, name, failOpen: failureMode === "FailOpen", ...rest };
}

/** An empty selector would match every Pod of the namespace, the picker's own included. */
function checkSelector(selector: Record<string, string> | undefined, field: string, reporter: ErrorReporter) {
  if (selector && Object.keys(selector).length > 0) return selector;
  const message = "the pool has no selector; give the labels of the model servers' Pods, such as app: vllm";
  return reporter.error(Code.MissingField, field, message);
}

function checkPort(port: number | undefined, field: string, reporter: ErrorReporter): number | undefined {
  const advice = "give the port on which the model servers listen, such as 8000";
  if (port === undefined) return reporter.error(Code.MissingField, field, `the pool has no target port; ${advice}`);
  return isPort(port) ? port : reporter.error(Code.InvalidValue, field, `${port} is not a port; ${advice}`);
}
