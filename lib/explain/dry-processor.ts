// Asks the processor's own code what it would decide, with the messages that Envoy would send. Nothing is sent on.
import { create, type JsonObject } from "@bufbuild/protobuf";
import { valueAt } from "../../schemas/admission/json.js";
import {
  type HttpHeaders,
  HttpHeadersSchema,
  ProcessingRequestSchema,
} from "../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { MODEL_NAMESPACE } from "../../translators/emit/model-routing/wire.js";
import type { Delivery, MemberAttempt, OwnAnswer } from "../../translators/explain/explanation.js";
import type { Processor } from "../../translators/explain/processor.js";
import { headerOf, type Request } from "../../translators/explain/request.js";
import { CREDENTIAL_HEADERS } from "../../translators/plugins/backend/ai/providers/registry.js";
import { CREDENTIALS_NAMESPACE } from "../../translators/plugins/backend/ai/wire.js";
import type { FormatName, PoolSettings, ProviderSettings } from "../../translators/sdk/processor-settings.js";
import { planAttempt } from "../ext-proc/ai/attempt.js";
import { type Authorizers, createAuthorizers } from "../ext-proc/ai/authorizer.js";
import { type ClientRequest, readClientRequest, splitPath } from "../ext-proc/ai/client-request.js";
import { Rejection } from "../ext-proc/ai/rejection.js";
import { selectCall } from "../ext-proc/ai/select-call.js";
import { DEFAULT_FORMAT } from "../ext-proc/formats/registry.js";
import { readJsonBody } from "../ext-proc/json/json-body.js";
import { opensObject } from "../ext-proc/json/json-scanner.js";
import { ModelExchange } from "../ext-proc/model-routing/model-exchange.js";
import { type Answer, Answers, withoutModel } from "../ext-proc/picker/answers.js";
import { listModels } from "../ext-proc/picker/list-models.js";
import { readDemand } from "../ext-proc/picker/pick.js";
import { changeFor, conversionFor } from "../ext-proc/pool-attempts/pod-request.js";
import { createBodyBudget } from "../ext-proc/protocol/body-budget.js";
import { textOf } from "../ext-proc/protocol/exchange.js";

export const dryProcessor: Processor = { readModel, attempts, pick };

async function readModel(request: Request, maxBodyBytes: number): Promise<OwnAnswer | undefined> {
  const exchange = new ModelExchange(createBodyBudget(Number.MAX_SAFE_INTEGER), maxBodyBytes);
  const messages = [
    { case: "requestHeaders", value: headersOf(request) },
    { case: "requestBody", value: { body: request.body, endOfStream: true } },
  ] as const;
  for (const message of messages) {
    if (exchange.finished) break;
    const [{ response, dynamicMetadata } = {}] = await exchange.handle(
      create(ProcessingRequestSchema, { request: message }),
    );
    if (response?.case === "immediateResponse") {
      const body = Buffer.from(response.value.body).toString();
      return {
        status: response.value.status?.code ?? 500,
        reason: String(valueAt(JSON.parse(body), "error", "message")),
        body,
      };
    }
    if (response?.case !== message.case) continue;
    const { removeHeaders = [], setHeaders = [] } = response.value.response?.headerMutation ?? {};
    for (const name of removeHeaders) request.headers.delete(name);
    for (const { header } of setHeaders) if (header) request.headers.set(header.key, [textOf(header)]);
    request.modelMetadata ??= dynamicMetadata?.[MODEL_NAMESPACE] as JsonObject | undefined;
  }
  return undefined;
}

async function attempts(members: readonly ProviderSettings[], request: Request): Promise<Delivery> {
  const credentials = Object.fromEntries(CREDENTIAL_HEADERS.map((name) => [name, headerOf(request, name) ?? ""]));
  const saved = { [CREDENTIALS_NAMESPACE]: { ...credentials, ":path": request.path + request.query } };
  const client = readClientRequest(headersOf(request), saved);
  // If no member has the call, the first attempt says so.
  const isServed = members.some((member) => selectCall(member, client));
  const all: MemberAttempt[] = [];
  for (const member of members) {
    const isSkipped = isServed && !selectCall(member, client);
    const details = isSkipped ? ({ skipped: true } as const) : await address(member, client, request);
    all.push({
      priority: member.failover?.priority ?? 0,
      name: member.name,
      provider: member.api.provider,
      host: member.authority,
      ...details,
    });
  }
  // The processor's refusal ends a request, so one that all members of the first priority give is certain.
  const tried = all.filter(({ skipped }) => !skipped);
  const { status, reason, priority } = tried[0] ?? {};
  const isCertain = tried.every((attempt) => attempt.priority !== priority || attempt.status === status);
  return { ...(isCertain && { status, reason }), attempts: all };
}

