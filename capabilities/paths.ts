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

/**
 * At most `most` names that cover the same paths. The fullest folders stand for what is in them, with a "/" at their
 * end, so one odd file still shows beside a folder of thousands. `add` sums what two names hold.
 */
export function foldPaths<T>(paths: Map<string, T>, most: number, add: (a: T, b: T) => T): Map<string, T> {
  const folderOf = (path: string): string => path.slice(0, path.lastIndexOf("/", path.length - 2) + 1) || "/";
  const into = (folders: Set<string>, from: Map<string, T>): Map<string, T> => {
    const folded = new Map<string, T>();
    for (const [path, value] of from) {
      let name = path;
      for (let above = path; above !== "/";) if (folders.has((above = folderOf(above)))) name = above;
      const known = folded.get(name);
      folded.set(name, known === undefined ? value : add(known, value));
    }
    return folded;
  };
  let names = into(new Set(paths.keys().filter((path) => path.endsWith("/"))), paths);
  while (names.size > most) {
    const groups = [...Map.groupBy(names.keys(), folderOf)].sort(([, a], [, b]) => b.length - a.length);
    const deeper = groups.filter(([folder]) => folder !== "/");
    const folders = new Set<string>();
    let size = names.size;
    for (const [folder, inside] of deeper.length > 0 ? deeper : groups) {
      if (size <= most) break;
      folders.add(folder);
      size -= inside.length - 1;
    }
    names = into(folders, names);
  }
  return names;
}
