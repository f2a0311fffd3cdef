import { parse } from "csv-parse";
import { parse as parseSync } from "csv-parse/sync";

export async function run() {
  const csv = 'item,count\n"Lamp, red",2\n\nDesk,1\n';
  const streamed = [];
  for await (const record of parse(csv, { skip_empty_lines: true })) streamed.push(record);
  return { streamed, records: parseSync(csv, { columns: true, skip_empty_lines: true, cast: true }) };
}
