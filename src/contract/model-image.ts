// Whether an image is one that providers take. They decode it, and refuse the whole request if that fails.
import { imageDimensionsFromData } from "image-dimensions";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";

export interface ModelImage {
  /** What its bytes are, whatever it was labelled. */
  mediaType: string;
  /** Standard base64, with padding. */
  data: string;
  longestSide: number;
}

/** Whether a file of each type has its end. Cameras and editors put more after that. */
const IS_WHOLE: Record<string, (binary: string, bytes: Uint8Array) => boolean> = {
  png: (binary) => binary.includes("IDAT") && binary.includes("\0\0\0\0IEND\xae\x42\x60\x82"),
  jpeg: (binary) => binary.lastIndexOf("\xff\xda") > 0 && binary.includes("\xff\xd9", binary.lastIndexOf("\xff\xda")),
  gif: (binary) => binary.includes("\0;", binary.length - 64),
  webp: (_, bytes) => new DataView(bytes.buffer).getUint32(4, true) + 8 <= bytes.length,
};

/** The bytes of base64 in either alphabet, one character for each, or "" if it is not base64. */
export function binaryOf(base64: string): string {
  try {
    return atob(base64.replaceAll("-", "+").replaceAll("_", "/"));
  } catch {
    return "";
  }
}

/** The image, or why it cannot be shown. */
export function modelImage(base64: string): ModelImage | string {
  if (base64.length > LIMITS.imageBytes) return `it is over ${formatBytes(LIMITS.imageBytes)} as base64`;
  const binary = binaryOf(base64);
  const bytes = new Uint8Array(binary.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = binary.charCodeAt(n);
  const { type = "", width = 0, height = 0 } = imageDimensionsFromData(bytes) ?? {};
  const isWhole = IS_WHOLE[type];
  if (!isWhole || width === 0 || height === 0) {
    const text = /^[\s -~]{1,200}$/.test(binary) ? `, but the text ${JSON.stringify(binary)}` : "";
    return `its bytes are not a PNG, JPEG, GIF or WebP image${text}`;
  }
  if (!isWhole(binary, bytes)) return "its end is missing";
  const longestSide = Math.max(width, height);
  if (longestSide > LIMITS.imagePixels)
    return `it is ${width} by ${height} pixels, and ${LIMITS.imagePixels} is the most`;
  return { mediaType: `image/${type}`, data: btoa(binary), longestSide };
}
