// A unified diff of an extension's files, for an approval and for the console.
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";

type Files = Record<string, string>;

/** The cost of a diff grows with the square of this. Past it, a file is shown as replaced whole. */
const MAX_EDITS = 1000;

function wholeFile(from: string, to: string, before: string, after: string): string {
  const [removed = [], added = []] = [before, after].map((text) =>
    text === "" ? [] : text.replace(/\n$/, "").split("\n"),
  );
  const range = ({ length }: string[]): string => `${Math.min(length, 1)},${length}`;
  const lines = [...removed.map((line) => `-${line}`), ...added.map((line) => `+${line}`)];
  return `--- ${from}\n+++ ${to}\n@@ -${range(removed)} +${range(added)} @@\n${lines.join("\n")}\n`;
}

export function sourceDiff(before: Files, after: Files): string {
  const old = new Map(Object.entries(before));
  const next = new Map(Object.entries(after));
  const changed = [...new Set([...old.keys(), ...next.keys()])]
    .sort()
    .filter((name) => old.get(name) !== next.get(name));
  const options = { maxEditLength: Math.ceil(MAX_EDITS / Math.sqrt(changed.length)), headerOptions: FILE_HEADERS_ONLY };
  return changed
    .map((name) => {
      const from = old.has(name) ? `a/${name}` : "/dev/null";
      const to = next.has(name) ? `b/${name}` : "/dev/null";
      const a = old.get(name) ?? "";
      const b = next.get(name) ?? "";
      return (
        (a && b && createTwoFilesPatch(from, to, a, b, undefined, undefined, options)) || wholeFile(from, to, a, b)
      );
    })
    .join("");
}
