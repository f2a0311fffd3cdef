import { originalPositionFor, TraceMap } from "@jridgewell/trace-mapping";
import type { Program } from "../compiler/protocol.ts";

const MAX_FRAMES = 20;
const MAX_LINE = 300;

/** A guest's stack with only the author's frames, at the author's lines. */
export function mapStack({ maps }: Pick<Program, "maps">, message: string, stack: string): string {
  const traces = new Map<string, TraceMap>();
  const frames: string[] = [];
  for (const text of stack.split("\n")) {
    const match =
      text.length < 500 &&
      /^ +at (?:async )?(?:(.+) \()?(?:file:\/\/\/bundle\/)?program\.js:(\d+):(\d+)\)?$/.exec(text);
    const map = match && maps.findLast(({ offset }) => offset < Number(match[2]));
    if (!match || !map || frames.length === MAX_FRAMES) continue;
    const { file, offset, mappings } = map;
    if (!traces.has(file)) traces.set(file, new TraceMap({ version: 3, sources: [file], names: [], mappings }));
    const { line, column } = originalPositionFor(traces.get(file)!, {
      line: Number(match[2]) - offset,
      column: Math.max(0, Number(match[3]) - 1),
    });
    if (line === null) continue;
    const place = `${file}:${line}:${column + 1}`;
    // A file's own function is named after the file, and the emit calls its exports through `Object`.
    const name = match[1]?.replace(/^Object\./, "");
    frames.push(name && name !== file && name !== "<anonymous>" ? `    at ${name} (${place})` : `    at ${place}`);
  }
  return [message, ...frames].join("\n");
}

/** The innermost of the author's frames, with the text of its line. */
export function locate(
  program: Pick<Program, "maps">,
  files: Record<string, string | undefined>,
  stack: string,
): { file?: string; line?: number; code?: string } {
  const frames = mapStack(program, "", stack).matchAll(/^ +at (?:.+ \()?(.+):(\d+):\d+\)?$/gm);
  const [, file, line] = frames.find(([, name]) => Object.hasOwn(files, name!)) ?? [];
  if (file === undefined) return {};
  const code = files[file]?.split(/\r\n|[\n\r\u2028\u2029]/)[Number(line) - 1];
  return { file, line: Number(line), code: code?.trim().slice(0, MAX_LINE).toWellFormed() };
}
