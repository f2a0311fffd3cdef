import type { Context } from "whittle";

export const capabilities = { state: { read: ["/data"], write: ["/out"] } };

/** Rows of fields. The separator is whichever of , ; and tab comes first. */
function parseCsv(text: string): string[][] {
  const separator = /[,;\t]/.exec(text)?.[0] ?? ",";
  const field = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  const rows: string[][] = [[]];
  for (const [, quoted, plain, end] of text.matchAll(field)) {
    rows[rows.length - 1].push(quoted?.replaceAll('""', '"') ?? plain.trim());
    if (end !== separator) rows.push([]);
  }
  return rows.filter((row) => row.some(Boolean));
}

/** Sum one column of CSV text for each value of another. */
export function totals(input: { csv: string; by: string; sum: string }): Record<string, number> {
  const [header = [], ...rows] = parseCsv(input.csv);
  const [by, sum] = [input.by, input.sum].map((name) => {
    if (!header.includes(name)) throw new Error(`There is no column "${name}". The columns are: ${header.join(", ")}.`);
    return header.indexOf(name);
  });
  const sums = new Map<string, number>();
  for (const [index, row] of rows.entries()) {
    if (Number.isNaN(Number(row[sum]))) throw new Error(`Row ${index + 1}: "${row[sum]}" is not a number like 1234.5.`);
    sums.set(row[by], (sums.get(row[by]) ?? 0) + Number(row[sum]));
  }
  return Object.fromEntries(sums);
}

/** Total every CSV file under /data, and write the result to /out/report.json. */
export async function write(input: { by: string; sum: string }, ctx: Context) {
  const report: Record<string, Record<string, number>> = {};
  for (const path of await ctx.state.glob({ pattern: "/data/**/*.csv" })) {
    report[path] = totals({ ...input, csv: await ctx.state.readFile({ path }) });
  }
  await ctx.state.writeJson({ path: "/out/report.json", value: report });
  return report;
}

export const examples = [
  {
    tool: "totals",
    input: { csv: 'city;n\n"Köln; Süd";2\n"Köln; Süd";3', by: "city", sum: "n" },
    output: { "Köln; Süd": 5 },
  },
  { tool: "totals", input: { csv: "a,b", by: "a", sum: "c" }, throws: 'no column "c"' },
];
