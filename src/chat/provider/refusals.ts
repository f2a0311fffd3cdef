// What a provider has refused though it looked fine: an image that does not decode, a schema that this provider alone
// dislikes. Such a thing is left out from then on, or every later request of the conversation would fail too.
import type { Database } from "../../storage/database.ts";
import { sha256 } from "../../storage/ids.ts";
import { statusOf, wordsOf } from "./errors.ts";
import type { Model } from "./model.ts";
import { type ModelRequest, TOKEN_COUNTS } from "./request.ts";

/** What of a request its refusal points at. Tried again without that, it may point at more. */
export function suspectsOf(error: unknown, { contents }: ModelRequest): string[] {
  // llama.cpp answers 500 to what it cannot take.
  if (![400, 404, 415, 422, 500].includes(statusOf(error))) return [];
  const words = wordsOf(error);
  if (/stream_options|include_usage/.test(words)) return [TOKEN_COUNTS];
  if (/thinking|reasoning|signature/.test(words) && contents.thinking.length > 0) return contents.thinking;
  if (/schema|parameters|function_declarations|grammar|\btools[.[]\d/.test(words) && contents.schemas.length > 0) {
    const index = /(?:tools|function_declarations)[.[](\d+)/g;
    const place = Number([...words.matchAll(index)].at(-1)?.[1]);
    const quoted = new Set(words.match(/(?<=['"`])[\w-]+(?=\\?['"`])/g));
    const named = contents.schemas.filter(({ name, at }) => at === place || quoted.has(name.toLowerCase()));
    return (named.length > 0 ? named : contents.schemas).map(({ thing }) => thing);
  }
  if (!/image|pdf|document|media|vision|multi-?modal/.test(words)) return [];
  const unseen = contents.files.filter(({ isNew }) => isNew);
  // A 500 is too often a passing fault to count against a file that was taken before.
  return (unseen.length > 0 || statusOf(error) === 500 ? unseen : contents.files).map(({ thing }) => thing);
}

export class Refusals {
  constructor(
    private readonly db: Database,
    private readonly model: Model,
  ) {}

  has(thing: string): boolean {
    return !!this.db.one("SELECT 1 FROM refused WHERE digest = ?", this.#digest(thing));
  }

  add(things: Iterable<string>): void {
    for (const thing of things) this.db.run("INSERT OR IGNORE INTO refused VALUES (?)", this.#digest(thing));
  }

  /** Another model may take it. */
  #digest(thing: string): string {
    return sha256(`${this.model.name}\n${thing}`);
  }
}
