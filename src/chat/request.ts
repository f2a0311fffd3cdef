// Stored messages as a provider is sent them. The same messages always give the same request.
import {
  convertToModelMessages,
  type FileUIPart,
  type TextUIPart,
  getToolName,
  isToolUIPart,
  jsonSchema,
  type ModelMessage,
  type Tool,
  type ToolSet,
  type UIMessage,
} from "ai";
import { Buffer } from "node:buffer";
import { LIMITS } from "../../capabilities/limits.ts";
import { modelOutput, type ModelResult } from "../contract/model-result.ts";
import { clip } from "./toolbox/results.ts";
import type { Messages, Node } from "./transcript/messages.ts";
import type { Window } from "./transcript/window.ts";

type Output = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;

export const note = (text: string): string => `<whittle>\n${text}\n</whittle>`;

const GO_ON: ModelMessage = {
  role: "user",
  content: [{ type: "text", text: note("Your answer was cut off. Go on from where it stopped.") }],
};

function outputOf(output: unknown, showsImages: boolean): Output {
  const { whittle, ...result } = Object(output) as ModelResult;
  if (whittle) return modelOutput(result, showsImages);
  return { type: "text", value: typeof output === "string" ? output : JSON.stringify(output ?? null) };
}

/** One file that a provider refuses would fail every later turn too, so only those that it takes are sent as files. */
function sendableFile(part: FileUIPart, takesPdf: boolean): FileUIPart | TextUIPart {
  const { url, mediaType, filename = "A file" } = part;
  const told = (text: string): TextUIPart => ({ type: "text", text: note(`${filename} (${mediaType}) ${text}`) });
  if (!url.startsWith("data:")) return told(`is now in the workspace, at ${url.replace(/^\/files/, "")}.`);
  if (/^image\/(png|jpeg|gif|webp)$/.test(mediaType) || (takesPdf && mediaType === "application/pdf")) return part;
  if (!/^text\/|[/+](json|xml|yaml|javascript)\b/.test(mediaType))
    return told("is attached, in a form that you cannot read.");
  return told(
    `is attached:\n${clip(Buffer.from(url.slice(url.indexOf(",") + 1), "base64").toString(), 3 * LIMITS.modelCharacters)}`,
  );
}

/** Providers take one system prompt, at the start, so later system messages go as notes. */
function sendable({ id, role, parts }: UIMessage, takesPdf: boolean): UIMessage {
  return {
    id,
    role: role === "system" ? "user" : role,
    parts: parts.map((part) => {
      if (part.type === "file") return sendableFile(part, takesPdf);

      return part.type === "text" && role === "system" ? { type: "text", text: note(part.text) } : part;
    }),
  };
}

/** A window with its summary and reminders in their places. */
export function withNotes(
  messages: Messages,
  { summary, nodes }: Window,
  reminderOn: (node: Node) => string | undefined = () => undefined,
): UIMessage[] {
  const opening: UIMessage[] = summary
    ? [{ id: "summary", role: "system", parts: [{ type: "text", text: `What came before:\n${summary.summary}` }] }]
    : [];
  return opening.concat(
    nodes.map((node) => {
      const message = messages.read(node);
      const reminder = reminderOn(node);
      return reminder
        ? {
            ...message,
            parts: [...message.parts, { type: "text", text: node.role === "system" ? reminder : note(reminder) }],
          }
        : message;
    }),
  );
}

export async function requestOf(messages: UIMessage[], showsImages: boolean): Promise<ModelMessage[]> {
  const names = messages.flatMap(({ parts }) => parts.filter(isToolUIPart).map((part) => getToolName(part)));
  const converter = {
    inputSchema: jsonSchema({}),
    toModelOutput: ({ output }: { output: unknown }) => outputOf(output, showsImages),
  };
  const tools: ToolSet = Object.fromEntries(names.map((name) => [name, converter]));
  const request: ModelMessage[] = [];
  for (const [index, message] of messages.entries()) {
    const steps = await convertToModelMessages([sendable(message, showsImages)], {
      tools,
      ignoreIncompleteToolCalls: true,
    });
    // A step that ends in text and is followed by another was cut off. Many models refuse a request that ends with their own words.
    for (const [n, step] of steps.entries()) {
      const next = steps[n + 1]?.role ?? (index === messages.length - 1 ? "assistant" : undefined);
      request.push(step, ...(step.role === "assistant" && next === "assistant" ? [GO_ON] : []));
    }
  }
  return request;
}
