// A conversation as a provider is sent it. Whatever is stored, the request is one that providers take. The same messages
// always give the same request, and more messages only add to its end.
import {
  type AssistantContent,
  getToolName,
  isToolUIPart,
  type ModelMessage,
  type ToolCallPart,
  type ToolResultPart,
  type UIMessage,
} from "ai";
import { createHash } from "node:crypto";
import { isObject } from "../../../runtime/json/schema.ts";
import { type Item, modelItems, modelOutput, type ModelResult, NO_TEXT } from "../../contract/model-result.ts";
import type { ModelTool } from "../../contract/operations/model.ts";
import { sha256 } from "../../storage/ids.ts";
import { listable, sentName, withoutSchema } from "../toolbox/schemas.ts";
import { type CallPart, isSaid, stepsOf } from "../transcript/messages.ts";
import { RequestFiles } from "./files.ts";
import type { Model } from "./model.ts";
import { sendableThinking } from "./thinking.ts";

export interface Conversation {
  system: string;
  /** Those that are listed. */
  tools: ModelTool[];
  /** The session's, listed or not. A newer one than the list can still be called. */
  ownTools: string[];
  messages: UIMessage[];
}

export interface ModelRequest extends Omit<Conversation, "messages"> {
  messages: ModelMessage[];
  /** By the name that each tool is listed under. A client may give one that providers refuse. */
  realNames: Map<string, string>;
  /** The digest of it all. */
  prefix: string;
  /** The ids that a new call must not have. */
  callIds: Set<string>;
  isCrowded: boolean;
  asksForTokenCounts: boolean;
  /** The things in it that could be left out, by the names that `isRefused` knows. */
  contents: {
    files: RequestFiles["sent"];
    thinking: string[];
    schemas: { thing: string; name: string; at: number }[];
  };
}

export const TOKEN_COUNTS = "token counts";

export const note = (text: string): string => `<whittle>\n${text}\n</whittle>`;

const CUT_OFF = "Your answer was cut off. Go on from where it stopped.";
const UNANSWERED = "This call got no result.";

/** Half of a surrogate pair is not Unicode, and providers cannot parse JSON that has one. */
function wellFormed<T>(value: T): T {
  if (typeof value === "string") return value.toWellFormed() as T;
  if (Array.isArray(value)) return value.map(wellFormed) as T;
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(wellFormed)) as T;
}

/** What a call gave, as a model reads it. */
export function itemsOf(call: CallPart, showImage?: (base64: string) => Item): Item[] {
  const { whittle, ...result } = Object(call.output) as ModelResult;
  // A client's output may have that key too.
  const isOurs = whittle === true && typeof result.status === "string" && typeof (result.message ?? "") === "string";
  if (isOurs && call.state === "output-available") return modelItems(result, showImage);
  const output = typeof call.output === "string" ? call.output : JSON.stringify(call.output ?? null);
  const text = call.state === "output-available" ? output : (call.errorText ?? UNANSWERED);
  return [{ type: "text", text: text.trim() ? text : NO_TEXT }];
}

class RequestBuilder {
  readonly messages: ModelMessage[] = [];
  readonly files: RequestFiles;
  readonly thinking: string[] = [];
  readonly callIds = new Set<string>();
  readonly #hash = createHash("sha256");

  constructor(
    private readonly model: Model,
    private readonly isRefused: (thing: string) => boolean,
    opening: unknown,
  ) {
    this.files = new RequestFiles(model.isClaude, isRefused);
    this.#hash.update(JSON.stringify([model.name, opening]));
  }

  get prefix(): string {
    return this.#hash.copy().digest("hex").slice(0, 32);
  }

  add({ id, role, parts }: UIMessage): void {
    this.files.place = id;
    if (role !== "assistant") return this.#say(this.#itemsOf(role, parts));
    for (const [n, step] of stepsOf(parts).entries()) this.#addStep(`${id}/${n}`, step, n > 0 ? CUT_OFF : "Go on.");
  }

  /** Many models refuse a request that ends with their own words, or starts with them, or has them twice in a row. */
  handOver(words = CUT_OFF): void {
    if ((this.messages.at(-1)?.role ?? "assistant") === "assistant") this.#say([{ type: "text", text: note(words) }]);
  }

