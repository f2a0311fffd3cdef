// The index of sessions: which there are, their templates and labels, and what each last said of itself.
import { didYouMean } from "../../runtime/json/nearest.ts";
import { WhittleError } from "../contract/errors.ts";
import { CONDUCTOR, parseLabel } from "../contract/names.ts";
import type { Input, Output } from "../contract/operations.ts";
import type { ListedSession } from "../contract/operations/sessions.ts";
import { type Actor, actorOf, type Caller, coversSession, SYSTEM } from "../contract/roles.ts";
import { USE_COUNTS, type Use } from "../contract/shapes.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { allOf, type Condition } from "../storage/conditions.ts";
import type { Database } from "../storage/database.ts";
import { fillPage, type Page, pageSize } from "../storage/page.ts";
import { dayOf, isoTime } from "../storage/time.ts";

export interface SessionRow {
  name: string;
  created_at: number;
  pending: number;
  template: string | null;
  labels: string;
  created_by: string | null;
  has_data: number;
  installed: string | null;
  problem: string | null;
  owed: number;
  seq: number;
  hash: string | null;
  last_at: number | null;
  suspended: string | null;
  incarnation: string | null;
}

type ListedRow = SessionRow & Use & Pick<ListedSession, "health"> & { spent: string | null };
type Named = Output<"account.sessions">["sessions"][number];

/** A session that had more to report, and has been silent for this long, is stuck. */
const SILENT_MS = 30_000;

/** Its two parameters are today, and the time by which a report was due. */
const WITH_HEALTH = `(SELECT *, CASE
    WHEN is_moving THEN 'moving'
    WHEN problem IS NOT NULL THEN 'install_failed'
    WHEN complete_at IS NOT NULL AND reported_at < ?2 THEN 'not_reporting'
    WHEN spent IS NOT NULL THEN 'over_quota'
    WHEN suspended IS NOT NULL THEN 'suspended'
    ELSE 'ok' END AS health
  FROM (SELECT s.*, s.storage_bytes AS storageBytes, ${USE_COUNTS.map((count) => `ifnull(u.${count}, 0) AS ${count}`).join()}, CASE
      WHEN u.calls >= t.quotas ->> 'callsPerDay' THEN 'callsPerDay'
      WHEN u.cpuMs >= t.quotas ->> 'cpuMsPerDay' THEN 'cpuMsPerDay'
      WHEN u.requests >= t.quotas ->> 'requestsPerDay' THEN 'requestsPerDay'
      WHEN u.modelTokens >= t.quotas ->> 'modelTokensPerDay' THEN 'modelTokensPerDay'
      WHEN s.storage_bytes >= t.quotas ->> 'storageBytes' THEN 'storageBytes' END AS spent
    FROM sessions s LEFT JOIN templates t ON t.name = s.template
    LEFT JOIN usage u ON u.day = ?1 AND u.session = s.name AND u.incarnation = s.incarnation))`;

function namedOf({ name, created_at, pending }: SessionRow): Named {
  return { name, createdAt: isoTime(created_at), pendingApprovals: pending };
}

function viewOf(row: ListedRow): ListedSession {
  const { calls, cpuMs, requests, modelTokens, denials, failures, storageBytes, health } = row;
  const problems = {
    ok: undefined,
    moving: "It does not run until `whittle sessions move` has finished, or has been run with --cancel.",
    install_failed: row.problem ?? undefined,
    not_reporting: "It has events that the account has not been told of, and has gone silent.",
    over_quota: `It has used up its ${row.spent}.`,
    suspended: `These extensions are suspended: ${row.suspended}.`,
  };
  return {
    ...namedOf(row),
    template: row.template ?? undefined,
    labels: JSON.parse(row.labels) as Record<string, string>,
    health,
    problem: problems[health],
    lastEventAt: row.last_at === null ? undefined : isoTime(row.last_at),
    today: { calls, cpuMs, requests, modelTokens, denials, failures, storageBytes },
  };
}

function hasLabel(label: string): Condition {
  const { name, value } = parseLabel(label);
  const found = "EXISTS (SELECT 1 FROM json_each(labels) WHERE key = ?";
  return value === undefined ? [`${found})`, name] : [`${found} AND value = ?)`, name, value];
}

