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
