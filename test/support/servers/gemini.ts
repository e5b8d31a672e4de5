import {
  anyObject,
  anything,
  base64,
  boolean,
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
  union,
} from "./rules.js";
import { newId, piecesOf, TOKENS } from "./scripted-model.js";

/** What Google documents for a call that Gemini did not make, as text and as the bytes that the field's type implies. */
const PLACEHOLDERS = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"].flatMap((text) => [
  text,
  btoa(text),
]);
const STATUSES = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  503: "UNAVAILABLE",
};

const name = matching(/^[a-zA-Z_][\w.:-]{0,127}$/);
const mimeType = matching(/^(image|audio|video|text)\/[\w.+-]+$|^application\/pdf$/);
const media = {
  inlineData: closed({ mimeType, data: base64 }),
  fileData: closed({ mimeType, fileUri: matching(/^(https?|gs):\/\//) }),
};
const part = union(
  {
    ...media,
    text: string,
    functionCall: closed({ name }, { args: anyObject, id: string }),
    functionResponse: closed({ name, response: anyObject }, { id: string, parts: list(union(media)) }),
  },
  { thought: boolean, thoughtSignature: matching(/^[\w+/-]+={0,2}$/) },
);

/** The subset of OpenAPI that the older fields take. */
function openApiSchema(value, path) {
  const plain =
    "type format title description nullable enum required default example pattern propertyOrdering minimum maximum minItems maxItems minLength maxLength";
  closed(
    {},
    {
      ...Object.fromEntries(plain.split(" ").map((key) => [key, anything])),
      items: openApiSchema,
      anyOf: list(openApiSchema),
      properties: (properties, at) => list(openApiSchema)(Object.values(properties), at),
    },
  )(value, path);
}

const declaration = closed(
  { name },
  { description: string, parameters: openApiSchema, parametersJsonSchema: anyObject },
);
const level = matching(/^(minimal|low|medium|high)$/i);
const request = closed(
  { contents: list(closed({ role: oneOf("user", "model"), parts: list(part, 1) }), 1) },
  {
    systemInstruction: closed({ parts: list(closed({ text: matching(/./s) }), 1) }, { role: string }),
    tools: list(closed({ functionDeclarations: list(declaration, 1, 512) })),
    toolConfig: closed({
      functionCallingConfig: closed(
        { mode: oneOf("AUTO", "ANY", "NONE", "VALIDATED") },
        { allowedFunctionNames: list(notBlank) },
      ),
    }),
    safetySettings: list(anyObject),
    generationConfig: closed(
      {},
      {
        maxOutputTokens: integer(1),
        temperature: number(0, 2),
        topP: number(0, 1),
        topK: integer(0),
        candidateCount: integer(1, 8),
        seed: integer(-(2 ** 31), 2 ** 31 - 1),
        presencePenalty: number(-2, 2),
        frequencyPenalty: number(-2, 2),
        stopSequences: list(matching(/./s), 0, 5),
        responseMimeType: oneOf("text/plain", "application/json"),
        responseSchema: openApiSchema,
        responseJsonSchema: anyObject,
        thinkingConfig: closed(
          {},
          { includeThoughts: boolean, thinkingBudget: integer(-1, 32_768), thinkingLevel: level },
        ),
      },
    ),
  },
);

const isGemini3 = (model) => /^gemini-([3-9])/.test(model);
const all = (content, key) => content?.parts.flatMap((each) => each[key] ?? []) ?? [];
const event = (data) => `data: ${JSON.stringify(data)}\r\n\r\n`;

/** Google's generateContent, on the Gemini API and on Vertex AI. */
export const gemini = {
  streamType: "text/event-stream",

  read(call) {
    request(call.json);
    const { contents, tools = [], toolConfig, generationConfig: config = {} } = call.json;
    const names = tools.flatMap((tool) => tool.functionDeclarations.map((each) => each.name));
    const { mode, allowedFunctionNames: allowed = [] } = toolConfig?.functionCallingConfig ?? {};
    refuseIf(hasDuplicates(names), "Duplicate function declaration found");
    refuseIf(mode && names.length === 0, "Function calling config is set without function_declarations.");
    refuseIf(
      allowed.length > 0 && !["ANY", "VALIDATED"].includes(mode),
      "Please set allowed_function_names only when function calling mode is ANY.",
    );
    refuseIf(
      allowed.some((each) => !names.includes(each)),
      "allowed_function_names should be a subset of the provided function_declarations.",
    );
    checkConfig(call.model, config, mode !== "NONE" && names.length > 0);
    checkContents(contents, call);
    const calls = all(contents.at(-2), "functionCall");
    const results = all(contents.at(-1), "functionResponse").map(({ response }, index) => ({
      call: { name: calls[index].name, input: calls[index].args ?? {} },
      text: Object.values(response).join(""),
    }));
    const wantsJson = config.responseMimeType === "application/json";
    return { tools: mode === "NONE" ? [] : names, results, wantsJson, thinks: config.thinkingConfig?.includeThoughts };
  },

  reply: (turn, call) =>
    response(
      partsOf(turn, call, (text) => (text ? [text] : [])),
      call,
      newId(""),
      turn,
    ),

  stream(turn, call) {
    const [id, parts] = [newId(""), partsOf(turn, call, piecesOf)];
    // The reason comes in a chunk of its own, after the calls. That is also where the signature of a text is.
    const last = { text: "", ...(turn.calls.length === 0 && { thoughtSignature: call.sign("") }) };
    const unsigned = (each) => (each.functionCall ? each : { ...each, thoughtSignature: undefined });
    return [...parts.map((each) => response([unsigned(each)], call, id)), response([last], call, id, turn)].map(event);
  },

  error(code, message) {
    const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "7s" }];
    return {
      body: { error: { code, message, status: STATUSES[code] ?? "INTERNAL", ...(code === 429 && { details }) } },
    };
  },

  streamError(message) {
    return event(this.error(503, message).body);
  },
};

function checkConfig(model, { thinkingConfig = {}, responseMimeType, responseSchema, responseJsonSchema }, hasTools) {
  const { thinkingBudget: budget, thinkingLevel: level, includeThoughts } = thinkingConfig;
  const isJson = responseMimeType === "application/json";
  refuseIf(
    (responseSchema ?? responseJsonSchema) && !isJson,
    "A response schema needs the response mime type 'application/json'.",
  );
  refuseIf(
    isJson && hasTools && !isGemini3(model),
    "Function calling with a response mime type: 'application/json' is unsupported",
  );
  refuseIf(level && budget !== undefined, "You can only set only one of thinking budget and thinking level.");
  refuseIf(level && !isGemini3(model), "Thinking level is not supported for this model.");
  refuseIf(
    budget === 0 && includeThoughts,
    "Thinking_config.include_thoughts is only enabled when thinking is enabled.",
  );
  refuseIf(budget === 0 && model.includes("-pro"), "Budget 0 is invalid. This model only works in thinking mode.");
  refuseIf(/minimal/i.test(level) && model.includes("-pro"), "Thinking level MINIMAL is not supported for this model.");
  refuseIf(
    budget > 24_576 && model.includes("2.5-flash"),
    "The thinking budget is invalid. Please choose a value between 0 and 24576.",
  );
}

function checkContents(contents, { kind, model, sign }) {
  const asked = contents.findLastIndex((each) => each.role === "user" && all(each, "functionResponse").length === 0);
  for (const [index, content] of contents.entries()) {
    const [calls, results] = [all(content, "functionCall"), all(content, "functionResponse")];
    const namesOf = (items) => items.map((each) => each.name).join();
    refuseIf(
      calls.length > 0 && (content.role !== "model" || contents[index - 1]?.role !== "user"),
      "Please ensure that function call turn comes immediately after a user turn or after a function response turn.",
    );
    refuseIf(
      results.length > 0 && (content.role !== "user" || all(contents[index - 1], "functionCall").length === 0),
      "Please ensure that function response turn comes immediately after a function call turn.",
    );
    const answers = contents[index + 1];
    refuseIf(
      calls.length > 0 &&
        (namesOf(calls) !== namesOf(all(answers, "functionResponse")) || answers.parts.length !== calls.length),
      "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.",
    );
    refuseIf(
      kind === "vertexai" && !isGemini3(model) && [...calls, ...results].some((each) => "id" in each),
      'Invalid JSON payload received. Unknown name "id"',
    );
    for (const { text, thoughtSignature: signature, functionCall } of content.parts) {
      refuseIf(text === "" && !signature, "Unable to submit request because it must have a text parameter.");
      refuseIf(
        signature && ![sign(functionCall ? "call" : ""), ...PLACEHOLDERS].includes(signature),
        "Corrupted thought signature.",
      );
    }
    const first = content.parts.find((each) => each.functionCall);
    refuseIf(
      isGemini3(model) && index > asked && first && !first.thoughtSignature,
      "Function call is missing a thought_signature in functionCall parts.",
    );
  }
}

/** Among parallel calls only the first is signed. A reply without calls has its signature on the last part. */
function partsOf({ reasoning, text, calls }, { sign }, split) {
  const parts = [
    ...split(reasoning).map((piece) => ({ text: piece, thought: true })),
    ...split(text).map((piece) => ({ text: piece })),
    ...calls.map(({ name, input }) => ({ functionCall: { name, args: input } })),
  ];
  const signed = parts.find((each) => each.functionCall) ?? parts.at(-1);
  return parts.map((each) =>
    each === signed ? { ...each, thoughtSignature: sign(each.functionCall ? "call" : "") } : each,
  );
}

function response(parts, { model }, responseId, ended?) {
  const counts = {
    cachedContentTokenCount: TOKENS.cached,
    candidatesTokenCount: TOKENS.output - TOKENS.reasoning,
    thoughtsTokenCount: TOKENS.reasoning,
    totalTokenCount: TOKENS.input + TOKENS.output,
  };
  const finishReason = ended && (ended.isCutOff ? "MAX_TOKENS" : "STOP");
  return {
    candidates: [{ content: { role: "model", parts }, finishReason, index: 0 }],
    usageMetadata: { promptTokenCount: TOKENS.input, totalTokenCount: TOKENS.input, ...(ended && counts) },
    modelVersion: model,
    responseId,
  };
}
