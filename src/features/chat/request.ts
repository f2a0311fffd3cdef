// Stored messages as a provider is sent them. The same messages always give the same request.
import {
  convertToModelMessages,
  getToolName,
  isToolUIPart,
  jsonSchema,
  type ModelMessage,
  type Tool,
  type ToolSet,
  type UIMessage,
} from "ai";
import { type ModelResult, modelText } from "../../contract/operations/model.ts";

type Output = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;

export const note = (text: string): string => `<whittle>\n${text}\n</whittle>`;

const GO_ON: ModelMessage = {
  role: "user",
  content: [{ type: "text", text: note("Your answer was cut off. Go on from where it stopped.") }],
};

function outputOf(output: unknown, showsImages: boolean): Output {
  const result = Object(output) as ModelResult;
  if (typeof result.status !== "string" || !result.whittle)
    return { type: "text", value: typeof output === "string" ? output : JSON.stringify(output ?? null) };
  const text = modelText({ ...result, whittle: undefined });
  if (!Array.isArray(result.content)) return { type: "text", value: text };
  const value = result.content.map(({ data, ...item }) =>
    showsImages && item.type === "image" && /^image\/(png|jpeg|gif|webp)$/.test(String(item.mimeType))
      ? { type: "file" as const, data: { type: "data" as const, data: String(data) }, mediaType: String(item.mimeType) }
      : {
          type: "text" as const,
          text:
            item.type === "text"
              ? String(item.text)
              : JSON.stringify(item, (key, each: unknown) => (key === "blob" ? "(bytes)" : each)),
        },
  );
  return showsImages ? { type: "content", value } : { type: "text", value: value.map((item) => item.text).join("\n") };
}

/** Providers take one system prompt, at the start, so later system messages go as notes. */
function sendable({ id, role, parts }: UIMessage): UIMessage {
  return {
    id,
    role: role === "system" ? "user" : role,
    parts: parts.map((part) => {
      if (part.type === "file" && !part.url.startsWith("data:"))
        return {
          type: "text",
          text: note(`A file (${part.mediaType}) is now in the workspace, at ${part.url.replace(/^\/files/, "")}.`),
        };
      return part.type === "text" && role === "system" ? { type: "text", text: note(part.text) } : part;
    }),
  };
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
    const steps = await convertToModelMessages([sendable(message)], { tools, ignoreIncompleteToolCalls: true });
    // A step that ends in text and is followed by another was cut off. Many models refuse a request that ends with their own words.
    for (const [n, step] of steps.entries()) {
      const next = steps[n + 1]?.role ?? (index === messages.length - 1 ? "assistant" : undefined);
      request.push(step, ...(step.role === "assistant" && next === "assistant" ? [GO_ON] : []));
    }
  }
  return request;
}
