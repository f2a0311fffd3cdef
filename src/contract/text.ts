// Bytes as people's editors and shells save them, made into text. The server and the CLI both read through this.
import { WhittleError } from "./errors.ts";

const NAME_IT = "Save it as UTF-8, or name its encoding, as in `Content-Type: text/plain; charset=windows-1252`";

export function encodingOf(bytes: Uint8Array): string | undefined {
  const [first, second] = bytes;
  if (first === 0xef && second === 0xbb) return "utf-8";
  // Code and JSON start with an ASCII character, so UTF-16 shows even without its mark.
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return "utf-16be";
  return undefined;
}

export function charsetOf(contentType: string): string | undefined {
  return /;\s*charset="?([\w-]+)/i.exec(contentType)?.[1];
}

export function decodeText(bytes: Uint8Array, what: string, charset?: string, cure = NAME_IT): string {
  const encoding = encodingOf(bytes) ?? charset ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true, ignoreBOM: false }).decode(bytes);
  } catch {
    const lossy = new TextDecoder().decode(bytes);
    const line = lossy.slice(0, Math.max(0, lossy.indexOf("\uFFFD"))).split("\n").length;
    throw new WhittleError(
      "invalid_input",
      `${what} is not valid ${encoding.slice(0, 40)}: see line ${line}. ${cure}.`,
    );
  }
}
