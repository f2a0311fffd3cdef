// An overlay's changes to files, for a preview.
import { Buffer } from "node:buffer";
import { wholeBody } from "../../../runtime/guest/codec.ts";
import type { Preview } from "../../contract/shapes.ts";
import { sourceDiff } from "../../contract/source-diff.ts";
import type { Tree } from "../../storage/files/tree.ts";
import { Pace } from "../../storage/pace.ts";
import type { Overlay } from "./overlay.ts";

/** A larger file is listed with no diff, and so is every file once this much has been compared. */
const FILE_BYTES = 256 * 1024;
const ALL_BYTES = 4 * 1024 * 1024;

export async function diffsOf(overlay: Overlay, tree: Tree): Promise<Preview["files"]> {
  const files: Preview["files"] = [];
  const pace = new Pace();
  let bytesLeft = ALL_BYTES;
  for (const { path, before, after } of (await overlay.changes()).sort((a, b) => (a.path < b.path ? -1 : 1))) {
    await pace.step();
    if ((before?.content ?? null) === (after?.content ?? null)) continue;
    const change = !before?.content ? "created" : after?.content ? "changed" : "deleted";
    const oldSize = before?.size ?? 0;
    const newSize = after?.size ?? 0;
    const isLarge = Math.max(oldSize, newSize) > FILE_BYTES;
    if (!isLarge) bytesLeft -= oldSize + newSize;
    if (isLarge || bytesLeft < 0) {
      files.push({ path, change });
      continue;
    }
    overlay.begin(() => true);
    const old = before?.content ? await tree.read(before.content) : undefined;
    const next = after?.content ? await overlay.readFileBytes(path) : undefined;
    if (old && next && Buffer.compare(old, next) === 0) continue;
    const [from, to] = [old, next].map((bytes) => bytes && wholeBody(bytes));
    const named = (text: string | undefined): Record<string, string> =>
      text === undefined ? {} : { [path.slice(1)]: text };
    const isText = typeof from !== "object" && typeof to !== "object";
    files.push({ path, change, diff: isText ? sourceDiff(named(from), named(to)) : undefined });
  }
  return files;
}
