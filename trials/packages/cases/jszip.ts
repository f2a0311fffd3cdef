import JSZip from "jszip";

export async function run() {
  const zip = new JSZip();
  zip.file("notes.txt", "Grüße ".repeat(3));
  zip.folder("data")?.file("orders.csv", "item,count\nLamp,2\n");
  const read = await JSZip.loadAsync(await zip.generateAsync({ type: "uint8array", compression: "DEFLATE" }));
  return { names: Object.keys(read.files), notes: await read.file("notes.txt")?.async("string") };
}
