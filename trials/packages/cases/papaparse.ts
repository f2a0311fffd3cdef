import Papa from "papaparse";

export async function run() {
  const csv = 'item;count;paid\n"Lamp; red";2;true\nDesk;1;false\n';
  const { data, errors, meta } = Papa.parse(csv, { header: true, dynamicTyping: true, skipEmptyLines: true });
  return { data, errors, delimiter: meta.delimiter, csv: Papa.unparse(data) };
}
