import { sheets } from "@googleapis/sheets";

export async function run(base: string) {
  const client = sheets({ version: "v4", auth: "made-up", rootUrl: base });
  const where = { spreadsheetId: "sheet1", range: "Orders" };
  const appended = await client.spreadsheets.values.append({
    ...where,
    valueInputOption: "RAW",
    requestBody: { values: [["Lamp", 2]] },
  });
  const read = await client.spreadsheets.values.get(where);
  return { cells: appended.data.updates?.updatedCells, values: read.data.values };
}
