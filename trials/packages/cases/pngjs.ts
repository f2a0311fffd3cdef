import { PNG } from "pngjs";

export async function run() {
  const png = new PNG({ width: 2, height: 1 });
  png.data.set([255, 0, 0, 255, 0, 0, 255, 128]);
  const file = PNG.sync.write(png);
  const sync = PNG.sync.read(file);
  const parsed = await new Promise<PNG>((resolve, reject) => {
    new PNG().parse(file, (error, image) => (error ? reject(error) : resolve(image)));
  });
  return { width: sync.width, height: sync.height, sync: [...sync.data], parsed: [...parsed.data] };
}
