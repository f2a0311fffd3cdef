// Use by session and day, as the sessions have reported it.
import { LIMITS } from "../../capabilities/limits.ts";
import { matchesWildcard } from "../../capabilities/wildcard.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Report } from "../contract/membership.ts";
import type { Input, Output } from "../contract/operations.ts";
import { USE_COUNTS, type Use } from "../contract/shapes.ts";
import { allOf } from "../storage/conditions.ts";
import type { Database } from "../storage/database.ts";
import { fillPage, type Page, pageSize } from "../storage/page.ts";
import { DAY_MS, dayOf } from "../storage/time.ts";
import type { Totals } from "./totals.ts";

type Row = Output<"account.usage">["usage"][number];

const SUMS = [...USE_COUNTS.map((count) => `sum(${count}) AS ${count}`), "max(storageBytes) AS storageBytes"].join();

export class AccountUsage {
  #prunedOn: string | undefined;

  constructor(
    private readonly db: Database,
    private readonly totals: Totals,
  ) {}

  /** Call within a transaction. A report has a day's counts so far, so one that comes twice adds nothing. */
  take(session: string, { incarnation, use, suspended }: Report): void {
    const { db, totals } = this;
    if (use.length === 0) return;
    for (const { day, ...now } of use) {
      const key = [day, session, incarnation];
      const before = db.one<Use>("SELECT * FROM usage WHERE day = ? AND session = ? AND incarnation = ?", ...key);
      const counts = USE_COUNTS.map((count) => Math.max(now[count], before?.[count] ?? 0));
      for (const count of USE_COUNTS) totals.add("use", count, now[count] - (before?.[count] ?? 0));
      db.run("INSERT OR REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", ...key, ...counts, now.storageBytes);
    }
    db.run(
      "UPDATE sessions SET incarnation = ?, storage_bytes = ?, suspended = ? WHERE name = ?",
      incarnation,
      use.at(-1)!.storageBytes,
      suspended.join(", ") || undefined,
      session,
    );
    this.#prune();
  }

  /** The cursor is a day and a session, with a space between them. */
  list({ session, since = "", until = "9", ...request }: Input<"account.usage">): Page<Row> {
    const size = pageSize(request);
    const [day = since, name = ""] = request.after?.split(" ") ?? [];
    if (request.after && !name)
      throw new WhittleError("invalid_input", "after: send the `next` of the page before, unchanged.");
    const { sql, bindings } = allOf([
      ["(day, session) > (?, ?) AND day <= ?", day, name, until],
      !!session && !session.includes("*") && ["session = ?", session],
    ]);
    const query = `SELECT session, day, ${SUMS} FROM usage WHERE ${sql} GROUP BY day, session ORDER BY day, session`;
    const byCursor = new Map<string, Row>();
    for (const row of this.db.each<Row>(query, ...bindings)) {
      if (!session || matchesWildcard(session, row.session)) byCursor.set(`${row.day} ${row.session}`, row);
      if (byCursor.size > size) break;
    }
    return fillPage([...byCursor.keys()], size, (cursor) => byCursor.get(cursor)!);
  }

  /** With no period, over the last seven days. */
  ranking({
    by,
    since,
    until = "9",
    days = 7,
    limit,
  }: Input<"account.ranking">): Output<"account.ranking">["sessions"] {
    return this.db.all(
      `SELECT * FROM (SELECT session, ${SUMS} FROM usage WHERE day BETWEEN ? AND ? GROUP BY session)
       WHERE ${by} > 0 ORDER BY ${by} DESC, session LIMIT ?`,
      since ?? dayOf(Math.min(Date.now(), Date.parse(`${until}T00:00Z`) || Infinity) - (days - 1) * DAY_MS),
      until,
      pageSize({ limit }),
    );
  }

  #prune(): void {
    const today = dayOf(Date.now());
    if (this.#prunedOn === today) return;
    this.#prunedOn = today;
    this.db.run("DELETE FROM usage WHERE day < ?", dayOf(Date.now() - LIMITS.usageDays * DAY_MS));
  }
}
