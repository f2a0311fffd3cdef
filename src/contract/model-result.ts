// A tool's outcome as a model reads it.
import type { ModelResult } from "./operations/model.ts";

export type { ModelResult };

type Item = { type: "text"; text: string } | { type: "file"; data: { type: "data"; data: string }; mediaType: string };

export const isUnsettled = ({ status }: { status: string }): boolean => status === "paused" || status === "running";
export const isFailure = (result: ModelResult): boolean => result.status !== "completed" && !isUnsettled(result);

/** Its message, then its value, then any other fields. */
export function modelText({ status, message, result, content: _, diagnostics: __, ...rest }: ModelResult): string {
  const fields = Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== undefined));
  const value = typeof result === "string" ? result : JSON.stringify(result);
  const more = Object.keys(fields).length > 0 && JSON.stringify({ status, ...fields });
  return [message, value, more].filter(Boolean).join("\n") || JSON.stringify(result ?? status);
}

/** For the AI SDK's `toModelOutput`. */
export function modelOutput(
  result: ModelResult,
  showsImages: boolean,
): { type: "text"; value: string } | { type: "content"; value: Item[] } {
  if (!Array.isArray(result.content)) return { type: "text", value: modelText(result) };
  const value = result.content.map(({ data, ...item }): Item => {
    if (showsImages && item.type === "image" && /^image\/(png|jpeg|gif|webp)$/.test(String(item.mimeType)))
      return { type: "file", data: { type: "data", data: String(data) }, mediaType: String(item.mimeType) };
    const text =
      item.type === "text"
        ? String(item.text)
        : JSON.stringify(item, (key, each: unknown) => (key === "blob" ? "(bytes)" : each));
    return { type: "text", text };
  });
  const texts = value.flatMap((item) => (item.type === "text" ? item.text : []));
  return texts.length < value.length ? { type: "content", value } : { type: "text", value: texts.join("\n") };
}
