import { createHash } from "node:crypto";
import { Sha256 } from "@aws-crypto/sha256-js";
import { EventStreamCodec } from "@smithy/eventstream-codec";
import { SignatureV4 } from "@smithy/signature-v4";
import {
  checkCacheMarks,
  checkSampling,
  checkToolSchema,
  checkTurns,
  toolChoice as claudesToolChoice,
  effort,
  resultsOf,
  thinkingConfig,
  thinks,
} from "./claude-rules.js";
import {
  anyObject,
  anything,
  base64,
  boolean,
  checkClosedSchema,
  closed,
  hasDuplicates,
  integer,
  list,
  matching,
  notBlank,
  number,
  oneOf,
  refuseIf,
  string,
  tagged,
  union,
} from "./rules.js";
import { newId, piecesOf, TOKENS } from "./scripted-model.js";

export const AWS = {
  region: "us-east-1",
  credentials: { accessKeyId: "AKIDSTANDIN", secretAccessKey: "stand-in-secret" },
};
const ERROR_TYPES = {
  400: "ValidationException",
  403: "AccessDeniedException",
  404: "ResourceNotFoundException",
  429: "ThrottlingException",
  503: "ServiceUnavailableException",
};
const MAX_CLOCK_SKEW_MS = 5 * 60_000;

