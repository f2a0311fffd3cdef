import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { inflateRawSync } from "node:zlib";
import { ZipArchive } from "archiver";

export async function run() {
  const archive = new ZipArchive({ zlib: { level: 9 } });
  const output = buffer(archive.pipe(new PassThrough()));
  archive.append("first file", { name: "a.txt" });
  archive.append(Buffer.from("second file"), { name: "b.txt" });
  await archive.finalize();
  const zip = await output;
  const first = inflateRawSync(zip.subarray(30 + zip.readUInt16LE(26) + zip.readUInt16LE(28))).toString();
  return { entries: zip.readUInt16LE(zip.length - 12), name: zip.toString("utf8", 30, 35), first };
}
