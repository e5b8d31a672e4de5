import { FormatError } from "../neutral/fields.js";
import { allowance, PART_BYTES } from "../neutral/limits.js";
import type { ReplyEvent } from "../neutral/reply.js";
import { ISSUER } from "./signatures.js";

/** One item of a delta's `tool_calls`. What the server left out is empty. */
export interface CallPiece {
  index?: number;
  id: string;
  name: string;
  text: string;
  signature?: string;
}

type OtherEvent = Extract<ReplyEvent, { type: "text" | "reasoning" | "signature" }>;

/**
 * Puts the pieces of a chat reply in order. A server may interleave its calls with each other and with text, while the
 * neutral model has one part after another. So whatever comes while a call is unfinished waits for that call's end.
 */
export class PartQueue {
  readonly #keep = allowance();
  readonly #byIndex = new Map<number, Call>();
  readonly #byId = new Map<string, Call>();
  readonly #sentIds = new Set<string>();
  #waiting: (Call | OtherEvent)[] = [];
  #next = 0;
  #lastCall?: Call;

  get hasCalls(): boolean {
    return this.#lastCall !== undefined;
  }

  add(event: OtherEvent): void {
    this.#keep(sizeOf(event));
    this.#waiting.push(event);
  }

  /** A plain reply has each call whole, whatever its index and id. */
  addPiece(piece: CallPiece, isWhole: boolean): void {
    const call = (isWhole ? undefined : this.#callFor(piece)) ?? this.#newCall(piece);
    this.#keep(call.add(piece));
    if (piece.index !== undefined && !this.#byIndex.has(piece.index)) this.#keep(PART_BYTES);
    if (piece.index !== undefined) this.#byIndex.set(piece.index, call);
    if (call.id) this.#byId.set(call.id, call);
    this.#lastCall = call;
  }

  /** The events that can be sent now. At the reply's end, that is all of them. */
  take(isEnd: boolean): ReplyEvent[] {
    const events: ReplyEvent[] = [];
    for (let part = this.#waiting[this.#next]; part; part = this.#waiting[++this.#next]) {
      if (part instanceof Call) {
        events.push(...part.take(isEnd, this.#sentIds));
        // The last call stays, as white space may follow its arguments.
        if (!isEnd && (!part.isFinished || this.#next === this.#waiting.length - 1)) return events;
      } else {
        this.#keep(-sizeOf(part));
        events.push(part);
      }
    }
    this.#waiting = [];
    this.#next = 0;
    return events;
  }

  /** Servers leave out indices and ids, give every call the same one, or make a new id for every piece. */
  #callFor({ index, id, name, text }: CallPiece): Call | undefined {
    const placed = index === undefined ? this.#lastCall : this.#byIndex.get(index);
    if (!placed) return name ? undefined : (this.#byId.get(id) ?? (id || text === "" ? undefined : this.#unfinished()));
    const call = id && placed.id && id !== placed.id ? (this.#byId.get(id) ?? (name ? undefined : placed)) : placed;
    if (!call?.isComplete) return call;
    if (name && name !== call.name) return undefined;
    if (id && id === call.id && text === call.text) return call;
    call.isNamedAgain ||= name !== "";
    return call.isNamedAgain && /\S/.test(text) ? undefined : call;
  }

  /** Some servers count their pieces in `index`. */
  #unfinished(): Call | undefined {
    return this.#lastCall?.isComplete ? undefined : this.#lastCall;
  }

  #newCall({ name }: CallPiece): Call {
    const call = new Call();
    if (!name && this.#lastCall?.isNamedAgain) call.name = this.#lastCall.name;
    this.#keep(PART_BYTES + call.name.length);
    this.#waiting.push(call);
    return call;
  }
}

function sizeOf(event: OtherEvent): number {
  return PART_BYTES + (event.type === "signature" ? event.signature.value : event.text).length;
}

class Call {
  id = "";
  name = "";
  text = "";
  /** The bracket that opened the arguments is closed. */
  isComplete = false;
  /** Its name came again after that, so further arguments are a second call of the same tool. */
  isNamedAgain = false;
  #signature?: string;
  #unsent = "";
  #isBlank = true;
  #isSent = false;
  #depth = 0;
  #isInString = false;
  #isEscaped = false;

  get isFinished(): boolean {
    return this.isComplete && this.#isSent;
  }

  /** Gives the size of what it has kept. */
  add({ id, name, text, signature }: CallPiece): number {
    const before = this.#size();
    this.id ||= id;
    this.#signature ||= signature;
    // A name comes whole, again with each piece, or in pieces.
    if (!this.#isSent) this.name = name.startsWith(this.name) ? name : this.name + name;
    const isRepeat = this.isComplete && text === this.text;
    if (!isRepeat && this.#isPlaceholder() && /\S/.test(text))
      [this.text, this.#unsent, this.isComplete] = ["", "", false];
    if (!isRepeat) this.#addText(text);
    return this.#size() - before;
  }

  /** A call is sent once its arguments begin, as its name may grow until then. A repeated id is left to be filled in. */
  take(isEnd: boolean, sentIds: Set<string>): ReplyEvent[] {
    if (!isEnd && !this.#isSent && (this.#isBlank || this.#isPlaceholder() || !this.name)) return [];
    if (!this.name && this.#isBlank) return [];
    if (!this.name) throw new FormatError("a tool call", "has no name");
    const events: ReplyEvent[] = [];
    if (!this.#isSent) {
      const signed = this.#signature && { signature: { issuer: ISSUER, value: this.#signature } };
      events.push({ type: "toolCall", id: sentIds.has(this.id) ? "" : this.id, name: this.name, ...signed });
      sentIds.add(this.id);
    }
    const text = this.#isBlank ? "{}" : this.#unsent;
    if (text) events.push({ type: "toolArguments", text });
    this.#isSent = true;
    this.#unsent = "";
    return events;
  }

  /** Some servers open a call with `{}`, and then send its real arguments. */
  #isPlaceholder(): boolean {
    return !this.#isSent && this.text === "{}";
  }

  #size(): number {
    return this.id.length + this.name.length + this.text.length + (this.#signature?.length ?? 0);
  }

  #addText(text: string): void {
    this.text += text;
    this.#unsent += text;
    this.#isBlank &&= !/\S/.test(text);
    for (let at = 0; at < text.length && !this.isComplete; at++) {
      const character = text[at];
      if (this.#isEscaped) this.#isEscaped = false;
      else if (character === '"') this.#isInString = !this.#isInString;
      else if (this.#isInString) this.#isEscaped = character === "\\";
      else if (character === "{") this.#depth++;
      else if (character === "}") this.isComplete = --this.#depth === 0;
    }
  }
}
