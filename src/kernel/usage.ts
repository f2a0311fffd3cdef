// What the session has used today, and its template's quotas. The counts are stored with each audit event, so they
// cost no commit of their own.
import { formatBytes } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import { DENIAL } from "../contract/events.ts";
import type { Quotas } from "../contract/operations/templates.ts";
import type { Use, USE_COUNTS } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import { DAY_MS, dayOf } from "../storage/time.ts";
import type { AuditEntry } from "./audit/log.ts";
import type { TemplateCopy } from "./template.ts";

type Counts = Record<(typeof USE_COUNTS)[number], number>;

const DAILY = {
  calls: ["callsPerDay", "calls"],
  cpuMs: ["cpuMsPerDay", "ms of CPU time"],
  requests: ["requestsPerDay", "requests"],
  modelTokens: ["modelTokensPerDay", "model tokens"],
} as const;

export type DailyCount = keyof typeof DAILY;

/** The account keeps the days before. */
const DAYS_KEPT = 31;

export class Usage {
  #today: { day: string; startsAt: number; counts: Counts } | undefined;
  #isSaved = true;

  constructor(
    private readonly db: Database,
    private readonly template: TemplateCopy,
  ) {}

  get quotas(): Quotas {
    return this.template.current?.quotas ?? {};
  }

  get storageBytes(): number {
    return this.db.value("SELECT bytes + (SELECT total(bytes) FROM kv_usage) FROM workspace_usage")!;
  }

  get today(): Use {
    return { ...this.#counts(), storageBytes: this.storageBytes };
  }

  /** Each day from this one on that has any use, and today in any case. */
  since(day: string): (Use & { day: string })[] {
    const { today } = this;
    const now = dayOf(Date.now());
    const rows = this.db.all<{ day: string; json: string }>("SELECT * FROM usage WHERE day >= ? AND day < ?", day, now);
    const earlier = rows.map((row) => ({ ...today, ...(JSON.parse(row.json) as Counts), day: row.day }));
    return [...earlier, { ...today, day: now }];
  }

  add(count: keyof Counts, amount: number): void {
    this.#counts()[count] += amount;
    this.#isSaved = false;
  }

  /** Call within the transaction of each audit event. */
  hear({ type, data }: AuditEntry): void {
    if (DENIAL.test(type)) this.add("denials", 1);
    if (type === "tool.invoked" && data.status === "failed") this.add("failures", 1);
    this.#save();
  }

  /** Throws `quota_exceeded` if there is none of this left for today. */
  check(count: DailyCount): void {
    if (!this.#isSpent(count)) return;
    const [quota, unit] = DAILY[count];
    const limit = this.quotas[quota]!;
    const retryAfter = Math.ceil((this.#today!.startsAt + DAY_MS - Date.now()) / 1000);
    throw new WhittleError(
      "quota_exceeded",
      `This session has used up its ${unit} for today: the quota is ${limit}. That starts again at midnight in UTC, or when the admin raises the template's ${quota}.`,
      { quota, limit, retryAfter },
    );
  }

  /** Call before a write. The result, called after it in its transaction, throws if that grew the storage past its quota. */
  watchStorage(): (() => void) | undefined {
    const limit = this.quotas.storageBytes;
    if (limit === undefined) return undefined;
    const before = this.storageBytes;
    return () => {
      if (this.storageBytes <= Math.max(before, limit)) return;
      throw new WhittleError(
        "quota_exceeded",
        `This session may store ${formatBytes(limit)} in its workspace and kv, and has ${formatBytes(before)}, so nothing was written. Delete something, or have the admin raise the template's storageBytes.`,
        { quota: "storageBytes", limit },
      );
    };
  }

  #isSpent(count: DailyCount): boolean {
    return this.#counts()[count] >= (this.quotas[DAILY[count][0]] ?? Infinity);
  }

  #counts(): Counts {
    const startsAt = Date.now() - (Date.now() % DAY_MS);
    if (this.#today?.startsAt === startsAt) return this.#today.counts;
    this.#save();
    const day = dayOf(startsAt);
    const stored = this.db.json<Counts>("SELECT json FROM usage WHERE day = ?", day);
    const counts = stored ?? { calls: 0, cpuMs: 0, requests: 0, modelTokens: 0, denials: 0, failures: 0 };
    this.#today = { day, startsAt, counts };
    return counts;
  }

  #save(): void {
    if (this.#isSaved) return;
    const { day, counts } = this.#today!;
    // First, since a write may flush deferred events, each of which comes back here.
    this.#isSaved = true;
    this.db.run("INSERT OR REPLACE INTO usage VALUES (?, ?)", day, JSON.stringify(counts));
  }

  expire(now: number): void {
    this.db.run("DELETE FROM usage WHERE day < ?", dayOf(now - DAYS_KEPT * DAY_MS));
  }
}