  /** Providers take one system prompt, at the start, so later system messages go as notes. */
  #itemsOf(role: UIMessage["role"], parts: UIMessage["parts"]): Item[] {
    const items = parts.flatMap((part): Item | [] => {
      if (part.type === "file") {
        const file = this.files.attached(part);
        return typeof file === "string" ? { type: "text", text: note(file) } : file;
      }
      if (part.type !== "text" || !part.text.trim()) return [];
      return { type: "text", text: role === "system" ? note(part.text) : part.text };
    });
    return items.length > 0 ? items : [{ type: "text", text: NO_TEXT }];
  }

  /** Some open models take only roles that alternate, and no user's message straight after a tool's. */
  #say(items: Item[]): void {
    const last = this.messages.at(-1);
    if (last?.role === "tool" && !this.model.isClaude)
      this.#push({ role: "assistant", content: [{ type: "text", text: "(stopped)" }] });
    if (last?.role !== "user") return this.#push({ role: "user", content: items });
    const more = wellFormed(items);
    this.#hash.update(JSON.stringify(more));
    last.content = [...(last.content as Item[]), ...more];
  }

  #addStep(place: string, step: UIMessage["parts"], handOver: string): void {
    if (!step.some(isSaid)) return;
    this.handOver(handOver);
    const thinking = sendableThinking(step, this.prefix, this.model.isClaude);
    const sendsThinking = thinking !== undefined && !this.isRefused(thinking);
    if (sendsThinking) this.thinking.push(thinking);
    this.files.markAnswered();

    const content: Exclude<AssistantContent, string> = [];
    const results: ToolResultPart[] = [];
    for (const part of step) {
      if (part.type === "reasoning" && sendsThinking)
        content.push({ type: "reasoning", text: part.text, providerOptions: part.providerMetadata });
      if (!isSaid(part)) continue;
      if (part.type === "text") content.push({ type: "text", text: part.text, providerOptions: part.providerMetadata });
      if (!isToolUIPart(part)) continue;
      const call = this.#callOf(part, `${place}/${results.length}`);
      content.push(call);
      results.push(this.#resultOf(part, call));
    }
    this.#push({ role: "assistant", content });
    if (results.length > 0) this.#push({ role: "tool", content: results });
  }

  /** A model can make up any name or input, and an id may be from another provider, or have been stored twice. */
  #callOf(part: CallPart, place: string): ToolCallPart {
    const { toolCallId: id, input } = part;
    const toolCallId =
      this.model.callIdForm.test(id) && !this.callIds.has(id) ? id : sha256(`${place}/${id}`).slice(0, 9);
    this.callIds.add(id).add(toolCallId);
    return {
      type: "tool-call",
      toolCallId,
      toolName: sentName(getToolName(part)),
      input: isObject(input) ? input : {},
      providerOptions: part.callProviderMetadata,
    };
  }

  #resultOf(part: CallPart, { toolCallId, toolName }: ToolCallPart): ToolResultPart {
    // The others take a tool's result as text alone.
    const output = modelOutput(itemsOf(part, this.model.isClaude ? this.files.returned : undefined));
    if (output.type !== "text") return { type: "tool-result", toolCallId, toolName, output };
    // Gemini parses a result that is JSON, and takes a $ref in it for one of its own.
    const value = !this.model.isClaude && output.value.includes('"$ref"') ? `Result:\n${output.value}` : output.value;
    const type = part.state === "output-available" ? "text" : "error-text";
    return { type: "tool-result", toolCallId, toolName, output: { type, value } };
  }

  #push(message: ModelMessage): void {
    const sent = wellFormed(message);
    this.#hash.update(JSON.stringify(sent));
    this.messages.push(sent);
  }
}

export function requestOf(
  conversation: Conversation,
  model: Model,
  isRefused: (thing: string) => boolean,
): ModelRequest {
  const system = conversation.system.toWellFormed();
  const schemas: ModelRequest["contents"]["schemas"] = [];
  const realNames = new Map<string, string>();
  for (const { name } of conversation.tools)
    if (name === sentName(name) || !realNames.has(sentName(name))) realNames.set(sentName(name), name);
  const listed = conversation.tools.filter(({ name }) => realNames.get(sentName(name)) === name);
  // A list may have been recorded by a release that listed less carefully.
  const tools = listed.map((each, at) => {
    const tool = wellFormed(listable({ ...each, name: sentName(each.name) }));
    if (tool.name.startsWith("whittle_")) return tool;
    const thing = `schema ${JSON.stringify(tool.inputSchema)}`;
    if (isRefused(thing)) return withoutSchema(tool);
    schemas.push({ thing, name: tool.name, at });
    return tool;
  });
  const builder = new RequestBuilder(model, isRefused, [system, tools]);
  for (const message of conversation.messages) builder.add(message);
  builder.handOver();
  const { messages, prefix, callIds, files, thinking } = builder;
  return {
    system,
    tools,
    ownTools: conversation.ownTools,
    realNames,
    messages,
    prefix,
    callIds,
    isCrowded: files.isCrowded,
    asksForTokenCounts: !isRefused(TOKEN_COUNTS),
    contents: { files: files.sent, thinking, schemas },
  };
}
