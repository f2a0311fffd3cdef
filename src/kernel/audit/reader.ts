// Reads the audit log. Every filter rests on what is hashed, so an edit that hides an event also breaks the chain.
import { matchesWildcard } from "../../../capabilities/wildcard.ts";
import { didYouMean } from "../../../runtime/json/nearest.ts";
import { DENIAL, EVENT_TYPES } from "../../contract/events.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { AuditFilter } from "../../contract/operations/audit.ts";
import type { AuditEvent } from "../../contract/shapes.ts";
import type { Database } from "../../storage/database.ts";
import { isoTime } from "../../storage/ids.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../../storage/page.ts";

/** As the index has it. "@" stands for data that is too large for its row, and has to be read. */
const EXTENSION = "iif(data LIKE '@%', '@', data ->> 'extension')";

interface Row {
  seq: number;
  at: number;
  type: string;
  role: string;
  subject: string;
  prev: string | null;
  hash: string;
  data: string;
  payload: string | null;
}

type Condition = [sql: string, ...bindings: (string | number)[]];

function typesMatching(patterns: string): string[] {
  return Object.keys(EVENT_TYPES).filter((type) =>
    patterns.split(",").some((pattern) => matchesWildcard(pattern.trim(), type)),
  );
}

/** So that a slip in a filter does not read as "nothing happened". */
export function warningAbout({ type }: AuditFilter): string | undefined {
  const unknown = type?.split(",").find((pattern) => typesMatching(pattern).length === 0);
  return unknown && `No event has the type "${unknown}".${didYouMean(unknown, Object.keys(EVENT_TYPES))}`;
}

export class AuditReader {
  constructor(private readonly db: Database) {}

  list(filter: AuditFilter & PageRequest & { order?: "oldest" | "newest" }, withPayloads = true): Page<AuditEvent> {
    const newestFirst = filter.order === "newest";
    const conditions = this.#conditions(filter);
    const after = numericCursor(filter);
    if (after !== undefined) conditions.push([newestFirst ? "seq < ?" : "seq > ?", after]);
    const size = pageSize(filter, 100);
    const rows = this.db.all<{ seq: number }>(
      `SELECT seq FROM audit WHERE ${conditions.map(([sql]) => sql).join(" AND ")} ORDER BY seq ${newestFirst ? "DESC" : ""} LIMIT ?`,
      ...conditions.flatMap(([, ...bindings]) => bindings),
      size + 1,
    );
    return fillPage(
      rows.map(({ seq }) => seq),
      size,
      (seq) => this.#event(seq, withPayloads),
    );
  }

  activity({ spans: count, ...filter }: Input<"audit.activity">): Output<"audit.activity"> {
    const conditions = this.#conditions(filter);
    const where = conditions.map(([sql]) => sql).join(" AND ");
    const bindings = conditions.flatMap(([, ...values]) => values);
    const times = this.#stretches().flatMap(({ first, end }) =>
      ["ASC", "DESC"].flatMap(
        (order) =>
          this.db.value<number>(
            `SELECT at FROM audit WHERE ${where} AND seq >= ? AND seq < ? ORDER BY seq ${order} LIMIT 1`,
            ...bindings,
            first,
            end,
          ) ?? [],
      ),
    );
    if (times.length === 0) return { total: 0, spanMs: 0, spans: [] };
    const first = Math.min(...times);
    const last = Math.max(...times);
    const spanMs = Math.ceil((last - first + 1) / count / 1000) * 1000;
    const start = last + 1 - spanMs * count;
    const spans = Array.from({ length: count }, (_, n) => ({ at: isoTime(start + n * spanMs), events: 0, denials: 0 }));
    const denials = Object.keys(EVENT_TYPES).filter((type) => DENIAL.test(type));
    const rows = this.db.all<{ n: number; events: number; denials: number }>(
      `SELECT CAST((at - ?) / ? AS INTEGER) AS n, count(*) AS events, sum(type IN ('${denials.join("','")}')) AS denials FROM audit WHERE ${where} GROUP BY n`,
      start,
      spanMs,
      ...bindings,
    );
    for (const { n, ...counts } of rows) Object.assign(spans[n]!, counts);
    return { total: rows.reduce((sum, { events }) => sum + events, 0), spanMs, spans };
  }

  #conditions(filter: AuditFilter): Condition[] {
    const conditions: Condition[] = [["1"]];
    if (filter.since ?? filter.until) {
      const until = filter.until ? Date.parse(filter.until) : Number.MAX_SAFE_INTEGER;
      conditions.push(this.#during(filter.since ? Date.parse(filter.since) : 0, until));
    }
    if (filter.actor) conditions.push(["(subject = ? OR role = ?)", filter.actor, filter.actor]);
    if (filter.extension) conditions.push(this.#aboutExtension(filter.extension));
    if (filter.type) conditions.push([`type IN ('${typesMatching(filter.type).join("','")}')`]);
    return conditions;
  }

  #event(seq: number, withPayload: boolean): AuditEvent {
    const { at, type, role, subject, data, prev, hash, payload } = this.db.one<Row>(
      "SELECT * FROM audit WHERE seq = ?",
      seq,
    )!;
    return {
      seq,
      at: isoTime(at),
      type,
      actor: { role, subject },
      data: JSON.parse(this.db.unpack(data)) as AuditEvent["data"],
      prev,
      hash,
      ...(withPayload && payload !== null && { payload: JSON.parse(this.db.unpack(payload)) as unknown }),
    };
  }

  #aboutExtension(name: string): Condition {
    const large = this.db
      .all<{ seq: number }>(`SELECT seq FROM audit WHERE ${EXTENSION} = '@'`)
      .map(({ seq }) => seq)
      .filter((seq) => this.#event(seq, false).data.extension === name);
    if (large.length === 0) return [`${EXTENSION} = ? AND data NOT LIKE '@%'`, name];
    return [`(${EXTENSION} = ? OR seq IN (SELECT value FROM json_each(?)))`, name, JSON.stringify(large)];
  }

  /** The stretches of `seq` in which time does not run backwards. Each is from `first`, up to and not including `end`. */
  #stretches(): { first: number; end: number }[] {
    const corrections = this.db.all<{ seq: number }>(
      "SELECT seq FROM audit WHERE type = 'clock.corrected' ORDER BY seq",
    );
    const firsts = [1, ...corrections.map(({ seq }) => seq)];
    const end = (this.db.value<number>("SELECT max(seq) FROM audit") ?? 0) + 1;
    return firsts.map((first, index) => ({ first, end: firsts[index + 1] ?? end }));
  }

  #during(since: number, until: number): Condition {
    const ranges = this.#stretches()
      .map((stretch) => [this.#firstAtOrAfter(since, stretch), this.#firstAtOrAfter(until + 1, stretch) - 1] as const)
      .filter(([first, last]) => first <= last);
    if (ranges.length === 0) return ["0"];
    return ["seq BETWEEN ? AND ? AND at BETWEEN ? AND ?", ranges[0]![0], ranges.at(-1)![1], since, until];
  }

  #firstAtOrAfter(time: number, { first, end }: { first: number; end: number }): number {
    let low = first;
    let high = end;
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (this.db.value<number>("SELECT at FROM audit WHERE seq = ?", middle)! >= time) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
