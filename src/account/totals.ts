// Counters for the whole account. They outlast the sessions that they count, as Prometheus needs.
import type { Database } from "../storage/database.ts";

/** The upper bounds of the calls' durations. */
export const BUCKETS_MS = [5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, Infinity];

type Name = "events" | "use" | "durations";

export class Totals {
  constructor(private readonly db: Database) {}

  add(name: Name, label: string, amount: number): void {
    const sql = "INSERT INTO totals VALUES (?, ?, ?3) ON CONFLICT DO UPDATE SET value = value + ?3";
    if (amount > 0) this.db.run(sql, name, label, amount);
  }

  addDurations(durationsMs: number[]): void {
    const buckets = Map.groupBy(durationsMs, (ms) => BUCKETS_MS.find((bound) => ms <= bound));
    for (const [bound, own] of buckets) this.add("durations", String(bound), own.length);
    const sum = durationsMs.reduce((total, ms) => total + ms, 0);
    this.add("durations", "sum", sum);
  }

  of(name: Name): Map<string, number> {
    const rows = this.db.all<{ label: string; value: number }>("SELECT label, value FROM totals WHERE name = ?", name);
    return new Map(rows.map(({ label, value }) => [label, value]));
  }
}
