import { createHash } from "node:crypto";
import { argumentsOf, type DialogueTurn, PLACEHOLDER_TEXT } from "../neutral/dialogue.js";
import type { AssistantPart, CacheMark, MediaPart, ToolResultPart, UserPart } from "../neutral/request.js";
import { type Block, cachePoint, mediaWriter } from "./blocks.js";
import type { Model } from "./models.js";

type Part = UserPart | AssistantPart;
type WriteMedia = (part: MediaPart) => Block;

interface Message {
  role: DialogueTurn["role"];
  content: Block[];
}

/** Bedrock refuses blank text in a result, and a failed result with no content. */
const NO_OUTPUT = "(no output)";

/** `finalMark` is a cache mark for the end of the last message. */
export function writeMessages(turns: DialogueTurn[], finalMark: CacheMark | undefined, model: Model): Message[] {
  const writeMedia = mediaWriter();
  const messages = turns.map(({ role, parts }): Message => {
    const content: Block[] = [];
    for (const part of model.takesRichResults ? parts : withPlainResults(parts)) {
      content.push(blockOf(part, model, writeMedia));
      addCachePoint(content, markOf(part), model);
    }
    // Bedrock refuses a document in a message without text.
    if (content.some(({ document }) => document) && !content.some(({ text }) => text))
      content.push({ text: PLACEHOLDER_TEXT });
    return { role, content };
  });
  const last = messages.at(-1);
  const prefill = last?.role === "assistant" ? last.content.filter((block) => !block.cachePoint).at(-1) : undefined;
  // Claude refuses a prefill that ends in white space.
  if (prefill?.text) prefill.text = prefill.text.trimEnd();
  if (last) addCachePoint(last.content, finalMark, model);
  return model.family === "llama" || model.family === "mistral" ? messages.flatMap(withToolBlocksApart) : messages;
}

function blockOf(part: Part, model: Model, writeMedia: WriteMedia): Block {
  switch (part.type) {
    case "text":
      return { text: part.text };
    case "image":
    case "document":
      return writeMedia(part);
    case "reasoning": {
      const { text, signature } = part;
      if (signature?.redacted) return { reasoningContent: { redactedContent: signature.value } };
      return { reasoningContent: { reasoningText: { text, signature: signature?.value } } };
    }
    case "toolCall":
      return { toolUse: { toolUseId: idFor(part.id, model), name: part.name, input: argumentsOf(part) } };
    case "toolResult": {
      const content = part.content.filter((each) => each.type !== "text" || /\S/.test(each.text));
      const toolResult = {
        toolUseId: idFor(part.callId, model),
        content: content.length > 0 ? content.map((each) => blockOf(each, model, writeMedia)) : [{ text: NO_OUTPUT }],
        status: part.isError ? "error" : undefined,
      };
      return { toolResult };
    }
  }
}

/** Mistral's models take only ids of nine letters and digits. */
function idFor(id: string, { family }: Model): string {
  return family === "mistral" ? createHash("sha256").update(id).digest("hex").slice(0, 9) : id;
}

/** Says in words that a tool failed, and moves the media of results to after the last result. */
function withPlainResults(parts: Part[]): Part[] {
  const results = parts.filter((part) => part.type === "toolResult");
  const plain = ({ callId, content, isError }: ToolResultPart): ToolResultPart => {
    const texts = content.filter((part) => part.type === "text");
    return { type: "toolResult", callId, content: isError ? [{ type: "text", text: "Error:" }, ...texts] : texts };
  };
  const media = results.flatMap(({ content }) => content.filter((part) => part.type !== "text"));
  return [...results.map(plain), ...media, ...parts.slice(results.length)];
}

/** A result cannot hold a cache point, so a mark inside it goes after it. */
function markOf(part: Part): CacheMark | undefined {
  if (part.type === "reasoning") return undefined;
  return part.cache ?? (part.type === "toolResult" ? part.content.find(({ cache }) => cache)?.cache : undefined);
}

/** Bedrock refuses a point after reasoning or after a document that is no PDF. Nova takes one only after text. */
function addCachePoint(content: Block[], mark: CacheMark | undefined, model: Model): void {
  const { text, document, reasoningContent, cachePoint: point } = content.at(-1) ?? {};
  const isRefused = model.nova ? !text : point || reasoningContent || (document && document.format !== "pdf");
  if (!isRefused) content.push(...cachePoint(mark, model));
}

/** Llama and Mistral refuse a message that has both tool blocks and others, and the roles must still alternate. */
function withToolBlocksApart({ role, content }: Message): Message[] {
  const isTool = (block: Block) => block.toolUse ?? block.toolResult;
  const [tools, others] = [content.filter(isTool), content.filter((block) => !isTool(block))];
  if (tools.length === 0 || others.length === 0) return [{ role, content }];
  return [
    { role, content: role === "user" ? tools : others },
    { role: role === "user" ? "assistant" : "user", content: [{ text: PLACEHOLDER_TEXT }] },
    { role, content: role === "user" ? others : tools },
  ];
}
