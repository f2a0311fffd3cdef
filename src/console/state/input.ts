// What people type and upload, and what they save.
import { inexactNumberIn } from "../../../runtime/json/numbers.ts";
import { decodeText } from "../../contract/text.ts";

export function parseJson(text: string, what: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${(error as Error).message}`, { cause: error });
  }
  const problem = inexactNumberIn(text, what);
  if (problem) throw new Error(problem);
  return value;
}

export function listIn(text = ""): string[] {
  return text
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter(Boolean);
}

export async function textOfFile(file: File): Promise<string> {
  return decodeText(new Uint8Array(await file.arrayBuffer()), file.name, undefined, "Save it as UTF-8");
}

/** Of a type that no browser runs, whatever is in it. */
export function download(name: string, ...parts: BlobPart[]): void {
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
