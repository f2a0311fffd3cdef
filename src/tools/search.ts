// Ranks methods and snippets by the words of a query.
import type MiniSearch from "minisearch";
import { stemmer } from "stemmer";
import { Pace } from "../storage/pace.ts";

export interface Findable {
  path: string;
  connector: string;
  method: string;
  description?: string;
  requiresApproval?: true;
  kind: "method" | "snippet";
}

export interface Found {
  results: (Findable & { score: number })[];
  total: number;
  truncated: boolean;
}

const MAX_RESULTS = 50;
/** The stemmer's time grows faster than a word. */
const LONGEST_WORD = 64;

/** "tools.crm_findUsers" is four words, each without its English ending. */
function wordsOf(text: string): string[] {
  const spaced = text.replace(/([\p{Ll}\p{N}])(\p{Lu})/gu, "$1 $2");
  return Array.from(spaced.matchAll(/[\p{L}\p{M}\p{N}]+/gu), ([word]) => stemmer(word.slice(0, LONGEST_WORD)));
}

/** Of `items`, by their places. An API has thousands, so this gives the thread up as it goes. */
export async function indexOf(items: Findable[]): Promise<MiniSearch> {
  const { default: Index } = await import("minisearch");
  const index = new Index({ fields: ["connector", "method", "description"], tokenize: wordsOf });
  const pace = new Pace();
  for (const [id, item] of items.entries()) {
    index.add({ ...item, id });
    await pace.step();
  }
  return index;
}

/** A match has both words of a short query, or most of a longer one. The beginning of a word counts, and so does a slip. */
export function search(query: string, items: Findable[], index: MiniSearch): Found {
  const words = new Set(wordsOf(query)).size;
  const needed = words <= 2 ? words : Math.ceil(words * 0.6);
  const isNamed = ({ path, method }: Findable): number => Number([path, method].includes(query.trim()));
  const matches = index
    .search(query, {
      boost: { method: 3, connector: 2 },
      prefix: true,
      fuzzy: (word) => word.length > 4 && 0.25,
      maxFuzzy: 2,
      filter: ({ queryTerms }) => queryTerms.length >= needed,
    })
    .map(({ id, score }) => ({ ...items[id as number]!, score: Math.ceil(score * 10) }))
    .sort((a, b) => isNamed(b) - isNamed(a) || b.score - a.score || a.path.localeCompare(b.path));
  return { results: matches.slice(0, MAX_RESULTS), total: matches.length, truncated: matches.length > MAX_RESULTS };
}
