import { decompressSync, gzipSync, strFromU8, strToU8, unzipSync, zipSync } from "fflate";

export async function run() {
  const files = unzipSync(zipSync({ "notes.txt": strToU8("Grüße"), data: { "orders.csv": strToU8("Lamp,2") } }));
  const text = strFromU8(decompressSync(gzipSync(strToU8("again ".repeat(5)), { level: 6 })));
  return { files: Object.entries(files).map(([name, bytes]) => [name, strFromU8(bytes)]), text };
}
