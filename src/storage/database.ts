import { Buffer } from "node:buffer";
import { Pace } from "./pace.ts";

/** A row may hold 2 MB on Cloudflare. Three inline texts of this many characters still fit in one. */
const INLINE_CHARACTERS = 200_000;
export const CHUNK_BYTES = 1_000_000;

/** Deferred writes wait for another commit for this long, and while there are no more than this many. */
const DEFERRED = { ms: 25, writes: 100 };

/** The runtime resets an object whose transaction lasts 30 s, so after this long one no longer gives the thread up. */
const YIELDING_MS = 12_000;

type SqlParameter = SqlStorageValue | Uint8Array | undefined;

/** A Durable Object's SQLite database. Nothing else of its object runs in the middle of anything here. */
export class Database {
  #afterCommit: (() => void)[] | undefined;
  /** How many transactions have been rolled back. What is kept in memory of a write holds only while this stays the same. */
  rollbacks = 0;
  #deferred: (() => void)[] = [];

  constructor(private readonly storage: DurableObjectStorage) {}

  /** What is read now may yet be changed or rolled back, so it must not be cached. */
  get inTransaction(): boolean {
    return this.#afterCommit !== undefined;
  }

  /** Lazy: read it to its end, or stop, before the next statement. */
  each<Row>(sql: string, ...bindings: SqlParameter[]): Iterable<Row> {
    return this.storage.sql.exec(sql, ...bindings.map((value) => value ?? null)) as Iterable<Row>;
  }

  all<Row>(sql: string, ...bindings: SqlParameter[]): Row[] {
    return [...this.each<Row>(sql, ...bindings)];
  }

  one<Row>(sql: string, ...bindings: SqlParameter[]): Row | undefined {
    return this.all<Row>(sql, ...bindings)[0];
  }

  /** The first column of the first row. */
  value<T>(sql: string, ...bindings: SqlParameter[]): T | undefined {
    return (Object.values(this.one<object>(sql, ...bindings) ?? {})[0] as T | null) ?? undefined;
  }

  /** The same, for a column that `pack` filled. */
  json<T>(sql: string, ...bindings: SqlParameter[]): T | undefined {
    const packed = this.value<string>(sql, ...bindings);
    return packed === undefined ? undefined : (JSON.parse(this.unpack(packed)) as T);
  }

  run(sql: string, ...bindings: SqlParameter[]): void {
    this.flush();
    this.all(sql, ...bindings);
  }

  /** All of `work` commits, or none of it. An inner transaction is part of the outer one. */
  transaction<T>(work: () => T): T {
    if (this.#afterCommit) return work();
    this.flush();
    return this.#commit(work);
  }

  /** One transaction of `steps` and then `last`. Other objects get the thread between the steps, and this one waits. */
  async longTransaction(steps: Iterable<unknown>, last: () => void): Promise<void> {
    const callbacks: (() => void)[] = [];
    await this.storage.transaction(async () => {
      const pace = new Pace();
      const yieldsUntil = Date.now() + YIELDING_MS;
      const deferred = this.#deferred;
      this.#afterCommit = callbacks;
      try {
        for (const write of deferred) write();
        for (const _ of steps) if (Date.now() < yieldsUntil) await pace.step();
        last();
        this.#deferred = [];
      } catch (error) {
        this.rollbacks++;
        throw error;
      } finally {
        this.#afterCommit = undefined;
      }
    });
    for (const callback of callbacks) callback();
  }

  /**
   * For a write that a crash may lose, so long as it loses all that came after too. It is made before the next
   * `transaction` or `run`, and no read sees it until then. Within a transaction it is made at once.
   */
  defer(write: () => void): void {
    if (this.#afterCommit) return write();
    const count = this.#deferred.push(write);
    if (count >= DEFERRED.writes) return this.flush();
    if (count > 1) return;
    scheduler
      .wait(DEFERRED.ms)
      .then(() => this.flush())
      .catch(console.error);
  }

  /** Makes the deferred writes. If that fails they stay deferred, so that nothing can commit without them. */
  flush(): void {
    if (this.#afterCommit || this.#deferred.length === 0) return;
    this.#commit(() => {
      this.afterCommit(() => (this.#deferred = []));
      for (const write of this.#deferred) write();
    });
  }

  #commit<T>(work: () => T): T {
    const callbacks: (() => void)[] = [];
    this.#afterCommit = callbacks;
    let result: T;
    try {
      result = this.storage.transactionSync(work);
    } catch (error) {
      this.rollbacks++;
      throw error;
    } finally {
      this.#afterCommit = undefined;
    }
    for (const callback of callbacks) callback();
    return result;
  }

  afterCommit(callback: () => void): void {
    if (this.#afterCommit) this.#afterCommit.push(callback);
    else callback();
  }

  writeChunks(id: string, bytes: Uint8Array): void {
    for (let n = 0; n * CHUNK_BYTES < bytes.length; n++) {
      this.run("INSERT INTO chunks VALUES (?, ?, ?)", id, n, bytes.subarray(n * CHUNK_BYTES, (n + 1) * CHUNK_BYTES));
    }
  }

  readChunks(id: string): Buffer {
    const rows = this.all<{ bytes: ArrayBuffer }>("SELECT bytes FROM chunks WHERE id = ? ORDER BY n", id);
    return Buffer.concat(rows.map(({ bytes }) => new Uint8Array(bytes)));
  }

  deleteChunks(id: string): void {
    this.run("DELETE FROM chunks WHERE id = ?", id);
  }

  /** JSON text of any size as a column's value: itself, or "@" and the id of its chunks. Pair it with `discard`. */
  pack(json: string): string {
    if (json.length <= INLINE_CHARACTERS) return json;
    const id = crypto.randomUUID();
    this.writeChunks(id, Buffer.from(json));
    return `@${id}`;
  }

  unpack(packed: string): string {
    return packed.startsWith("@") ? this.readChunks(packed.slice(1)).toString() : packed;
  }

  discard(packed: string | null | undefined): void {
    if (packed?.startsWith("@")) this.deleteChunks(packed.slice(1));
  }
}
