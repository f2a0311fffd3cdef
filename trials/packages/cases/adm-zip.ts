import AdmZip from "adm-zip";

export async function run() {
  const zip = new AdmZip();
  zip.addFile("notes.txt", Buffer.from("Grüße ".repeat(3), "utf8"), "a comment");
  zip.addFile("data/orders.csv", Buffer.from("item,count\nLamp,2\n", "utf8"));
  const read = new AdmZip(zip.toBuffer());
  return { names: read.getEntries().map((entry) => entry.entryName), notes: read.readAsText("notes.txt") };
}
