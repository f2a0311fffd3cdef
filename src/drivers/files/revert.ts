import { type Replaced, stateOf } from "../../storage/files/undo.ts";
import { Pace } from "../../storage/pace.ts";
import type { Overlay } from "./overlay.ts";

export interface Reverted {
  restored: string[];
  refused: string[];
}

/** Puts back every path that still holds what an execution left there. */
export async function revert(recorded: Iterable<Replaced>, overlay: Overlay): Promise<Reverted> {
  const pace = new Pace();
  const refused = new Set<Replaced>();
  const replaced: Replaced[] = [];
  for (const each of recorded) {
    await pace.step();
    replaced.push(each);
    if (each.isMixed || stateOf(overlay.entry(each.path)) !== each.after) refused.add(each);
  }
  const clean = replaced.filter((each) => !refused.has(each));
  // What was made goes first, deepest first; then what was there comes back. A folder that is still in use stays.
  for (const { path, after } of clean.toReversed()) {
    await pace.step();
    if (after !== null && (after !== "folder" || (await overlay.list(path)).length === 0))
      overlay.restore(path, undefined);
  }
  for (const each of clean) {
    await pace.step();
    const { path, before } = each;
    try {
      if (before?.content && overlay.entry(path)) refused.add(each);
      else if (before) overlay.restore(path, before);
    } catch {
      // A file now stands where its folder was.
      refused.add(each);
    }
  }
  const files = replaced.filter(({ before, after }) => before?.content ?? (after !== null && after !== "folder"));
  return {
    restored: files.filter((each) => !refused.has(each)).map(({ path }) => path),
    refused: files.filter((each) => refused.has(each)).map(({ path }) => path),
  };
}
