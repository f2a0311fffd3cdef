// Each extension's private keys and values. Values are JSON text, which the host never needs to read.
import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Database } from "./database.ts";

/** No UTF-8 text has the byte ff, so this bounds every key that starts with the prefix. */
const UNDER_PREFIX = "owner = ?1 AND key >= ?2 AND key < ?2 || x'ff'";

/** The owner of what an extension's examples store. No extension can have this name. */
export const scratchOwner = (extension: string): string => `${extension} (examples)`;

/** Gives its size. */
export function checkKvValue(json = ""): number {
  const bytes = Buffer.byteLength(json);
  if (bytes <= LIMITS.kvValueBytes) return bytes;
  throw new WhittleError(
    "limit_exceeded",
    `A kv value is at most ${formatBytes(LIMITS.kvValueBytes)}, and this is ${formatBytes(bytes)}. Use the workspace.`,
  );
}

export class Kv {
  constructor(private readonly db: Database) {}

  get(owner: string, key: string): string | undefined {
    return this.db.value("SELECT json FROM kv WHERE owner = ? AND key = ?", owner, key);
  }

  /** With no `json`, deletes. */
  put(owner: string, key: string, json: string | undefined): void {
    const bytes = checkKvValue(json);
    const size = json === undefined ? 0 : bytes + Buffer.byteLength(key);
    this.db.transaction(() => {
      const before =
        this.db.value<number>("DELETE FROM kv WHERE owner = ? AND key = ? RETURNING size", owner, key) ?? 0;
      if (json !== undefined) this.db.run("INSERT INTO kv VALUES (?, ?, ?, ?)", owner, key, size, json);
      const used = this.db.value<number>(
        "INSERT INTO kv_usage VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = bytes + ?2 RETURNING bytes",
        owner,
        size - before,
      )!;
      if (used > LIMITS.kvBytes && size > before) {
        throw new WhittleError(
          "limit_exceeded",
          `An extension's kv holds at most ${formatBytes(LIMITS.kvBytes)}. Delete some keys.`,
        );
      }
    });
  }

  keys(owner: string, prefix: string): string[] {
    this.#checkListingSize("length(CAST(key AS BLOB))", owner, prefix);
    return this.db
      .all<{ key: string }>(`SELECT key FROM kv WHERE ${UNDER_PREFIX} ORDER BY key`, owner, prefix)
      .map(({ key }) => key);
  }

  entries(owner: string, prefix: string): [string, string][] {
    this.#checkListingSize("size", owner, prefix);
    const rows = this.db.all<{ key: string; json: string }>(
      `SELECT key, json FROM kv WHERE ${UNDER_PREFIX} ORDER BY key`,
      owner,
      prefix,
    );
    return rows.map(({ key, json }) => [key, json]);
  }

  everyKey(owner: string): string[] {
    return this.db.all<{ key: string }>("SELECT key FROM kv WHERE owner = ? ORDER BY key", owner).map(({ key }) => key);
  }

  erase(owner: string): void {
    this.db.run("DELETE FROM kv WHERE owner = ?", owner);
    this.db.run("DELETE FROM kv_usage WHERE owner = ?", owner);
  }

  /** `measure` is SQL for the bytes that one row adds to the listing. */
  #checkListingSize(measure: string, owner: string, prefix: string): void {
    const bytes = this.db.value<number>(`SELECT total(${measure}) FROM kv WHERE ${UNDER_PREFIX}`, owner, prefix)!;
    if (bytes <= LIMITS.pageBytes) return;
    throw new WhittleError(
      "limit_exceeded",
      `That listing is over ${formatBytes(LIMITS.pageBytes)}. Use a longer prefix.`,
    );
  }
}
