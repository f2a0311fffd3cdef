/** The one spelling of a workspace path: absolute, composed (NFC), with no `.`, `..` or empty parts. */
export function normalizePath(path: string): string {
  const parts: string[] = [];
  for (const part of path.toWellFormed().normalize("NFC").split("/")) {
    if (part === "..") parts.pop();
    else if (part !== "" && part !== ".") parts.push(part);
  }
  return `/${parts.join("/")}`;
}

export function resolvePath(base: string, path: string): string {
  return normalizePath(path.startsWith("/") ? path : `${base}/${path}`);
}

/** Whether `path` is `folder` or lies under it. Both must be normalized. */
export function isWithin(folder: string, path: string): boolean {
  return folder === "/" || path === folder || path.startsWith(`${folder}/`);
}

export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

/** Below this, a folder that has too many is named whole. That keeps the cost in line with the number of paths. */
const FOLDED_DEPTH = 8;

/**
 * At most `most` names for these paths. A name that ends in "/" stands for what is in that folder and is not listed.
 * Small folders are served first, so one odd file still shows beside a folder of thousands. `add` sums what two names hold.
 */
export function foldPaths<T>(paths: Map<string, T>, most: number, add: (a: T, b: T) => T): Map<string, T> {
  type Entries = [string, T][];
  const sum = (folder: string, entries: Entries): Entries => [[folder, entries.map(([, value]) => value).reduce(add)]];

  function fold(folder: string, entries: Entries, room: number, depth: number): Entries {
    if (entries.length <= room) return entries;
    if (depth === FOLDED_DEPTH) return sum(folder, entries);
    // What lies directly in the folder has the key "".
    const groups = Map.groupBy(entries, ([path]) => path.slice(0, path.indexOf("/", folder.length) + 1));
    const bySize = (): [string, Entries][] => [...groups].sort(([, a], [, b]) => a.length - b.length);
    if (groups.size > room) {
      const unnamed = bySize()
        .filter(([name]) => name !== "")
        .slice(room - 1);
      for (const [name] of unnamed) groups.delete(name);
      groups.set("", sum(folder, [...(groups.get("") ?? []), ...unnamed.flatMap(([, inside]) => inside)]));
    }
    const folded: Entries = [];
    for (const [index, [name, inside]] of bySize().entries()) {
      const share = Math.floor((room - folded.length) / (groups.size - index));
      if (name !== "") folded.push(...fold(name, inside, share, depth + 1));
      else folded.push(...(inside.length <= share ? inside : sum(folder, inside)));
    }
    return folded;
  }

  return new Map(fold("/", [...paths], most, 0));
}
