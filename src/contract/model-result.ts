// A tool's outcome as a model reads it.
import { modelImage } from "./model-image.ts";
import type { ModelResult } from "./operations/model.ts";

export type { ModelResult };

export type TextItem = { type: "text"; text: string };
export type FileItem = { type: "file"; data: { type: "data"; data: string }; mediaType: string };
export type Item = TextItem | FileItem;

/** Providers refuse blank text. */
export const NO_TEXT = "(empty)";

export const isUnsettled = ({ status }: { status: string }): boolean => status === "paused" || status === "running";
export const isFailure = (result: ModelResult): boolean => result.status !== "completed" && !isUnsettled(result);

/** Its message, then its value, then any other fields. */
export function modelText({ status, message, result, content: _, diagnostics: __, ...rest }: ModelResult): string {
  const fields = Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== undefined));
  const value = typeof result === "string" ? result : JSON.stringify(result);
  const more = Object.keys(fields).length > 0 && JSON.stringify({ status, ...fields });
  const text = [message, value, more].filter(Boolean).join("\n");
  return text.trim() ? text.toWellFormed() : JSON.stringify(result ?? status);
}

export function imageItem(base64: string): Item {
  const image = modelImage(base64);
  if (typeof image === "string") return { type: "text", text: `An image is not shown: ${image}.` };
  return { type: "file", data: { type: "data", data: image.data }, mediaType: image.mediaType };
}

/** A result as texts, none blank, and with `showImage` its images too. */
export function modelItems(result: ModelResult, showImage?: (base64: string) => Item): Item[] {
  if (!Array.isArray(result.content)) return [{ type: "text", text: modelText(result) }];
  const items = result.content.flatMap((each): Item | [] => {
    const { data, ...item } = Object(each) as Record<string, unknown>;
    if (showImage && item.type === "image" && typeof data === "string") return showImage(data);
    const text =
      item.type === "text" && typeof item.text === "string"
        ? item.text
        : JSON.stringify(item, (key, value: unknown) => (key === "blob" ? "(bytes)" : value));
    return text.trim() ? { type: "text", text: text.toWellFormed() } : [];
  });
  return items.length > 0 ? items : [{ type: "text", text: NO_TEXT }];
}

/** For the AI SDK's `toModelOutput`. */
export function modelOutput(items: Item[]): { type: "text"; value: string } | { type: "content"; value: Item[] } {
  const texts = items.flatMap((item) => (item.type === "text" ? item.text : []));
  return texts.length < items.length ? { type: "content", value: items } : { type: "text", value: texts.join("\n") };
}
