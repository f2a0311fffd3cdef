// What the account knows of sessions that come from another installation, or have gone to one.
import { WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import type { Actor } from "../contract/roles.ts";
import type { Database } from "../storage/database.ts";
import type { Feed } from "./feed.ts";
import type { SessionIndex, SessionRow } from "./sessions.ts";
import type { Templates } from "./templates.ts";

export class SessionMoves {
  constructor(
    private readonly db: Database,
    private readonly sessions: SessionIndex,
    private readonly templates: Templates,
    private readonly feed: Feed,
  ) {}

  /** So a client that still comes here is told, and does not get a new, empty session with no policy. */
  urlOf(session: string): string | undefined {
    return this.db.value("SELECT url FROM moved WHERE name = ? AND url != ''", session);
  }

  /** Call within the transaction that has just told the feed of it. */
  recordDeparture({ name, incarnation, seq, hash }: SessionRow, url: string): void {
    const sql = "INSERT OR REPLACE INTO moved VALUES (?, ?, ?, ?, ?, ?)";
    this.db.run(sql, name, url, incarnation, seq, hash, this.feed.head);
  }

  /** The name is free again. Where its events ended is kept, in case it returns. */
  freeName(session: string): void {
    this.db.run("UPDATE moved SET url = '' WHERE name = ?", session);
  }

  /** For a return that was cancelled: its old events are due to go again. Call as for `recordDeparture`. */
  recordDiscard({ name, hash }: SessionRow): void {
    this.db.run("UPDATE moved SET position = ? WHERE name = ? AND hash = ?", this.feed.head, name, hash);
  }

  checkMayArrive({ session, template }: Input<"account.expect">): void {
    if (this.sessions.find(session)?.has_data)
      throw new WhittleError(
        "conflict",
        `The destination has a session ${session} already. Delete it there, if it is not needed.`,
      );
    if (template !== undefined && !this.templates.has(template))
      throw new WhittleError(
        "conflict",
        `${session} follows the template ${template}, and the destination has none of that name. Make it there first, so that the session keeps its policy.`,
      );
  }

  /** It can be repeated. A session that returns goes on from where the feed has it, so a reader gets no event twice. */
  arrive(input: Input<"account.arrive">, by: Actor): { seq: number } {
    const { db, sessions, feed } = this;
    const { session: name, template = null, labels, incarnation, from } = input;
    this.checkMayArrive(input);
    return db.transaction(() => {
      if (sessions.find(name)) sessions.update({ name, template, labels }, by);
      else sessions.create({ name, template, labels }, by, from);
      db.run("UPDATE sessions SET is_moving = 1 WHERE name = ?", name);
      const before = db.one<{ seq: number; hash: string; position: number }>(
        "SELECT seq, hash, position FROM moved WHERE name = ? AND incarnation = ?",
        name,
        incarnation,
      );
      if (before && feed.sessionReturned(before.position))
        db.run("UPDATE sessions SET seq = ?, hash = ? WHERE name = ?", before.seq, before.hash, name);
      return { seq: sessions.find(name)!.seq };
    });
  }
}
