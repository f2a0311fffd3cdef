import { read, utils, write } from "xlsx";

export async function run() {
  const workbook = utils.book_new();
  const rows = [
    { item: "Lamp", count: 2 },
    { item: "Café table", count: 1 },
  ];
  utils.book_append_sheet(workbook, utils.json_to_sheet(rows), "Orders");
  const copy = read(write(workbook, { type: "buffer", bookType: "xlsx" }));
  const sheet = copy.Sheets["Orders"]!;
  return { names: copy.SheetNames, rows: utils.sheet_to_json(sheet), csv: utils.sheet_to_csv(sheet) };
}