const name = matching(/^[a-zA-Z0-9_-]{1,64}$/);
const toolUseId = matching(/^[a-zA-Z0-9_.:-]{1,64}$/);
const cachePoint = closed({ type: oneOf("default") }, { ttl: oneOf("5m", "1h") });
const source = union({ bytes: base64, s3Location: closed({ uri: matching(/^s3:\/\//) }) });
const media = {
  image: closed({ format: oneOf("png", "jpeg", "gif", "webp"), source }),
  document: closed({
    format: oneOf("pdf", "csv", "doc", "docx", "xls", "xlsx", "html", "txt", "md"),
    name: matching(/^(?!.*\s\s)[a-zA-Z0-9\s()[\]-]{1,200}$/),
    source,
  }),
};
const toolResult = closed(
  { toolUseId, content: list(union({ ...media, text: string, json: anyObject })) },
  { status: oneOf("success", "error") },
);
const reasoningContent = union({
  reasoningText: closed({ text: string }, { signature: string }),
  redactedContent: base64,
});
const toolUse = closed({ toolUseId, name, input: anyObject });
const message = tagged("role", {
  user: closed({ content: list(union({ text: notBlank, cachePoint, toolResult, ...media }), 1) }),
  assistant: closed({ content: list(union({ text: notBlank, cachePoint, toolUse, reasoningContent }), 1) }),
});
const toolSpec = closed(
  { name, inputSchema: closed({ json: tagged("type", { object: anything }) }) },
  { description: matching(/./s), strict: boolean },
);
const jsonSchema = closed({ schema: string }, { name: string, description: string });
const request = closed(
  { messages: list(message, 1) },
  {
    system: list(union({ text: notBlank, cachePoint })),
    inferenceConfig: closed(
      {},
      { maxTokens: integer(1), temperature: number(0, 1), topP: number(0, 1), stopSequences: list(notBlank, 0, 2500) },
    ),
    toolConfig: closed(
      { tools: list(union({ toolSpec, cachePoint }), 1) },
      { toolChoice: union({ auto: closed({}), any: closed({}), tool: closed({ name }) }) },
    ),
    guardrailConfig: closed(
      { guardrailIdentifier: notBlank, guardrailVersion: notBlank },
      { trace: string, streamProcessingMode: oneOf("sync", "async") },
    ),
    outputConfig: closed(
      {},
      { effort, textFormat: closed({ type: oneOf("json_schema"), structure: closed({ jsonSchema }) }) },
    ),
    additionalModelRequestFields: anyObject,
    additionalModelResponseFieldPaths: list(matching(/^\//), 0, 10),
    requestMetadata: anyObject,
  },
);
const claudeFields = closed(
  {},
  {
    thinking: thinkingConfig,
    tool_choice: claudesToolChoice,
    top_k: integer(0),
    output_config: closed({ effort }),
    anthropic_beta: list(string),
  },
);

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

/** Bedrock's Converse and ConverseStream. */
export const bedrock = {
  streamType: "application/vnd.amazon.eventstream",

  read({ json, model, sign }) {
    request(json);
    const { messages, system = [], toolConfig, additionalModelRequestFields: extra = {} } = json;
    const { tools = [], toolChoice = {} } = toolConfig ?? {};
    const names = tools.flatMap((tool) => tool.toolSpec?.name ?? []);
    const blocks = messages.flatMap(({ content }) => content);
    checkMessages(messages);
    refuseIf(
      !toolConfig && blocks.some((block) => block.toolUse ?? block.toolResult),
      "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
    );
    refuseIf(hasDuplicates(names), "The tool is already defined at toolConfig.tools.");
    refuseIf(
      toolChoice.tool && !names.includes(toolChoice.tool.name),
      "The tool named in toolConfig.toolChoice is not defined.",
    );
    for (const section of [tools, system, blocks])
      refuseIf(section[0]?.cachePoint, "There is nothing available to cache.");
    const marks = [...tools, ...system, ...blocks].flatMap((block) => block.cachePoint ?? []);
    refuseIf(
      marks.length > 0 && !/anthropic|nova/.test(model),
      "You invoked an unsupported model or your request did not allow prompt caching.",
      403,
    );
    checkCacheMarks(marks);
    const schema = json.outputConfig?.textFormat?.structure.jsonSchema.schema;
    if (schema) checkClosedSchema(JSON.parse(schema), "outputConfig.textFormat");

    const turns = messages.map(({ role, content }) => ({ role, content: content.flatMap(asClaudes) }));
    if (model.includes("anthropic")) checkClaudesSettings(model, json);
    else checkOtherModel(model, json);
    checkTurns(model, turns, { thinking: extra.thinking, sign });
    return { tools: names, results: resultsOf(turns), wantsJson: Boolean(schema), thinks: thinks(extra.thinking) };
  },

  reply({ reasoning, text, calls, isCutOff }, { sign }) {
    const content = [
      ...(reasoning ? [{ reasoningContent: { reasoningText: { text: reasoning, signature: sign(reasoning) } } }] : []),
      ...(text ? [{ text }] : []),
      ...calls.map((call) => ({ toolUse: { toolUseId: newId("tooluse_"), ...call } })),
    ];
    const usage = {
      inputTokens: TOKENS.input - TOKENS.cached,
      cacheReadInputTokens: TOKENS.cached,
      cacheWriteInputTokens: 0,
      outputTokens: TOKENS.output,
      totalTokens: TOKENS.input + TOKENS.output,
    };
    const stopReason = isCutOff ? "max_tokens" : calls.length > 0 ? "tool_use" : "end_turn";
    return { output: { message: { role: "assistant", content } }, stopReason, usage, metrics: { latencyMs: 1 } };
  },

  stream(turn, call) {
    const { output, stopReason, usage, metrics } = this.reply(turn, call);
    return [
      ["messageStart", { role: "assistant" }],
      ...output.message.content.flatMap(blockEvents),
      ["messageStop", { stopReason }],
      ["metadata", { usage, metrics }],
    ].map(([type, payload]) => frame("event", type, { ...payload, p: "abcdefgh" }));
  },

  error: (status, message) => ({
    headers: {
      "x-amzn-errortype": `${ERROR_TYPES[status] ?? "InternalServerException"}:http://internal.amazon.com/coral/com.amazon.bedrock/`,
    },
    body: { message },
  }),

  streamError: (message) => frame("exception", "modelStreamErrorException", { message }),

  /** Signs what arrived, with the headers that the sender says it signed, and compares. */
  async authenticate({ method, url, headers, body }) {
    const signed = headers.authorization?.match(/SignedHeaders=([^,]+)/)?.[1].split(";") ?? [];
    refuseIf(!signed.includes("host") || !signed.includes("x-amz-date"), "Missing Authentication Token", 403);
    const signingDate = new Date(headers["x-amz-date"].replace(/(....)(..)(..)T(..)(..)/, "$1-$2-$3T$4:$5:"));
    refuseIf(!(Math.abs(Date.now() - signingDate) < MAX_CLOCK_SKEW_MS), "Signature expired", 403);
    const { pathname, searchParams } = new URL(`http://bedrock${url}`);
    const covered = Object.fromEntries(signed.map((header) => [header, headers[header] ?? ""]));
    // The signer would trust a stated hash, so the one that it gets is of the bytes that arrived.
    if ("x-amz-content-sha256" in covered)
      covered["x-amz-content-sha256"] = createHash("sha256").update(body).digest("hex");
    const signer = new SignatureV4({ ...AWS, service: "bedrock", sha256: Sha256, applyChecksum: false });
    const expected = await signer.sign(
      { method, path: pathname, query: Object.fromEntries(searchParams), headers: covered, body },
      { signingDate, signableHeaders: new Set(signed) },
    );
    refuseIf(
      expected.headers.authorization !== headers.authorization,
      "The request signature we calculated does not match the signature you provided.",
      403,
    );
  },
};

function checkMessages(messages) {
  refuseIf(messages[0].role !== "user", "A conversation must start with a user message.");
  for (const [index, { role, content }] of messages.entries()) {
    refuseIf(role === messages[index - 1]?.role, "A conversation must alternate between user and assistant roles.");
    const has = (key) => content.some((block) => key in block);
    refuseIf(has("document") && !has("text"), "A text block must be included when using documents.");
    refuseIf(
      content.some((block, at) => block.cachePoint && content[at - 1]?.reasoningContent),
      "Cache point cannot be inserted after reasoning block.",
    );
    refuseIf(
      content.some(
        ({ toolResult }) => toolResult?.status === "error" && !toolResult.content.some((each) => each.text !== ""),
      ),
      "The content field of a toolResult cannot be empty when status value is error.",
    );
  }
  const documents = messages.flatMap(({ content }) => content.flatMap((block) => block.document?.name ?? []));
  refuseIf(hasDuplicates(documents), "Messages can't contain duplicate document names.");
}

function checkClaudesSettings(
  model,
  { inferenceConfig, toolConfig, outputConfig, additionalModelRequestFields: extra = {} },
) {
  claudeFields(extra, "additionalModelRequestFields");
  refuseIf(
    extra.tool_choice && toolConfig?.toolChoice,
    "The additional field tool_choice/type conflicts with the existing field toolConfig.toolChoice.",
  );
  for (const { toolSpec } of toolConfig?.tools ?? []) if (toolSpec) checkToolSchema(toolSpec.inputSchema.json);
  // Nothing that AWS publishes says that this choice works, so the gateway must not rely on it.
  refuseIf(extra.tool_choice?.type === "none", "tool_choice: none is not supported");
  refuseIf(extra.tool_choice && !toolConfig, "tool_choice may only be specified while providing tools");
  checkSampling(model, {
    maxTokens: 4096,
    ...inferenceConfig,
    topK: extra.top_k,
    thinking: extra.thinking,
    effort: outputConfig?.effort ?? extra.output_config?.effort,
    forcesTool: Boolean(
      toolConfig?.toolChoice?.any ?? toolConfig?.toolChoice?.tool ?? ["any", "tool"].includes(extra.tool_choice?.type),
    ),
  });
}

function checkOtherModel(model, { inferenceConfig, additionalModelRequestFields: extra = {} }) {
  const limit = model.includes("nova") ? 10_000 : 8192;
  refuseIf(inferenceConfig?.maxTokens > limit, `The maximum tokens you requested exceeds the model limit of ${limit}.`);
  for (const key of ["thinking", "top_k", "tool_choice"])
    refuseIf(key in extra, `Malformed input request: extraneous key [${key}] is not permitted`);
}

function asClaudes({ text, toolUse, toolResult, reasoningContent, cachePoint }) {
  if (cachePoint) return [];
  if (toolUse) return { type: "tool_use", id: toolUse.toolUseId, ...toolUse };
  if (toolResult) return { type: "tool_result", tool_use_id: toolResult.toolUseId, content: toolResult.content };
  if (!reasoningContent) return { type: text ? "text" : "image", text };
  const { reasoningText, redactedContent } = reasoningContent;
  if (redactedContent) return { type: "redacted_thinking", data: redactedContent };
  return { type: "thinking", thinking: reasoningText.text, signature: reasoningText.signature };
}

/** Only a tool call has an event that starts it. */
function blockEvents({ text, reasoningContent, toolUse }, contentBlockIndex) {
  const { input, ...start } = toolUse ?? {};
  const { text: reasoning, signature } = reasoningContent?.reasoningText ?? {};
  const json = JSON.stringify(input);
  const deltas = [
    ...piecesOf(text).map((piece) => ({ text: piece })),
    ...piecesOf(reasoning).map((piece) => ({ reasoningContent: { text: piece } })),
    ...(signature ? [{ reasoningContent: { signature } }] : []),
    ...(json === "{}" ? [""] : piecesOf(json)).map((piece) => ({ toolUse: { input: piece } })),
  ];
  return [
    ...(toolUse ? [["contentBlockStart", { contentBlockIndex, start: { toolUse: start } }]] : []),
    ...deltas.map((delta) => ["contentBlockDelta", { contentBlockIndex, delta }]),
    ["contentBlockStop", { contentBlockIndex }],
  ];
}

export function frame(kind, type, payload) {
  const values = { [`:${kind}-type`]: type, ":content-type": "application/json", ":message-type": kind };
  const headers = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, { type: "string", value }]));
  return codec.encode({ headers, body: Buffer.from(JSON.stringify(payload)) });
}
