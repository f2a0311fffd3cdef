// A session's database as pages of rows, to be copied into another of the same format. It goes by the tables that there
// are, so a new one moves with no change here.
import { Buffer } from "node:buffer";
import { wordsOf } from "../../chat/transcript/messages.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Database } from "../../storage/database.ts";
import type { Contents } from "../../storage/files/contents.ts";
import { sha256 } from "../../storage/ids.ts";

const PAGE = { rows: 1000, bytes: 1_000_000 };
const DIGEST_LENGTH = 64;

/** The runtime's and the libraries' tables, and those about the database itself. */
const LEFT_BEHIND = /^(_?cf_|__|sqlite_|storage_format$|move$)/;
/** A search index that does not keep its text, which is read from the messages instead. */
const MESSAGE_WORDS = "message_words";
/** No table: the files that are in R2. They arrive as rows of `chunks`. */
const UPLOADS = "uploads";

/** JSON has neither bytes nor infinity. */
type Cell = string | number | null | { bytes: string } | { number: string };

interface Row {
  /** After this the next row is found. */
  key: SqlStorageValue[];
  values: (SqlStorageValue | Uint8Array)[];
}

export interface Page {
  departureId: string;
  after: string;
  next: string | null;
  table: string;
  rows: Cell[][];
}

interface Table {
  name: string;
  columns: string[];
  /** The columns by which it is ordered. */
  key: string[];
}

function toCell(value: SqlStorageValue | Uint8Array): Cell {
  if (typeof value === "number" && !Number.isFinite(value)) return { number: String(value) };
  if (typeof value !== "object" || value === null) return value;
  return { bytes: Buffer.from(value as ArrayBuffer).toString("base64") };
}

function fromCell(cell: Cell): SqlStorageValue | Uint8Array {
  if (typeof cell !== "object" || cell === null) return cell;
  return "bytes" in cell ? Buffer.from(cell.bytes, "base64") : Number(cell.number);
}

const quoted = (names: string[]): string => names.map((name) => `"${name}"`).join();
const marks = (values: unknown[]): string => values.map(() => "?").join();

/** With a digest, since the source is erased on the strength of what arrived. */
export function encodePage(page: Page): Uint8Array {
  const json = Buffer.from(JSON.stringify(page));
  return Buffer.concat([Buffer.from(sha256(json)), json]);
}

export function decodePage(bytes: Uint8Array): Page {
  const json = Buffer.from(bytes.subarray(DIGEST_LENGTH));
  if (sha256(json) === Buffer.from(bytes.subarray(0, DIGEST_LENGTH)).toString())
    return JSON.parse(String(json)) as Page;
  throw new WhittleError("invalid_input", "This page is not as its source gave it. Get it and send it again.");
}

export class Rows {
  readonly #tables: Table[];

  constructor(
    private readonly db: Database,
    private readonly contents: Contents,
  ) {
    const listed = db.all<{ schema: string; name: string; type: string; wr: number }>("PRAGMA table_list");
    this.#tables = listed
      .filter(({ schema, name, type }) => schema === "main" && type !== "shadow" && !LEFT_BEHIND.test(name))
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .map(({ name, wr: isWithoutRowid }) => {
        const info = db.all<{ name: string; pk: number }>(`PRAGMA table_info("${name}")`);
        const columns = info.map((column) => column.name);
        // Some lists are in the order of their rowids, so those are kept.
        if (!isWithoutRowid) return { name, columns: ["rowid", ...columns], key: ["rowid"] };
        const key = info.filter(({ pk }) => pk > 0).sort((a, b) => a.pk - b.pk);
        return { name, columns, key: key.map((column) => column.name) };
      });
  }

  /** How many rows each table has. `chunks` is without those of the files that are, or were, in R2. */
  count(): Record<string, number> {
    const counted = this.#tables.filter(({ name }) => name !== MESSAGE_WORDS);
    return Object.fromEntries(
      counted.map(({ name }) => {
        const own = name === "chunks" ? "WHERE id NOT IN (SELECT id FROM contents WHERE in_bucket)" : "";
        return [name, this.db.value<number>(`SELECT count(*) FROM "${name}" ${own}`)!];
      }),
    );
  }

