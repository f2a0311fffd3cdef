import { intToRGBA, Jimp } from "jimp";

export async function run() {
  const original = new Jimp({ width: 32, height: 16, color: 0xff0000ff });
  const image = await Jimp.read(await original.getBuffer("image/png"));
  image.resize({ w: 8 }).greyscale();
  const jpeg = await Jimp.read(await image.getBuffer("image/jpeg"));
  return { pixel: intToRGBA(image.getPixelColor(2, 2)), mime: jpeg.mime, width: jpeg.width, height: jpeg.height };
}
