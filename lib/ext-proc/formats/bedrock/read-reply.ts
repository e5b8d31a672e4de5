import { isObject } from "../../../../schemas/admission/json.js";
import { Fields } from "../neutral/fields.js";
import { printJson } from "../neutral/json-text.js";
import type { ReplyEvent } from "../neutral/reply.js";
import { ReplyBuilder } from "./reply-builder.js";

export function readReply(body: unknown): ReplyEvent[] {
  const reply = new Fields(body);
  const output = reply.object("output") ?? reply.missing("output");
  const builder = new ReplyBuilder();
  const blocks = output.object("message")?.objects("content") ?? [];
  const events = blocks.flatMap((block) => [...readBlock(block, builder), ...builder.endBlock()]);
  builder.noteStop(reply);
  builder.noteUsage(reply);
  return [{ type: "start", id: "", model: "" }, ...events, ...builder.end()];
}

function readBlock(block: Fields, builder: ReplyBuilder): ReplyEvent[] {
  const [toolUse, reasoning] = [block.object("toolUse"), block.object("reasoningContent")];
  if (toolUse) return [...builder.startCall(toolUse), ...builder.addArguments(printJson(toolUse.any("input") ?? {}))];
  if (reasoning) return builder.addReasoning(reasoning.object("reasoningText") ?? reasoning);
  const texts = block.object("citationsContent")?.objects("content") ?? [block];
  return texts.flatMap((each) => builder.addText(each.text("text")));
}

/** The error's type is in a header. AWS's front end, which refuses bad credentials, writes the key with a capital. */
export function readError(body: unknown): { message?: string } {
  const message = isObject(body) ? (body.message ?? body.Message) : undefined;
  return typeof message === "string" ? { message } : {};
}
