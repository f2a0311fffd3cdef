// What an outside tool's result comes to, as a value or as the words of a failure.
import { type Fields, isObject } from "../../../runtime/json/schema.ts";
import { parseWhole } from "./wire.ts";

/** Many servers send null for a field that they mean to leave out. */
function withoutNulls(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
}

function contentOf({ content }: Fields): Fields[] {
  return [content].flat().flatMap<Fields>((item) => {
    if (item === null || item === undefined) return [];
    if (!isObject(item)) return { type: "text", text: item };
    return withoutNulls(isObject(item.resource) ? { ...item, resource: withoutNulls(item.resource) } : item);
  });
}

function textIn(content: Fields[]): string {
  return content
    .filter(({ type }) => type === "text")
    .map(({ text = "" }) => (typeof text === "string" ? text : JSON.stringify(text)))
    .join("\n");
}

/** The structured fields stay where a program expects them. */
function withContent(structured: unknown, content: Fields[]): unknown {
  if (!isObject(structured)) return { structuredContent: structured, content };
  if (!("content" in structured)) return { ...structured, content };
  const isThere = JSON.stringify(structured.content) === JSON.stringify(content);
  return isThere ? structured : { ...structured, _content: content };
}

/** Structured content; else text, parsed if it is a JSON object or list; else the content, in the shape that passes through. */
export function valueOf(result: unknown): unknown {
  if (!isObject(result)) return result ?? null;
  const content = contentOf(result);
  const isText = content.every(({ type }) => type === "text");
  const structured = result.structuredContent;
  if (structured !== undefined && structured !== null) return isText ? structured : withContent(structured, content);
  if (!isText) return { content };
  const text = textIn(content);
  if (content.length === 0 || (structured === null && text === "null")) return null;
  try {
    return /^\s*[[{]/.test(text) ? parseWhole(text) : text;
  } catch {
    return text;
  }
}

/** Undefined if the tool did not fail. */
export function failureOf(result: unknown, tool: string): string | undefined {
  if (!isObject(result)) return undefined;
  if (result.resultType === "input_required")
    return `${tool} asks its client for input on the way, which Whittle cannot give. Put that in the arguments, if it has a way to.`;
  if (result.isError !== true && result.isError !== "true") return undefined;
  const { structuredContent } = result;
  const said = textIn(contentOf(result)) || (structuredContent ? JSON.stringify(structuredContent) : "");
  return said || `${tool} failed, and did not say why.`;
}
