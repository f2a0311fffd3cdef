// The library's storage. It lives in the account object, and sessions reach it by RPC.
import type { Lock } from "../../runtime/bundler/protocol.ts";
import type { Files } from "../../runtime/compiler/protocol.ts";
import type { Entry } from "../contract/operations/library.ts";
import type { AuditEntry, AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import { indexable, matchOf } from "../storage/words.ts";

export interface LibraryItem {
  entry: Entry;
  files: Files;
  lock?: Lock;
}

export type LibraryChange = "put" | "remove" | "trust" | "distrust";

export interface Receipt {
  isDone: boolean;
  /** For `put`, the entry's version; or, if it was not done, that of the entry in its way. */
  version?: number;
  /** For a `remove` that was not done, a template that needs the entry. */
  template?: string;
}

export class LibraryStore {
  constructor(
    private readonly db: Database,
    /** The account's own log. */
    private readonly audit: AuditLog,
    private readonly templateWith: (entry: string) => string | undefined,
  ) {}

  /**
   * Makes a change, and keeps what it gave under `id` in the same transaction. So the session that asked can log it even
   * after a crash. It is not made if that session has already been told that it was not.
   */
  change(id: string, name: LibraryChange, args: unknown[], event: AuditEntry): Receipt {
    return this.db.transaction(() => {
      this.db.run("INSERT INTO receipts VALUES (?, NULL)", id);
      const result = (this[name] as (...args: unknown[]) => Receipt)(...args);
      this.db.run("UPDATE receipts SET result = ? WHERE id = ?", JSON.stringify(result), id);
      if (result.isDone) this.audit.write({ ...event, data: { ...event.data, version: result.version } });
      return result;
    });
  }

  /** What the change of this id gave. With nothing, it was not made, and now never will be. */
  receipt(id: string): Receipt | undefined {
    this.db.run("INSERT OR IGNORE INTO receipts VALUES (?, NULL)", id);
    return this.db.json("SELECT result FROM receipts WHERE id = ?", id);
  }

  forgetReceipt(id: string): void {
    this.db.run("DELETE FROM receipts WHERE id = ? AND result IS NOT NULL", id);
  }

  /** Unless `mayReplace`, it is not done if the name is another session's. */
  put({ entry: given, ...source }: LibraryItem, mayReplace: boolean): Receipt {
    const { db } = this;
    const { name } = given;
    const last = this.entry(name);
    const isOthers =
      last &&
      (last.publisher.session !== given.publisher.session || last.publisher.instance !== given.publisher.instance);
    if (isOthers && !mayReplace) return { isDone: false, version: last.version };
    if (last && !isOthers && last.digest === given.digest && last.description === given.description)
      return { isDone: true, version: last.version };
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
    return { isDone: true, version: entry.version };
  }

  get(name: string, version?: number): LibraryItem | undefined {
    const entry = this.entry(name, version);
    if (!entry) return undefined;
    const source = this.db.json<Omit<LibraryItem, "entry">>(
      "SELECT source FROM entries WHERE name = ? AND version = ?",
      name,
      entry.version,
    );
    return source && { entry, ...source };
  }

  /** By name; or for a search, the best matches first. */
  list(request: PageRequest & { query?: string }): Page<Entry> {
    const size = pageSize(request, 100);
    const match = matchOf(request.query ?? "", "OR");
    if (match) return this.#search(match, numericCursor(request) ?? 0, size);
    const rows = this.db.all<{ name: string }>(
      "SELECT DISTINCT name FROM entries WHERE entry IS NOT NULL AND name > ? ORDER BY name LIMIT ?",
      request.after ?? "",
      size + 1,
    );
    return fillPage(
      rows.map(({ name }) => name),
      size,
      (name) => this.entry(name)!,
    );
  }

  /** Newest first. */
  versions(name: string, before: number, size: number): Page<Entry> {
    const rows = this.db.all<{ version: number }>(
      "SELECT version FROM entries WHERE name = ? AND entry IS NOT NULL AND version < ? ORDER BY version DESC LIMIT ?",
      name,
      before,
      size + 1,
    );
    return fillPage(
      rows.map(({ version }) => version),
      size,
      (version) => this.entry(name, version)!,
    );
  }

  /** The rows stay, so that no version number is used again. */
  remove(name: string): Receipt {
    const { db } = this;
    const template = this.templateWith(name);
    if (template) return { isDone: false, template };
    return db.transaction(() => {
      const rows = db.all<Record<string, string>>(
        "SELECT entry, source FROM entries WHERE name = ? AND entry IS NOT NULL",
        name,
      );
      for (const packed of rows.flatMap((row) => Object.values(row))) db.discard(packed);
      db.run("UPDATE entries SET entry = NULL, source = NULL WHERE name = ?", name);
      db.run("DELETE FROM entry_words WHERE name = ?", name);
      return { isDone: rows.length > 0 };
    });
  }

  publishers(): { name: string; keys: Record<string, unknown>[] }[] {
    return this.db
      .all<{ name: string; keys: string }>("SELECT * FROM publishers ORDER BY name")
      .map(({ name, keys }) => ({ name, keys: JSON.parse(keys) as [] }));
  }

  trust(name: string, keys: object[]): Receipt {
    this.db.run("INSERT OR REPLACE INTO publishers VALUES (?, ?)", name, JSON.stringify(keys));
    return { isDone: true };
  }

  distrust(name: string): Receipt {
    return { isDone: !!this.db.one("DELETE FROM publishers WHERE name = ? RETURNING 1", name) };
  }

  #search(match: string, offset: number, size: number): Page<Entry> {
    const rows = this.db.all<{ name: string }>(
      "SELECT name FROM entry_words WHERE entry_words MATCH ? ORDER BY rank, name LIMIT ? OFFSET ?",
      // The last word may be half typed.
      `${match}*`,
      size + 1,
      offset,
    );
    return fillPage(
      rows.map((_, index) => offset + index + 1),
      size,
      (place) => this.entry(rows[place - offset - 1]!.name)!,
    );
  }

  entry(name: string, version?: number): Entry | undefined {
    return this.db.json<Entry>(
      "SELECT entry FROM entries WHERE name = ? AND version = ifnull(?, version) ORDER BY version DESC LIMIT 1",
      name,
      version,
    );
  }
}

export type RemoteLibrary = <Method extends keyof LibraryStore>(
  method: Method,
  ...args: Parameters<LibraryStore[Method]>
) => Promise<ReturnType<LibraryStore[Method]>>;
