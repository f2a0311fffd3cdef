import tar from "tar-stream";

export async function run() {
  const pack = tar.pack();
  pack.entry({ name: "notes.txt" }, "first file");
  pack.entry({ name: "data/orders.csv" }, "item,count\nLamp,2\n");
  pack.finalize();
  const extract = tar.extract();
  pack.pipe(extract);
  const files = [];
  for await (const entry of extract) {
    let text = "";
    for await (const chunk of entry) text += chunk;
    files.push({ name: entry.header.name, size: entry.header.size, text });
  }
  return files;
}
