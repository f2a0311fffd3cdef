// The library's storage. It lives in the directory object, and sessions reach it by RPC.
import type { Lock } from "../../runtime/bundler/protocol.ts";
import type { Files } from "../../runtime/compiler/protocol.ts";
import type { Entry } from "../contract/operations/library.ts";
import type { Database } from "../storage/database.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import { indexable, matchOf } from "../storage/words.ts";

export interface Shelved {
  entry: Entry;
  files: Files;
  lock?: Lock;
}

export class Shelf {
  constructor(private readonly db: Database) {}

  /** Gives the entry as it is stored; or, if `mayReplace` is false and its name is another session's, that session's entry. */
  put({ entry: given, ...source }: Shelved, mayReplace: boolean): { entry: Entry; taken?: true } {
    const { db } = this;
    const { name } = given;
    const last = this.#entry(name);
    const isOthers =
      last &&
      (last.publisher.session !== given.publisher.session || last.publisher.instance !== given.publisher.instance);
    if (isOthers && !mayReplace) return { entry: last, taken: true };
    if (last && !isOthers && last.digest === given.digest && last.description === given.description)
      return { entry: last };
    const entry = {
      ...given,
      version: (db.value<number>("SELECT max(version) FROM entries WHERE name = ?", name) ?? 0) + 1,
    };
    const words = [
      name,
      entry.description,
      ...entry.tools.flatMap((tool) => [tool.name.replace(/(?<=[a-z])(?=[A-Z])/g, " "), tool.description]),
    ].join(" ");
    db.transaction(() => {
      db.run(
        "INSERT INTO entries VALUES (?, ?, ?, ?)",
        name,
        entry.version,
        db.pack(JSON.stringify(entry)),
        db.pack(JSON.stringify(source)),
      );
      db.run("DELETE FROM entry_words WHERE name = ?", name);
      db.run("INSERT INTO entry_words VALUES (?, ?)", indexable(words.slice(0, 100_000)), name);
    });
    return { entry };
  }

  get(name: string, version?: number): Shelved | undefined {
    const entry = this.#entry(name, version);
    const packed =
      entry && this.db.value<string>("SELECT source FROM entries WHERE name = ? AND version = ?", name, entry.version);
    return packed ? { entry, ...(JSON.parse(this.db.unpack(packed)) as Omit<Shelved, "entry">) } : undefined;
  }

  /** A search gives its best matches, in one page. */
  list(request: PageRequest & { query?: string }): Page<Entry> {
    const size = pageSize(request, 100);
    const match = matchOf(request.query ?? "", "OR");
    const rows = match
      ? this.db.all<{ name: string }>(
          "SELECT name FROM entry_words WHERE entry_words MATCH ? ORDER BY rank LIMIT ?",
          // The last word may be half typed.
          `${match}*`,
          size,
        )
      : this.db.all<{ name: string }>(
          "SELECT DISTINCT name FROM entries WHERE entry IS NOT NULL AND name > ? ORDER BY name LIMIT ?",
          request.after ?? "",
          size + 1,
        );
    const page = fillPage(
      rows.map(({ name }) => name),
      size,
      (name) => this.#entry(name)!,
    );
    return match ? { ...page, next: null } : page;
  }

  /** The rows stay, so that no version number is used again. */
  remove(name: string): boolean {
    const { db } = this;
    return db.transaction(() => {
      const rows = db.all<Record<string, string>>(
        "SELECT entry, source FROM entries WHERE name = ? AND entry IS NOT NULL",
        name,
      );
      for (const packed of rows.flatMap((row) => Object.values(row))) db.discard(packed);
      db.run("UPDATE entries SET entry = NULL, source = NULL WHERE name = ?", name);
      db.run("DELETE FROM entry_words WHERE name = ?", name);
      return rows.length > 0;
    });
  }

  publishers(): { name: string; keys: Record<string, unknown>[] }[] {
    return this.db
      .all<{ name: string; keys: string }>("SELECT * FROM publishers ORDER BY name")
      .map(({ name, keys }) => ({ name, keys: JSON.parse(keys) as [] }));
  }

  trust(name: string, keys: object[]): void {
    this.db.run("INSERT OR REPLACE INTO publishers VALUES (?, ?)", name, JSON.stringify(keys));
  }

  distrust(name: string): boolean {
    return !!this.db.one("DELETE FROM publishers WHERE name = ? RETURNING 1", name);
  }

  #entry(name: string, version?: number): Entry | undefined {
    const packed = this.db.value<string>(
      "SELECT entry FROM entries WHERE name = ? AND version = ifnull(?, version) ORDER BY version DESC LIMIT 1",
      name,
      version,
    );
    return packed === undefined ? undefined : (JSON.parse(this.db.unpack(packed)) as Entry);
  }
}

export type AskShelf = <Method extends keyof Shelf>(
  method: Method,
  ...args: Parameters<Shelf[Method]>
) => Promise<ReturnType<Shelf[Method]>>;