  /** A cursor is "" at the start, and else a table's name with the key of the last row that was read of it. */
  async read(after: string): Promise<Pick<Page, "table" | "rows" | "next">> {
    const names = [...this.#tables.map(({ name }) => name), UPLOADS];
    const [start, ...key] = this.#parse(after) ?? [names[0]!];
    for (const table of names.slice(names.indexOf(start))) {
      const page = await this.#pageOf(table, table === start ? key : []);
      if (page) return page;
    }
    return { table: UPLOADS, rows: [], next: null };
  }

  /** Undefined if the table has no more. */
  async #pageOf(table: string, after: SqlStorageValue[]): Promise<Pick<Page, "table" | "rows" | "next"> | undefined> {
    const rows: Cell[][] = [];
    let bytes = 0;
    let last: Row | undefined;
    for (const row of table === UPLOADS ? await this.#upload(after) : this.#rows(table, after)) {
      const cells = row.values.map(toCell);
      rows.push(cells);
      bytes += JSON.stringify(cells).length;
      last = row;
      if (bytes >= PAGE.bytes) break;
    }
    return last && { table, rows, next: JSON.stringify([table, ...last.key]) };
  }

  /** Call within a transaction. */
  write({ table, rows }: Page): void {
    const { name, columns } =
      table === UPLOADS ? { name: "chunks", columns: ["id", "n", "bytes"] } : this.#table(table);
    const sql = `INSERT INTO "${name}" (${quoted(columns)}) VALUES (${marks(columns)})`;
    for (const row of rows) this.db.run(sql, ...row.map(fromCell));
  }

  /** Call within a transaction. A new database is not empty either: its migrations leave rows. */
  clear(): void {
    for (const { name } of this.#tables) this.db.run(`DELETE FROM "${name}"`);
  }

  #table(name: string): Table {
    const table = this.#tables.find((each) => each.name === name);
    if (table) return table;
    throw new WhittleError("invalid_input", `A session has no table ${JSON.stringify(name.slice(0, 100))}.`);
  }

  #parse(after: string): [string, ...SqlStorageValue[]] | undefined {
    if (after === "") return undefined;
    try {
      const [name, ...key] = JSON.parse(after) as [string, ...SqlStorageValue[]];
      const isWhole = key.length === (name === UPLOADS ? 2 : this.#table(name).key.length);
      if (isWhole && key.every((part) => typeof part === "string" || typeof part === "number")) return [name, ...key];
    } catch {
      // Refused below.
    }
    throw new WhittleError("invalid_input", "`after` must be what the destination last answered with.");
  }

  *#rows(name: string, after: SqlStorageValue[]): Iterable<Row> {
    const { db } = this;
    if (name === MESSAGE_WORDS) {
      const sql = "SELECT seq FROM messages WHERE seq > ? ORDER BY seq LIMIT ?";
      for (const { seq } of db.all<{ seq: number }>(sql, after[0] ?? 0, PAGE.rows)) {
        const words = wordsOf(db.json("SELECT parts FROM messages WHERE seq = ?", seq)!);
        yield { key: [seq], values: [seq, words] };
      }
      return;
    }
    const { columns, key } = this.#table(name);
    const selected = columns.map((column) => `"${column}" AS "${column}"`).join();
    const where = after.length > 0 ? `WHERE (${quoted(key)}) > (${marks(key)})` : "";
    const sql = `SELECT ${selected} FROM "${name}" ${where} ORDER BY ${quoted(key)} LIMIT ${PAGE.rows}`;
    for (const row of db.each<Record<string, SqlStorageValue>>(sql, ...after))
      yield { key: key.map((column) => row[column]!), values: columns.map((column) => row[column]!) };
  }

  /** The next chunk of this file, or the first of the next. */
  async #upload([id = "", last = -1]: SqlStorageValue[]): Promise<Row[]> {
    const n = Number(last) + 1;
    const bytes = id ? await this.contents.uploadedChunk(id as string, n) : undefined;
    if (bytes) return [{ key: [id, n], values: [id, n, bytes] }];
    const next = this.db.value<string>("SELECT id FROM contents WHERE in_bucket AND id > ? ORDER BY id LIMIT 1", id);
    return next ? this.#upload([next]) : [];
  }
}
