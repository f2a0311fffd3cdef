import { PDFDocument, rgb, StandardFonts } from "pdf-lib";

export async function run() {
  const doc = await PDFDocument.create();
  const font = await doc.embedFont(StandardFonts.Helvetica);
  const page = doc.addPage([400, 300]);
  page.drawText("Invoice 42", { x: 40, y: 240, size: 20, font, color: rgb(0, 0.3, 0.6) });
  doc.setTitle("Invoice 42");
  const field = doc.getForm().createTextField("customer");
  field.setText("Acme");
  field.addToPage(page, { x: 40, y: 150 });
  const read = await PDFDocument.load(await doc.save());
  return {
    title: read.getTitle(),
    size: read.getPage(0).getSize(),
    customer: read.getForm().getTextField("customer").getText(),
  };
}
