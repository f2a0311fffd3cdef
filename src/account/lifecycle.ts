// Making a session, giving it another template, and recording its end.
import type { Sign } from "../../capabilities/jwt.ts";
import { WhittleError } from "../contract/errors.ts";
import { checkSessionName } from "../contract/names.ts";
import type { Input } from "../contract/operations.ts";
import type { ListedSession } from "../contract/operations/sessions.ts";
import type { Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import type { Feed } from "./feed.ts";
import type { SessionMoves } from "./moves.ts";
import type { SessionIndex } from "./sessions.ts";
import type { Templates } from "./templates.ts";
import type { Visits } from "./visits.ts";

export interface LifecycleDependencies {
  db: Database;
  audit: AuditLog;
  sessions: SessionIndex;
  templates: Templates;
  visits: Visits;
  feed: Feed;
  moves: SessionMoves;
  sign: Sign;
  /** Has a session delete itself. */
  end(session: string, by: Caller): Promise<void>;
  /** Call before a visit, so that it is made again after a crash. */
  keepAwake(): void;
}

/** The account goes on trying by itself. */
function notYet(name: string, { message }: WhittleError): WhittleError {
  return new WhittleError(
    "unavailable",
    `${name} does not have all of its template yet, and will be given it as soon as it can be. ${message}`,
  );
}

export class SessionLifecycle {
  constructor(private readonly deps: LifecycleDependencies) {}

  /** A session that cannot be given its template is deleted again. */
  async create(input: Input<"sessions.create">, by: Caller): Promise<ListedSession> {
    const { sessions } = this.deps;
    const { name } = input;
    checkSessionName(name);
    const error = await this.#change(input, () => sessions.create(input, by));
    if (!error) return sessions.get(name);
    if (error.code === "unavailable") throw notYet(name, error);
    await this.deps.end(name, by);
    throw new WhittleError(error.code, `The session ${name} was not made. ${error.message}`);
  }

  async update(input: Input<"sessions.update">, by: Caller): Promise<ListedSession> {
    const { sessions } = this.deps;
    const { name } = input;
    const error = await this.#change(input, () => {
      if (sessions.get(name).health === "moving")
        throw new WhittleError("conflict", `${name} is being moved, and the change would be lost. Make it afterwards.`);
      sessions.update(input, by);
    });
    if (!error) return sessions.get(name);
    if (error.code === "unavailable") throw notYet(name, error);
    throw new WhittleError(
      error.code,
      `${name} now has that template, but not all of its extensions. ${error.message} Then send this again.`,
    );
  }

  /** The checkpoint is of the last event that the session reported, so that an export of its log can still be verified. */
  async forget({ session, isWhole, movedTo, neverRan }: Input<"account.forget">, by: Caller): Promise<void> {
    const { db, audit, sessions, feed, moves, sign } = this.deps;
    const row = sessions.find(session);
    if (!movedTo && !neverRan) moves.freeName(session);
    if (!row) return;
    const { seq, hash, template } = row;
    const checkpoint = await sign("checkpoint", { session, seq, hash });
    db.transaction(() => {
      sessions.remove(session);
      const data = { session, template: template ?? undefined, seq, hash, checkpoint, isWhole, to: movedTo };
      audit.append(movedTo ? "session.moved" : "session.deleted", by, data);
      feed.sessionDeleted(session);
      if (movedTo) moves.recordDeparture(row, movedTo);
      else moves.recordDiscard(row);
    });
  }

  #change({ name, template }: Input<"sessions.update">, change: () => void): Promise<WhittleError | undefined> {
    return this.deps.visits.after(name, () => {
      if (template) this.deps.templates.get(template);
      change();
      this.deps.keepAwake();
    });
  }
}