export class SessionIndex {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
  ) {}

  find(name: string): SessionRow | undefined {
    return this.db.one("SELECT * FROM sessions WHERE name = ?", name);
  }

  get(name: string): ListedSession {
    const row = name === CONDUCTOR ? undefined : this.#rows("*", [["name = ?", name]])[0];
    if (row) return viewOf(row);
    const near = this.db.all<SessionRow>("SELECT name FROM sessions WHERE name >= ? LIMIT 2000", name.slice(0, 2));
    const names = near.map((each) => each.name);
    throw new WhittleError(
      "not_found",
      `There is no session ${JSON.stringify(name.slice(0, 140))}.${didYouMean(name, names)} GET /sessions lists them.`,
    );
  }

  /** The conductor's session shows only where someone looks for approvals. */
  list(request: Input<"sessions.list">): Page<ListedSession> {
    const { after = "", waiting, search, template, label, health } = request;
    const size = pageSize(request);
    const text = "name || ' ' || ifnull((SELECT group_concat(key || '=' || value, ' ') FROM json_each(labels)), '')";
    const conditions: (Condition | false)[] = [
      ["name > ?", after],
      waiting ? ["pending > 0"] : ["name != ?", CONDUCTOR],
      !!search && [`(instr(lower(${text}), lower(?)) OR instr(${text}, ?))`, search, search],
      !!template && ["template = ?", template],
      !!label && hasLabel(label),
      !!health && (health === "not_ok" ? ["health != 'ok'"] : ["health = ?", health]),
    ];
    const rows = new Map(this.#rows("*", conditions, `ORDER BY name LIMIT ${size + 1}`).map((row) => [row.name, row]));
    return fillPage([...rows.keys()], size, (name) => viewOf(rows.get(name)!));
  }

  covered(request: Partial<Input<"account.sessions">>, viewer: Caller): Page<Named> {
    const size = pageSize(request);
    const rows = new Map<string, SessionRow>();
    const kind = request.waiting ? "pending > 0" : `name != '${CONDUCTOR}'`;
    const sql = `SELECT name, created_at, pending FROM sessions WHERE name > ? AND name >= ? AND ${kind} ORDER BY name`;
    for (const row of this.db.each<SessionRow>(sql, request.after ?? "", request.from ?? "")) {
      if (coversSession(viewer, row.name)) rows.set(row.name, row);
      if (rows.size > size) break;
    }
    return fillPage([...rows.keys()], size, (name) => namedOf(rows.get(name)!));
  }

  countByHealth(): { health: string; count: number }[] {
    return this.#rows("health, count(*) AS count", [["name != ?", CONDUCTOR]], "GROUP BY health");
  }

  /** It does not exist yet, and comes into being when it is first visited. */
  create({ name, template, labels = {} }: Input<"sessions.create">, by: Actor, movedFrom?: string): void {
    const { db, audit } = this;
    if (this.find(name))
      throw new WhittleError("conflict", `There is a session ${name} already. PATCH /sessions/${name} changes it.`);
    db.transaction(() => {
      db.run(
        `INSERT INTO sessions (name, created_at, pending, template, labels, created_by, has_data, installed, owed)
         VALUES (?, ?, 0, ?, ?, ?, 0, NULL, 1)`,
        name,
        Date.now(),
        template,
        JSON.stringify(labels),
        JSON.stringify(actorOf(by)),
      );
      audit.append("session.created", by, { session: name, template: template ?? undefined, labels, movedFrom });
    });
  }

  /** Naming the template that it has already has that installed again. */
  update({ name, template, labels }: Input<"sessions.update">, by: Actor): void {
    const { db, audit } = this;
    db.transaction(() => {
      if (labels) db.run("UPDATE sessions SET labels = ? WHERE name = ?", JSON.stringify(labels), name);
      if (template !== undefined)
        db.run(
          "UPDATE sessions SET template = ?, installed = NULL, problem = NULL, owed = owed + 1, retry_at = 0 WHERE name = ?",
          template,
          name,
        );
      audit.append("session.changed", by, { session: name, template, labels });
    });
  }

  /** For a session that has spoken. One that is not listed came into being by its first request. */
  heardFrom(name: string, template: string | undefined): SessionRow {
    const { db, audit } = this;
    const known = this.find(name);
    if (known?.has_data) return known;
    return db.transaction(() => {
      if (!known) {
        const sql = "INSERT INTO sessions (name, created_at, pending, template) VALUES (?, ?, 0, ?)";
        db.run(sql, name, Date.now(), template);
        audit.append("session.created", SYSTEM, { session: name, template });
      }
      const sql = "UPDATE sessions SET has_data = 1, complete_at = created_at - 1000, reported_at = ? WHERE name = ?";
      db.run(sql, Date.now(), name);
      return this.find(name)!;
    });
  }

  setPending(name: string, pending: number): void {
    this.db.run("UPDATE sessions SET pending = ? WHERE name = ?", pending, name);
  }

  remove(name: string): void {
    this.db.run("DELETE FROM sessions WHERE name = ?", name);
  }

  #rows<Row = ListedRow>(columns: string, conditions: (Condition | false)[], rest = ""): Row[] {
    const { sql, bindings } = allOf(conditions);
    const query = `SELECT ${columns} FROM ${WITH_HEALTH} WHERE ${sql} ${rest}`;
    return this.db.all<Row>(query, dayOf(Date.now()), Date.now() - SILENT_MS, ...bindings);
  }
}
