// Requests, diffs and previews, as text for a terminal.
import type { Preview } from "../client/index.ts";
import { glimpseOf, nameOf, readable, type RequestArgs } from "../client/readable.ts";
import { jsonText, oneLine, paint, plain } from "./output.ts";

/** So that no line of a guest's text can pass for one of ours. */
export const indented = (text: string): string => text.replace(/^/gm, "    ");

export function diffText(diff: string): string {
  const painted = (line: string): string =>
    /^[+-]/.test(line) ? paint(line.startsWith("+") ? "green" : "red", line) : line;
  return plain(diff).split("\n").map(painted).join("\n");
}

export function argsText(call: string, args: unknown): string {
  if (call !== "fetch") return `Arguments: ${jsonText(args, 2)}`;
  const { method, url, headers } = args as RequestArgs;
  const { parsed, text, isText, bytes, ambiguity } = readable(args as RequestArgs);
  const start = `(${bytes} bytes that are not all text; --json has them whole)\n${plain(text.slice(0, 2000))}`;
  const raw = isText ? plain(text) : start;
  // A form lists a file by its name and size alone.
  const hasFiles = !!headers["content-type"]?.startsWith("multipart/");
  const body = [parsed && jsonText(parsed.value, 2), (!parsed || hasFiles) && raw].filter(Boolean).join("\n");
  return [
    oneLine(`${method} ${url}`),
    ...Object.entries(headers).map(([name, value]) => oneLine(`  ${name}: ${value}`)),
    bytes > 0 && indented(body),
    ambiguity && paint("yellow", oneLine(`A server may read this in another way: ${ambiguity}.`)),
  ]
    .filter(Boolean)
    .join("\n");
}

/** With `isWhole`, each effect in full. Without, one line of each, which says so if it is cut short. */
export function previewText({ status, result, error, effects, files }: Preview, isWhole = false): string {
  const asking = effects.filter(({ needsApproval }) => needsApproval).length;
  const lines = effects.map(({ call, args, needsApproval, assumed }, index) => {
    const glimpse = glimpseOf(call, args, 161);
    const rest = isWhole
      ? `\n${indented(argsText(call, args))}`
      : ` ${oneLine(glimpse.length > 160 ? `${glimpse} ...` : glimpse)}`;
    const mark = needsApproval ? paint("yellow", "asks") : "does";
    return `${String(index + 1).padStart(4)}${assumed ? "~" : "."} ${mark} ${oneLine(nameOf(call, args))}${rest}`;
  });
  const ending = error
    ? `It ${status === "failed" ? "would fail" : "was cut short"}: ${plain(error.message)}`
    : `It would return ${jsonText(result)}`;
  return [
    paint(
      "bold",
      `Nothing was changed. Effects: ${effects.length}, of which ${asking} need a person. Files: ${files.length}.`,
    ),
    ...lines,
    effects.some(({ assumed }) => assumed) && paint("dim", "~ came after a stand-in result, so it may really differ."),
    ...files.map(
      ({ path, change, diff }) => `${change} ${oneLine(path)}${diff ? `\n${indented(diffText(diff.trimEnd()))}` : ""}`,
    ),
    ending,
  ]
    .filter(Boolean)
    .join("\n");
}
