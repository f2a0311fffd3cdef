// Everything that the CLI prints goes through here, so that guest text cannot send the terminal an escape.
import { once } from "node:events";
import { styleText } from "node:util";
import { oneLine, plain } from "../client/hidden.ts";
import type { Diagnostic } from "../client/index.ts";

export { jsonText, oneLine, plain } from "../client/hidden.ts";

export const EXIT = { ok: 0, failed: 1, usage: 2, paused: 3, unreachable: 4 } as const;

export function paint(
  style: "red" | "yellow" | "green" | "cyan" | "dim" | "bold",
  text: string,
  stream: NodeJS.WriteStream = process.stdout,
): string {
  return stream.isTTY && !process.env.NO_COLOR ? styleText(style, text) : text;
}

/** For long output: waits while the reader is behind. */
export async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

export function table(head: string[], rows: unknown[][], ifEmpty: string): string {
  if (rows.length === 0) return ifEmpty;
  const cells = [head, ...rows].map((row) =>
    row.map((cell) => oneLine(typeof cell === "string" ? cell : cell === undefined ? "" : JSON.stringify(cell))),
  );
  const widths = head.map((_, column) => cells.reduce((width, row) => Math.max(width, row[column]!.length), 0));
  const [first = "", ...rest] = cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column]!))
      .join("  ")
      .trimEnd(),
  );
  return [paint("dim", first), ...rest].join("\n");
}

/** `pathOf` gives the name of one of the extension's files on this machine. */
export function diagnosticsText(
  diagnostics: Diagnostic[],
  kind: "error" | "warning",
  pathOf = (file: string): string => file,
): string {
  const label = paint(kind === "error" ? "red" : "yellow", kind, process.stderr);
  return diagnostics
    .map(({ file, line, column, code, message, frame, hint }) =>
      [
        `${oneLine(pathOf(file))}:${line}:${column}: ${label} ${oneLine(code)}: ${plain(message)}`,
        plain(frame),
        hint && `${paint("cyan", "hint", process.stderr)}: ${plain(hint)}`,
      ]
        .filter(Boolean)
        .join("\n"),
    )
    .join("\n\n");
}

export function printLogs(logs: { level: string; message: string }[] = []): void {
  for (const { level, message } of logs)
    console.error(`${paint("dim", `[${oneLine(level)}]`, process.stderr)} ${plain(message)}`);
}