/** Only a client's own key is looked for. To get a cloud's token would be a call to that cloud. */
function clientKeysAlone(): Authorizers {
  const real = createAuthorizers();
  return {
    ...real,
    forAttempt: async (member, ...rest) =>
      member.token.source === "client" ? real.forAttempt(member, ...rest) : undefined,
  };
}

async function address(
  member: ProviderSettings,
  client: ClientRequest,
  { body }: Request,
): Promise<Partial<MemberAttempt>> {
  try {
    const attempt = await planAttempt(member, client, clientKeysAlone());
    const sent = await attempt.address(body);
    const path = splitPath(sent.setHeaders?.[":path"] ?? "").pathname;
    const modelIn = (bytes?: Uint8Array) => bytes && readJsonBody(bytes)?.model;
    const model = member.api.model ?? modelIn(sent.body) ?? modelIn(body);
    return { path, model, convertedTo: selectCall(member, client)?.converts?.server };
  } catch (error) {
    return refusalBy(error);
  }
}

function refusalBy(error: unknown): OwnAnswer {
  if (!(error instanceof Rejection)) throw error;
  return { status: error.refusal(DEFAULT_FORMAT).status, reason: error.message };
}

function pick(settings: PoolSettings, formats: FormatName[] | undefined, request: Request): Delivery {
  const picked = applyModelRules(settings, formats, request);
  if (picked.status || !formats) return picked;
  const client = readClientRequest(headersOf(request));
  try {
    changeFor(client, { formats })?.(request.body ?? new Uint8Array());
  } catch (error) {
    return refusalBy(error);
  }
  const conversion = conversionFor(client, formats);
  return { ...picked, convertedTo: conversion instanceof Rejection ? undefined : conversion?.server };
}

function applyModelRules(settings: PoolSettings, formats: FormatName[] | undefined, request: Request): Delivery {
  const list = listModels(settings, headersOf(request));
  if (list) return { status: list.status, reason: "the pool lists its models", body: JSON.stringify(list.body) };
  const { body } = request;
  const type = headerOf(request, "content-type") ?? "";
  if (!body?.length || (settings.http2 && /^application\/grpc/i.test(type))) return {};
  const refusing = ({ status, message }: Answer) => ({ status, reason: message });
  const isForm = /^multipart\//i.test(type);
  const isCompressed = !/^(?:identity)?$/i.test(headerOf(request, "content-encoding") ?? "");
  if (isCompressed && !isForm) return refusing(Answers.compressed);
  if (body.length > settings.maxBodyBytes) return refusing(Answers.tooLarge(settings.maxBodyBytes));

  const model = (name?: string) => settings.models.find((declared) => declared.name === name);
  const json = isForm && !opensObject(body) ? undefined : body;
  const demand = readDemand({ settings, model, labelOf: String }, { json, fallbacks: 0 });
  if ("answer" in demand)
    return refusing(demand.answer === Answers.noModel ? withoutModel(headersOf(request), formats) : demand.answer);
  if (!demand.model) return {};
  const { targets = [] } = model(demand.model) ?? settings.otherModels ?? {};
  return { targetModels: targets.length > 0 ? targets : [{ name: demand.model, weight: 1 }] };
}

function headersOf({ method, host, path, query, headers, body }: Request): HttpHeaders {
  const all = [[":method", [method]], [":authority", [host]], [":path", [path + query]], ...headers] as const;
  return create(HttpHeadersSchema, {
    headers: { headers: all.flatMap(([key, values]) => values.map((value) => ({ key, value }))) },
    endOfStream: !body?.length,
  });
}
