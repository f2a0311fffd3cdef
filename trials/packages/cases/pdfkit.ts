import PDFDocument from "pdfkit";

export async function run() {
  const doc = new PDFDocument({ compress: false });
  const chunks: Buffer[] = [];
  doc.on("data", (chunk) => chunks.push(chunk));
  const ended = new Promise((resolve) => doc.on("end", resolve));
  doc.fontSize(25).text("Invoice 42", 100, 100);
  doc.addPage().font("Times-Roman").text("Terms", 100, 100);
  doc.end();
  await ended;
  const file = Buffer.concat(chunks).toString("latin1");
  return { header: file.slice(0, 8), fonts: file.match(/BaseFont \S+/g), texts: file.match(/\[.*\] TJ/g) };
}
