import ExcelJS from "exceljs";

export async function run() {
  const workbook = new ExcelJS.Workbook();
  const sheet = workbook.addWorksheet("Orders");
  sheet.columns = [
    { header: "Item", key: "item", width: 20 },
    { header: "Count", key: "count" },
  ];
  sheet.addRow({ item: "Lamp", count: 2 });
  sheet.getRow(1).font = { bold: true };
  const copy = new ExcelJS.Workbook();
  await copy.xlsx.load(await workbook.xlsx.writeBuffer());
  const read = copy.getWorksheet("Orders");
  return { cells: ["A1", "B1", "A2", "B2"].map((at) => read?.getCell(at).value), bold: read?.getCell("A1").font.bold };
}
