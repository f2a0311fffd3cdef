/** Whether `name` fits `pattern`, where `*` stands for any run of characters. Never backtracks. */
export function matchesWildcard(pattern: string, name: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return name === pattern;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of rest) {
    const found = name.indexOf(part, position);
    if (found === -1) return false;
    position = found + part.length;
  }
  return name.length - last.length >= position && name.endsWith(last);
}

/** Whether `outer` matches every name that `inner` does. Only a star of `outer` can absorb a star of `inner`. */
export function coversWildcard(outer: string, inner: string): boolean {
  return matchesWildcard(outer, inner);
}
