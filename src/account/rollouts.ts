// How far each template's extensions have got to its sessions. visits.ts takes them there.
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Template } from "../contract/operations/templates.ts";
import { type Actor, SYSTEM } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import type { SessionRow } from "./sessions.ts";

type View = Template["rollout"];

/** The lists of extensions are JSON, and are compared as that. */
interface Row {
  template: string;
  status: View["status"];
  is_rollback: number;
  target: string;
  previous: string | null;
  settled: string;
}

const FAILURES_SHOWN = 20;

/** Written so that the index finds them. */
const LACKS_TARGET = "template = ?1 AND (installed < ?2 OR installed > ?2) AND problem IS NULL";

export class Rollouts {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
  ) {}

  get isAnyRunning(): boolean {
    return this.#running().length > 0;
  }

  countByStatus(): { status: string; count: number }[] {
    return this.db.all("SELECT status, count(*) AS count FROM rollouts GROUP BY status");
  }

  /** A template that has a version of this entry of the library, or may go back to one. */
  templateWith(entry: string): string | undefined {
    return this.db.value("SELECT template FROM rollouts WHERE instr(target || settled, ?)", `"${entry}@`);
  }

  view(template: string): View {
    const { status, is_rollback, target, previous } = this.#row(template)!;
    const counts = this.db.one<Pick<View, "sessions" | "done" | "failed">>(
      "SELECT count(*) AS sessions, total(installed = ?) AS done, count(problem) AS failed FROM sessions WHERE template = ?",
      target,
      template,
    )!;
    const failures = this.db.all<View["failures"][number]>(
      "SELECT name AS session, problem AS message FROM sessions WHERE template = ? AND problem IS NOT NULL LIMIT ?",
      template,
      counts.failed > 0 ? FAILURES_SHOWN : 0,
    );
    const earlier = previous === null ? undefined : (JSON.parse(previous) as string[]);
    return { status, ...counts, isRollback: !!is_rollback, previous: earlier, failures };
  }

  /** Call within the transaction of the template's change. It takes the place of one that is under way. */
  start(template: string, extensions: string[], by: Actor, isRollback: boolean): void {
    const { db, audit } = this;
    const target = JSON.stringify(extensions);
    const before = this.#row(template);
    // Going back to what last worked is a rollback, however it is asked for. That is not itself taken back by another.
    const goesBack = isRollback || before?.settled === target;
    const settled = before && !goesBack ? before.settled : target;
    const previous = before && !goesBack ? settled : undefined;
    const isNeeded = !!db.one("SELECT 1 FROM sessions WHERE template = ? LIMIT 1", template);
    db.run(
      "INSERT OR REPLACE INTO rollouts VALUES (?, ?, ?, ?, ?, ?)",
      template,
      isNeeded ? "running" : "done",
      Number(goesBack),
      target,
      previous,
      isNeeded ? settled : target,
    );
    this.#forgive(template);
    if (isNeeded) audit.append("rollout.started", by, { template, extensions, isRollback: goesBack });
  }

  resume(template: string, skipFailed: boolean, by: Actor): void {
    const { db, audit } = this;
    const { status, failed } = this.view(template);
    if (status === "running") return;
    if (status === "done" && (failed === 0 || skipFailed))
      throw new WhittleError("conflict", `The rollout of ${template} is done, and there is nothing to go on with.`);
    db.transaction(() => {
      db.run("UPDATE rollouts SET status = 'running' WHERE template = ?", template);
      if (!skipFailed) this.#forgive(template);
      const extensions = JSON.parse(this.#row(template)!.target) as string[];
      audit.append("rollout.started", by, { template, extensions, isResumed: true, skipFailed });
    });
  }

  drop(template: string): void {
    this.db.run("DELETE FROM rollouts WHERE template = ?", template);
  }

  /** What a session is to be given now, if anything. While a rollout stands failed, a new one gets what last worked. */
  wantedBy({ template, installed, problem }: SessionRow): string | undefined {
    const row = template === null ? undefined : this.#row(template);
    if (installed === null) return row?.status === "failed" ? row.settled : (row?.target ?? "[]");
    return row?.status === "running" && installed !== row.target && problem === null ? row.target : undefined;
  }

  /** The sessions to visit next. One goes first, alone, so that a bad version reaches no other. */
  due(): string[] {
    return this.#running().flatMap(({ template, target }) => {
      const hasWorked = this.db.one("SELECT 1 FROM sessions WHERE template = ? AND installed = ?", template, target);
      const rows = this.db.all<{ name: string }>(
        `SELECT name FROM sessions WHERE ${LACKS_TARGET} AND retry_at <= ?3 LIMIT ?4`,
        template,
        target,
        Date.now(),
        hasWorked ? LIMITS.rolloutSessions : 1,
      );
      return rows.map(({ name }) => name);
    });
  }

  /** Stops the rollout that sent `sent`. A rollback goes on to every session that it can reach. */
  failed({ name: session, template }: SessionRow, sent: string, reason: string): void {
    const stopped = this.db.one(
      "UPDATE rollouts SET status = 'failed' WHERE template = ? AND target = ? AND status = 'running' AND NOT is_rollback RETURNING 1",
      template,
      sent,
    );
    if (stopped) this.audit.append("rollout.failed", SYSTEM, { template, session, reason });
  }

  completeFinished(): void {
    const { db, audit } = this;
    for (const { template, target } of this.#running()) {
      if (db.one(`SELECT 1 FROM sessions WHERE ${LACKS_TARGET} LIMIT 1`, template, target)) continue;
      db.transaction(() => {
        db.run("UPDATE rollouts SET status = 'done', settled = target WHERE template = ?", template);
        const { done, failed } = this.view(template);
        audit.append("rollout.completed", SYSTEM, { template, done, failed });
      });
    }
  }

  #forgive(template: string): void {
    this.db.run("UPDATE sessions SET problem = NULL WHERE template = ? AND problem IS NOT NULL", template);
  }

  #running(): Row[] {
    return this.db.all("SELECT * FROM rollouts WHERE status = 'running'");
  }

  #row(template: string): Row | undefined {
    return this.db.one("SELECT * FROM rollouts WHERE template = ?", template);
  }
}
