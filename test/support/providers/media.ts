import { inflateSync } from "node:zlib";

export const MB = 1024 * 1024;

/** Undefined unless `data` is plain padded base64: Node's own decoder skips what it does not know. */
function decode(data) {
  if (typeof data !== "string" || data.length % 4 !== 0) return undefined;
  return /[^A-Za-z0-9+/]/.test(data.replace(/==?$/, "")) ? undefined : Buffer.from(data, "base64");
}

export function fromDataUrl(url) {
  const head = /^data:([^;,]+);base64,/.exec(url ?? "");
  return head ? { type: head[1], data: url.slice(head[0].length) } : undefined;
}

// Each reader gives [width, height]. For a file that is cut short it throws or gives nothing.

function png(bytes) {
  const pixels: Buffer[] = [];
  for (let at = 8; ; at += 12 + bytes.readUInt32BE(at)) {
    const kind = bytes.toString("latin1", at + 4, at + 8);
    if (kind === "IEND") break;
    if (kind === "IDAT") pixels.push(bytes.subarray(at + 8, at + 8 + bytes.readUInt32BE(at)));
  }
  return inflateSync(Buffer.concat(pixels)).length > 0 && [bytes.readUInt32BE(16), bytes.readUInt32BE(20)];
}

function jpeg(bytes) {
  for (let at = 2; bytes[at] === 0xff; at += 2 + bytes.readUInt16BE(at + 2)) {
    const isFrame = bytes[at + 1] >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(bytes[at + 1]);
    if (!isFrame) continue;
    return bytes.includes(Buffer.from([0xff, 0xd9]), at) && [bytes.readUInt16BE(at + 7), bytes.readUInt16BE(at + 5)];
  }
}

const gif = (bytes) => bytes.at(-1) === 0x3b && [bytes.readUInt16LE(6), bytes.readUInt16LE(8)];

function webp(bytes) {
  if (bytes.length < bytes.readUInt32LE(4) + 8) return undefined;
  const kind = bytes.toString("latin1", 12, 16);
  if (kind === "VP8X") return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
  if (kind === "VP8 ") return [bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff];
  const bits = bytes.readUInt32LE(21);
  return kind === "VP8L" && [(bits & 0x3fff) + 1, ((bits >> 14) & 0x3fff) + 1];
}

// The same four for Anthropic ("Vision") and OpenAI (reported in CosmosShadow/gptpdf#6).
const FORMATS = new Map([
  ["image/png", { start: /^\x89PNG\r\n/, read: png }],
  ["image/jpeg", { start: /^\xff\xd8\xff/, read: jpeg }],
  ["image/gif", { start: /^GIF8[79]a/, read: gif }],
  ["image/webp", { start: /^RIFF.{4}WEBP/s, read: webp }],
]);

function sidesOf(format, bytes) {
  try {
    return format.read(bytes);
  } catch {
    return undefined;
  }
}

/** `maxLength` counts base64. With `trustLabel` off, the bytes alone decide the format. */
export function* imageRefusals(path, { type, data }, { maxLength, maxSide = Infinity, trustLabel = false }) {
  if (!FORMATS.has(type)) return yield `${path}: ${type} is not a supported image type`;
  const bytes = decode(data);
  if (!bytes) return yield `${path}: the image is not base64`;
  if (bytes.length === 0) return yield `${path}: the image is empty`;
  if (data.length > maxLength) return yield `${path}: the image is over ${maxLength} bytes`;
  const head = bytes.toString("latin1", 0, 12);
  const [actual, format] = [...FORMATS].find(([, { start }]) => start.test(head)) ?? [];
  if (!format || (trustLabel && actual !== type)) return yield `${path}: the bytes are not ${type}`;
  const sides = sidesOf(format, bytes);
  if (!sides || sides.includes(0)) return yield `${path}: the image is damaged or cut short`;
  if (Math.max(...sides) > maxSide) yield `${path}: a side of the image is over ${maxSide} pixels`;
}

export function* pdfRefusals(path, { type, data }) {
  if (type !== "application/pdf") return yield `${path}: a file of type ${type} is not supported`;
  const text = decode(data)?.toString("latin1") ?? "";
  if (!text.slice(0, 1024).includes("%PDF-")) yield `${path}: the bytes are not a PDF`;
  if (!text.includes("%%EOF")) yield `${path}: the PDF is cut short`;
  if (/\/Encrypt\s*(\d|<<)/.test(text)) yield `${path}: the PDF is encrypted`;
}

/** A lower bound, since pages inside compressed object streams are not seen. */
export const pagesOf = (data) =>
  decode(data)
    ?.toString("latin1")
    .match(/\/Type\s*\/Page\b/g)?.length ?? 0;
