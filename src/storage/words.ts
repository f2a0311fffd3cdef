// Text for SQLite's full-text search.

const MAX_WORDS = 32;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Hangul}]/gu;

/** In scripts that are written without spaces, each character is indexed as a word. */
export function indexable(text: string): string {
  return text.toWellFormed().normalize("NFKC").replaceAll("\0", " ").replace(UNSPACED, " $& ");
}

/** Any text as a query for its words, with none of FTS5's syntax left in it. Undefined if it has no word. */
export function matchOf(query: string, joiner: "AND" | "OR" = "AND"): string | undefined {
  const words = query
    .slice(0, 2000)
    .normalize("NFKC")
    .match(/[\p{L}\p{N}][\p{L}\p{N}\p{M}]*/gu);
  return words
    ?.slice(0, MAX_WORDS)
    .map((word) => `"${indexable(word)}"`)
    .join(` ${joiner} `);
}
