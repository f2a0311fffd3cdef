// Finds where an export that was written to a file has got to.
import fs from "node:fs";
import { Problem } from "../serve/problem.ts";

const CHUNK_BYTES = 65_536;

/** The offset just past the last line break before `end`, or 0. */
function lineStart(file: number, end: number): number {
  const chunk = Buffer.alloc(CHUNK_BYTES);
  for (let to = end; to > 0; to -= CHUNK_BYTES) {
    const from = Math.max(0, to - CHUNK_BYTES);
    const found = chunk.subarray(0, fs.readSync(file, chunk, 0, to - from, from)).lastIndexOf("\n");
    if (found !== -1) return from + found + 1;
  }
  return 0;
}

/** The last whole event in the file, if it has one. A line that was cut off after it is removed. */
export function lastEventIn(path: string): { seq: number; hash: string; position?: number } | undefined {
  const file = fs.openSync(path, "a+");
  try {
    const { size } = fs.fstatSync(file);
    const read = (from: number, to: number): string => {
      const bytes = Buffer.alloc(to - from);
      return bytes.subarray(0, fs.readSync(file, bytes, 0, bytes.length, from)).toString();
    };
    const end = lineStart(file, size);
    const line = end > 0 ? read(lineStart(file, end - 1), end) : undefined;
    const isOurs = (text: string): boolean =>
      ['{"seq":', '{"position":'].some((start) => start.startsWith(text.slice(0, start.length)));
    if ((line !== undefined && !isOurs(line)) || !isOurs(read(end, Math.min(size, end + 20))))
      throw new Problem(`${path} is not an export that \`whittle audit export --resume\` wrote. Name a new file.`);
    fs.ftruncateSync(file, end);
    return line === undefined ? undefined : (JSON.parse(line) as { seq: number; hash: string });
  } finally {
    fs.closeSync(file);
  }
}
