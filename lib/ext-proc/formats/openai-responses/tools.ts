// Other formats know only functions, in one flat list. Responses also has namespaces, tools that take free text, and a
// search for further tools that the client runs. Each becomes a function, and a call of it gets its own form back.
import { defined, type Fields } from "../neutral/fields.js";
import { readCacheMark, readFunction } from "../neutral/openai-fields.js";
import type { ChatRequest, Tool } from "../neutral/request.js";

/** How the client knows a tool. */
export interface ToolForm {
  type: "function" | "custom" | "tool_search";
  name: string;
  namespace?: string;
}

export const TOOL_SEARCH = "tool_search";
const MAX_NAMESPACE_LENGTH = 256;
const HARMLESS = ["defer_loading", "allowed_callers", "output_schema"];
const FREE_TEXT = {
  type: "object",
  properties: { input: { type: "string", description: "The tool's whole input, as plain text." } },
  required: ["input"],
  additionalProperties: false,
};

export function flatName({ name, namespace }: Omit<ToolForm, "type">): string {
  return namespace ? `${namespace}__${name}` : name;
}

/** The flat name of the tool that a call or a choice names. */
export function readToolName(fields: Fields): string {
  return flatName({ name: fields.text("name") ?? fields.missing("name"), namespace: fields.text("namespace") });
}

/** The tools of a request, which its input can add to. */
export class ToolList {
  readonly #entries = new Map<string, { tool: Tool; form: ToolForm }>();

  /** Those that are not plain functions. */
  get forms(): ToolForm[] {
    return [...this.#entries.values()]
      .map(({ form }) => form)
      .filter((form) => form.type !== "function" || form.namespace);
  }

  /** Reads the `tools` of an object, and gives their flat names. */
  addFrom(owner: Fields): string[] {
    return owner.objects("tools").flatMap((fields) => {
      // Codex offers the search of OpenAI's cache in every request unless it is told not to, and works without it.
      if (fields.any("type") === "web_search" && fields.any("external_web_access") === false) return [];
      return fields.any("type") === "namespace" ? this.#addNamespace(fields) : [this.#add(fields)];
    });
  }

  /** The tools that the model may call, and which of them it must. */
  withChoice(body: Fields): Pick<ChatRequest, "tools" | "toolChoice"> {
    const tools = [...this.#entries.values()].map(({ tool }) => tool);
    if (typeof body.any("tool_choice") === "string") {
      return { tools, toolChoice: body.oneOf("tool_choice", ["auto", "none", "required"]) };
    }
    const choice = body.object("tool_choice");
    if (!choice) return { tools };
    if (choice.any("type") !== "allowed_tools") return { tools, toolChoice: { name: chosenName(choice) } };
    const names = new Set(choice.objects("tools").map(chosenName));
    const toolChoice = choice.oneOf("mode", ["auto", "required"]);
    choice.finish();
    return { tools: tools.filter(({ name }) => names.has(name)), toolChoice };
  }

  #addNamespace(fields: Fields): string[] {
    const [namespace, description] = [fields.text("name") ?? fields.missing("name"), fields.text("description")];
    if (namespace.length > MAX_NAMESPACE_LENGTH)
      fields.fail("name", `is longer than ${MAX_NAMESPACE_LENGTH} characters`);
    const names = fields.objects("tools").map((tool, index) => this.#add(tool, namespace, index ? "" : description));
    fields.finish();
    return names;
  }

  /** `preface` describes the namespace, and the model needs to read it only once. */
  #add(fields: Fields, namespace?: string, preface?: string): string {
    const type = fields.oneOf("type", ["function", "custom", TOOL_SEARCH]) ?? fields.missing("type");
    const own = { function: readFunction, custom: readCustomTool, tool_search: readToolSearch }[type](fields);
    const form = defined({ type, name: own.name, namespace });
    const [name, description] = [flatName(form), paragraphs(preface, own.description)];
    const earlier = this.#entries.get(name)?.form;
    if (earlier && (earlier.type !== type || earlier.name !== form.name)) fields.fail("name", "is another tool's too");
    this.#entries.set(name, { tool: defined({ ...own, name, description, cache: readCacheMark(fields) }), form });
    fields.finish(HARMLESS);
    return name;
  }
}

/** No other server enforces a grammar, so the model is shown it. */
function readCustomTool(fields: Fields): Tool {
  const format = fields.object("format");
  const isGrammar = format?.oneOf("type", ["text", "grammar"]) === "grammar";
  const rule = isGrammar
    ? `\`input\` must match this ${format.text("syntax")} grammar:\n${format.text("definition")}`
    : "";
  format?.finish();
  const description = paragraphs(fields.text("description"), rule);
  return { name: fields.text("name") ?? fields.missing("name"), description, parameters: FREE_TEXT };
}

function readToolSearch(fields: Fields): Tool {
  if (fields.text("execution") !== "client")
    fields.fail("type", `is "${TOOL_SEARCH}", which only a client can run here`);
  return { name: TOOL_SEARCH, description: fields.text("description"), parameters: fields.record("parameters") };
}

function chosenName(choice: Fields): string {
  choice.oneOf("type", ["function", "custom"]);
  const name = readToolName(choice);
  choice.finish();
  return name;
}

function paragraphs(...texts: (string | undefined)[]): string | undefined {
  return texts.filter(Boolean).join("\n\n") || undefined;
}
