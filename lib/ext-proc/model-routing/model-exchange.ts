import { create } from "@bufbuild/protobuf";
import {
  ProcessingMode_BodySendMode as BodyMode,
  ProcessingMode_HeaderSendMode as HeaderMode,
  ProcessingModeSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import type {
  HttpBody,
  HttpHeaders,
  ProcessingRequest,
  ProcessingResponse,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { MODEL_HEADER, MODEL_NAMESPACE, REFUSAL_STATUSES } from "../../../translators/emit/model-routing/wire.js";
import { splitPath } from "../ai/client-request.js";
import { Rejection, tooLarge, tooManyUploads } from "../ai/rejection.js";
import { DEFAULT_FORMAT, formatShownBy } from "../formats/registry.js";
import type { BodyBudget } from "../protocol/body-budget.js";
import { shareFor } from "../protocol/body-budget.js";
import { type Exchange, type Mutation, proceed, type Refusal, refuse, textOf } from "../protocol/exchange.js";
import { namedModel, type RequestHead, readModels } from "./named-model.js";

const [SEND_THE_BODY, STREAM_THE_BODY] = [BodyMode.BUFFERED, BodyMode.STREAMED].map((requestBodyMode) =>
  create(ProcessingModeSchema, { requestBodyMode, responseHeaderMode: HeaderMode.SKIP }),
);

const GRPC = /^application\/grpc(?:\+\w+)?$/;
/** How JSON begins, in hex, if it begins as a gRPC frame does: as UTF-16 or UTF-32, big-endian. */
const FALSE_FRAME = /^(?!0[01])..|^00(?:09|0a|0d|20|7b)|^(?:000000(?:09|0a|0d|20|7b)|0000feff)000000/;
const FRAME_START_BYTES = 7;

/** Reads the model of one request, and has Envoy match the request again. It never changes the body. */
export class ModelExchange implements Exchange {
  finished = false;
  interruption?: Promise<Refusal>;
  evict?: () => void;
  #format = DEFAULT_FORMAT;
  #head?: RequestHead;
  /** The values of the header as the client, or an earlier filter, sent it. */
  #claimed: string[] = [];
  /** The first bytes of a gRPC call, in hex. Other requests have none. */
  #frameStart?: string;

  constructor(
    private readonly budget: BodyBudget,
    private readonly maxBodyBytes: number,
    private readonly signal?: () => AbortSignal,
  ) {}

  async handle({ request }: ProcessingRequest): Promise<ProcessingResponse[]> {
    if (request.case !== "requestHeaders" && request.case !== "requestBody")
      throw new Error(`the filter that reads the model sent ${request.case} out of turn`);
    this.finished = true;
    try {
      if (request.case === "requestHeaders") return [this.#onHeaders(request.value)];
      return [this.#frameStart === undefined ? await this.#onBody(request.value.body) : this.#onFrames(request.value)];
    } catch (error) {
      if (!(error instanceof Rejection)) throw error;
      const refusal = error.refusal(this.#format);
      const isForRoute = REFUSAL_STATUSES.includes(refusal.status) && this.#frameStart === undefined;
      return [isForRoute ? proceed(request.case, withAnswer(undefined, refusal)) : refuse(refusal)];
    }
  }

  close(): void {
    this.budget.release(this);
  }

  #onHeaders({ headers, endOfStream }: HttpHeaders): ProcessingResponse {
    const valuesOf = (name: string) => (headers?.headers ?? []).filter(({ key }) => key === name).map(textOf);
    const header = (name: string) => valuesOf(name).join(",");
    const path = header(":path");
    const original = { "anthropic-version": header("anthropic-version") };
    const { pathname } = splitPath(path);
    this.#format = formatShownBy({ pathname, userAgent: header("user-agent"), original }) ?? DEFAULT_FORMAT;
    this.#claimed = valuesOf(MODEL_HEADER);
    const [method, length] = [header(":method"), header("content-length")];
    const isUpgrade = valuesOf("upgrade").length > 0;
    const hasBody = !endOfStream && !isUpgrade;
    const head = {
      path,
      isCall: hasBody || method === "POST",
      contentType: header("content-type"),
      contentEncoding: header("content-encoding"),
    };
    this.#head = head;

    // What follows an upgrade never ends, so it cannot be read, and a server may take it for a body all the same.
    if (isUpgrade && (method !== "GET" || Number(length) > 0 || header("transfer-encoding")))
      throw new Rejection("invalid_body", "A request to upgrade must be a GET with no body.");
    if (!hasBody) return proceed("requestHeaders", this.#routed(head, []));
    if (GRPC.test(head.contentType) && !head.contentEncoding) {
      const response = proceed("requestHeaders", this.#routed(head, []));
      this.#frameStart = "";
      this.finished = false;
      return { ...response, modeOverride: STREAM_THE_BODY };
    }
    this.#announce(length ? Number(length) : undefined);
    this.finished = false;
    return { ...proceed("requestHeaders"), modeOverride: SEND_THE_BODY };
  }

  #announce(length: number | undefined): void {
    if (length !== undefined && length > this.maxBodyBytes) throw tooLarge(this.maxBodyBytes);
    this.interruption = new Promise((resolve) => {
      this.evict = () => resolve(tooManyUploads().refusal(this.#format));
    });
    if (length === undefined) this.budget.expect(this, shareFor(this.budget, this.maxBodyBytes));
    else if (!this.budget.announce(this, shareFor(this.budget, length))) throw tooManyUploads();
  }

  async #onBody(body: Uint8Array): Promise<ProcessingResponse> {
    const head = this.#head;
    if (!head) throw new Error("the filter that reads the model sent a body before its headers");
    if (body.length > this.maxBodyBytes) throw tooLarge(this.maxBodyBytes);
    const reserve = (decodedBytes: number) => {
      if (!this.budget.hold(this, shareFor(this.budget, body.length + decodedBytes))) throw tooManyUploads();
    };
    reserve(0);
    const { names, decodedBytes } = await readModels(body, head, this.maxBodyBytes, { signal: this.signal, reserve });
    return proceed("requestBody", this.#routed(head, names, { bytes: body.length, decodedBytes }));
  }

  /** A gRPC call may wait for a reply before it ends its body, so it is routed at once, and cut off if it proves false. */
  #onFrames({ body, endOfStream }: HttpBody): ProcessingResponse {
    const start = this.#frameStart + Buffer.from(body.subarray(0, FRAME_START_BYTES)).toString("hex");
    this.#frameStart = start.slice(0, 2 * FRAME_START_BYTES);
    if (FALSE_FRAME.test(start))
      throw new Rejection("invalid_body", "The request body is not gRPC, as its Content-Type says.");
    this.finished = endOfStream;
    return proceed("requestBody");
  }

  #routed(head: RequestHead, inBody: readonly string[], sizes = {}): Mutation {
    const named = namedModel(head, inBody);
    if (named === undefined && this.#claimed.length > 1)
      throw new Rejection("invalid_body", "The request has X-Gateway-Model-Name more than once. Send it once.");
    const model = named ?? this.#claimed[0];
    const message = notFound(model, head);
    const body = this.#format.errorBody({ status: 404, code: "model_not_found", message });
    return withAnswer(named, { status: 404, body }, sizes);
  }
}

function notFound(model: string | undefined, { isCall }: RequestHead): string {
  if (model) return `The model ${JSON.stringify(model)} does not exist, or is not served at this path.`;
  return isCall
    ? 'The request names no model. Set "model" to one that the gateway lists.'
    : "The gateway has no route for this request. It serves the list of models, and calls that name a model.";
}

/** Sets the header, if the request names a model, and leaves the answer that a route sends if no other takes it. */
function withAnswer(model: string | undefined, { status, body }: Refusal, sizes = {}): Mutation {
  return {
    setHeaders: model === undefined ? {} : { [MODEL_HEADER]: model },
    removeHeaders: status === 404 ? [] : [MODEL_HEADER],
    metadata: { [MODEL_NAMESPACE]: { status: String(status), body: JSON.stringify(body), ...sizes } },
  };
}
