import { jsPDF } from "jspdf";

export async function run() {
  const doc = new jsPDF();
  doc.text("Invoice 42", 10, 10);
  doc.addPage();
  doc.text("Terms", 10, 10);
  const file = new TextDecoder("latin1").decode(doc.output("arraybuffer"));
  return { header: file.slice(0, 8), pages: doc.getNumberOfPages(), texts: file.match(/\(.*\) Tj/g) };
}
