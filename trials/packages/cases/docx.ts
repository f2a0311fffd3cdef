import { Document, HeadingLevel, Packer, Paragraph, patchDetector, TextRun } from "docx";

export async function run() {
  const children = [
    new Paragraph({ text: "Offer", heading: HeadingLevel.HEADING_1 }),
    new Paragraph({
      children: [new TextRun("Dear {{customer}}, "), new TextRun({ text: "pay {{total}}", bold: true })],
    }),
  ];
  const buffer = await Packer.toBuffer(new Document({ sections: [{ children }] }));
  return { signature: buffer.toString("latin1", 0, 2), placeholders: await patchDetector({ data: buffer }) };
}
