// What Claude models demand of a request, whether Anthropic or Bedrock serves them.
import { boolean, closed, hasDuplicates, integer, nullable, oneOf, refuseIf, string, tagged } from "./rules.js";

const display = nullable(oneOf("summarized", "omitted"));
const serial = { disable_parallel_tool_use: boolean };

export const toolId = /^[a-zA-Z0-9_-]+$/;
export const effort = oneOf("low", "medium", "high", "xhigh", "max");
export const thinkingConfig = tagged("type", {
  enabled: closed({ budget_tokens: integer(1024) }, { display }),
  adaptive: closed({}, { display }),
  disabled: closed({}),
});
export const toolChoice = tagged("type", {
  auto: closed({}, serial),
  any: closed({}, serial),
  tool: closed({ name: string }, serial),
  none: closed({}),
});

export const thinks = (thinking) => thinking !== undefined && thinking.type !== "disabled";

/** 4.5 for `claude-sonnet-4-5-20250929`. A name without a version follows no rule that depends on one. */
function versionOf(model) {
  const [, major, minor = 0] = model.match(/claude-[a-z]+-(\d)(?:-(\d)(?!\d))?/) ?? [];
  return Number(`${major}.${minor}`);
}

export function checkSampling(model, { thinking, effort, maxTokens, temperature, topP, topK, forcesTool }) {
  const version = versionOf(model);
  const limit = version < 4.5 && model.includes("opus") ? 32_000 : version < 4.6 ? 64_000 : 128_000;
  refuseIf(
    maxTokens > limit,
    `max_tokens: ${maxTokens} > ${limit}, which is the maximum allowed number of output tokens`,
  );
  const isTuned = (temperature ?? 1) !== 1 || topK !== undefined;
  refuseIf(
    version > 4.6 && (isTuned || topP < 0.99),
    "`temperature`, `top_p` and `top_k` are deprecated for this model.",
  );
  refuseIf(
    version >= 4.1 && version <= 4.6 && temperature !== undefined && topP !== undefined,
    "`temperature` and `top_p` cannot both be specified for this model.",
  );
  refuseIf(version < 4.6 && effort && !model.includes("opus-4-5"), "This model does not support the effort parameter.");
  if (!thinks(thinking)) return;
  refuseIf(thinking.type === "adaptive" && version < 4.6, "adaptive thinking is not supported on this model");
  refuseIf(thinking.type === "enabled" && version > 4.6, '"thinking.type.enabled" is not supported for this model.');
  refuseIf(thinking.budget_tokens >= maxTokens, "`max_tokens` must be greater than `thinking.budget_tokens`.");
  refuseIf(isTuned || topP < 0.95, "`temperature` may only be set to 1 when thinking is enabled.");
  refuseIf(thinking.type === "enabled" && forcesTool, "Thinking may not be enabled when tool_choice forces tool use.");
}

export function checkToolSchema(schema) {
  refuseIf(
    schema.oneOf ?? schema.allOf ?? schema.anyOf,
    "input_schema does not support oneOf, allOf, or anyOf at the top level",
  );
}

/** Newer models take a system message after the user's, if the assistant's or nothing follows. */
export function checkSystemMessages(model, turns) {
  for (const [index, { role }] of turns.entries()) {
    if (role !== "system") continue;
    refuseIf(!(versionOf(model) >= 4.8) || /sonnet-5$/.test(model), "role 'system' is not supported on this model");
    refuseIf(
      turns[index - 1]?.role !== "user" || turns[index + 1]?.role === "user",
      `messages.${index}: role 'system' must follow a 'user' message, and precede an 'assistant' message or end the array`,
    );
  }
}

/** `turns` alternate, and hold blocks as the Messages API writes them. */
export function checkTurns(model, turns, { thinking, sign }) {
  const blocks = turns.flatMap(({ content }) => content);
  refuseIf(hasDuplicates(idsOf(blocks, "tool_use", "id")), "`tool_use` ids must be unique");
  for (const block of blocks) {
    const isForged = block.type === "thinking" && block.signature !== sign(block.thinking);
    refuseIf(isForged, "Invalid `signature` in `thinking` block");
    refuseIf(
      block.type === "redacted_thinking" && block.data !== sign(""),
      "Invalid `data` in `redacted_thinking` block",
    );
  }
  for (let index = 0; index <= turns.length; index++) checkResults(turns[index - 1], turns[index], index);
  const last = turns.at(-1);
  if (last.role === "assistant") {
    refuseIf(versionOf(model) >= 4.6 || thinks(thinking), "This model does not support assistant message prefill.");
    refuseIf(
      /\s$/.test(last.content.at(-1)?.text ?? ""),
      "final assistant content cannot end with trailing whitespace",
    );
  }
  if (thinking?.type !== "enabled") return;
  // The steps of a tool loop are one turn of the assistant, which has to open with its thinking.
  const asked = turns.findLastIndex(({ role, content }) => role === "user" && content[0]?.type !== "tool_result");
  const opening = turns[asked + 1]?.content[0]?.type;
  refuseIf(
    opening && !opening.endsWith("thinking"),
    `Expected \`thinking\` or \`redacted_thinking\`, but found \`${opening}\`.`,
  );
}

function checkResults(before, turn, index) {
  const calls = idsOf(before?.content ?? [], "tool_use", "id");
  const results = idsOf(turn?.content ?? [], "tool_result", "tool_use_id");
  const leading = idsOf(turn?.content.slice(0, results.length) ?? [], "tool_result", "tool_use_id");
  refuseIf(hasDuplicates(results), `messages.${index}: each tool_use must have a single result`);
  refuseIf(
    results.some((id) => !calls.includes(id)),
    `messages.${index}: unexpected \`tool_use_id\` found in \`tool_result\` blocks`,
  );
  refuseIf(
    calls.some((id) => !leading.includes(id)),
    `messages.${index - 1}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after`,
  );
}

const idsOf = (blocks, type, key) => blocks.filter((block) => block.type === type).map((block) => block[key]);

/** `marks` are in the order of the prompt: tools, system, messages. */
export function checkCacheMarks(marks) {
  refuseIf(marks.length > 4, `A maximum of 4 blocks with cache_control may be provided. Found ${marks.length}.`);
  refuseIf(
    marks.some(({ ttl }, index) => ttl === "1h" && index > 0 && marks[index - 1].ttl !== "1h"),
    "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block",
  );
}

export const blocksOf = (content = []) => (typeof content === "string" ? [{ type: "text", text: content }] : content);

/** The results in the last turn, each with its call. */
export function resultsOf(turns) {
  return turns
    .at(-1)
    .content.filter(({ type }) => type === "tool_result")
    .map(({ tool_use_id, content }) => ({
      call: turns.at(-2).content.find(({ id }) => id === tool_use_id),
      text: blocksOf(content)
        .map(({ text }) => text)
        .join(""),
    }));
}
