const WIDTH = 160;

/** The lines around a place, numbered, with the span underlined. `line` and `column` count from 1. */
export function codeFrame(
  lineAt: (line: number) => string | undefined,
  line: number,
  column: number,
  length = 1,
): string {
  // A minified line is shown from just before the place.
  const from = column > WIDTH - 40 ? column - 60 : 0;
  const gutter = String(line + 1).length;
  const rows: string[] = [];
  for (let number = Math.max(1, line - 1); number <= line + 1; number++) {
    const text = lineAt(number)
      ?.slice(from, from + WIDTH)
      .toWellFormed();
    if (text === undefined || (number !== line && text.trim() === "")) continue;
    rows.push(`${number === line ? ">" : " "} ${String(number).padStart(gutter)} | ${text}`.trimEnd());
    if (number !== line) continue;
    const indent = text.slice(0, column - 1 - from).replace(/[^\t]/g, " ");
    const marks = "^".repeat(Math.max(1, Math.min(length, text.length - indent.length)));
    rows.push(`  ${" ".repeat(gutter)} | ${indent}${marks}`);
  }
  return rows.join("\n");
}
