import { extractText, getDocumentProxy } from "unpdf";

const file = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 144]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>> endobj
4 0 obj <</Length 68>> stream\nBT /F1 18 Tf 20 100 Td (Invoice 42) Tj 0 -30 Td (Total: 95.20) Tj ET\nendstream endobj
5 0 obj <</Type/Font/Subtype/Type1/BaseFont/Helvetica>> endobj
xref\n0 6\n0000000000 65535 f \n0000000009 00000 n \n0000000054 00000 n \n0000000105 00000 n \n\
0000000217 00000 n \n0000000333 00000 n \ntrailer <</Size 6/Root 1 0 R>>\nstartxref\n396\n%%EOF`;

export async function run() {
  const pdf = await getDocumentProxy(new TextEncoder().encode(file));
  const { totalPages, text } = await extractText(pdf, { mergePages: true });
  return { totalPages, text };
}
