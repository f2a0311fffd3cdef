import { DurableObject } from "cloudflare:workers";
import type { Output } from "../contract/operations.ts";
import { LibraryStore, type RemoteLibrary } from "./library-store.ts";
import { Database } from "../storage/database.ts";
import { isoTime } from "../storage/ids.ts";
import { DIRECTORY_MIGRATIONS, migrate } from "../storage/migrate.ts";

type Listed = Output<"sessions.list">["sessions"][number];

/** The one object that knows which sessions exist, and which have approvals waiting. It is off the hot path, and may lag. */
export class Directory extends DurableObject {
  readonly #db = new Database(this.ctx.storage);

  constructor(ctx: DurableObjectState, env: Cloudflare.Env) {
    super(ctx, env);
    migrate(this.#db, DIRECTORY_MIGRATIONS);
  }

  /** The library. Arguments and answer are JSON, in which null stands for undefined. */
  library(method: keyof LibraryStore, json: string): string {
    const args = (JSON.parse(json) as unknown[]).map((arg) => arg ?? undefined);
    return JSON.stringify(
      (new LibraryStore(this.#db) as unknown as Record<string, (...args: unknown[]) => unknown>)[method]!(...args) ??
        null,
    );
  }

  report(name: string, pending: number): void {
    this.#db.run(
      "INSERT INTO sessions VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET pending = ?3",
      name,
      Date.now(),
      pending,
    );
  }

  has(name: string): boolean {
    return !!this.#db.one("SELECT 1 FROM sessions WHERE name = ?", name);
  }

  forget(name: string): void {
    this.#db.run("DELETE FROM sessions WHERE name = ?", name);
  }

  /** Sessions from `from` on, by name. */
  list(from: string, limit: number, minPending: number): Listed[] {
    const rows = this.#db.all<{ name: string; created_at: number; pending: number }>(
      "SELECT * FROM sessions WHERE name >= ? AND pending >= ? ORDER BY name LIMIT ?",
      from,
      minPending,
      limit,
    );
    return rows.map(({ name, created_at, pending }) => ({
      name,
      createdAt: isoTime(created_at),
      pendingApprovals: pending,
    }));
  }
}

export function directoryOf(env: { DIRECTORY: DurableObjectNamespace<Directory> }): DurableObjectStub<Directory> {
  return env.DIRECTORY.getByName("directory");
}

export function remoteLibrary(env: { DIRECTORY: DurableObjectNamespace<Directory> }): RemoteLibrary {
  return async (method, ...args) =>
    (JSON.parse(await directoryOf(env).library(method, JSON.stringify(args))) ?? undefined) as never;
}
