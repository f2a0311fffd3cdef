// The hash-chained audit log. Append inside the transaction of the change that the event is about.
import { matchesWildcard } from "../../../capabilities/wildcard.ts";
import { didYouMean } from "../../../runtime/json/nearest.ts";
import { WhittleError } from "../../contract/errors.ts";
import { DENIAL, EVENT_TYPES, type EventType } from "../../contract/events.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { AuditFilter } from "../../contract/operations/audit.ts";
import { type Actor, actorOf } from "../../contract/roles.ts";
import type { AuditEvent } from "../../contract/shapes.ts";
import type { Database } from "../../storage/database.ts";
import { isoTime, sha256 } from "../../storage/ids.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../../storage/page.ts";
import { canonicalJson } from "../../storage/canonical.ts";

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

export type EventData = Record<string, unknown> & { extension?: string };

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

export class AuditLog {
  readonly #listeners = new Set<(type: EventType) => void>();

  constructor(private readonly db: Database) {}

  /** `listener` hears of each event once it is committed. The result removes it. */
  listen(listener: (type: EventType) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Resolves once `holds` does, or the time is up. It is asked again after each event whose type fits `after`. */
  async until(holds: () => boolean, timeoutMs: number, after: RegExp): Promise<void> {
    if (timeoutMs <= 0 || holds()) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(() => resolve(), timeoutMs);
    const stopListening = this.listen((type) => void (after.test(type) && holds() && resolve()));
    await promise;
    clearTimeout(timer);
    stopListening();
  }

  head(): { seq: number; at: number; hash: string | null } {
    return this.db.one("SELECT seq, at, hash FROM audit ORDER BY seq DESC LIMIT 1") ?? { seq: 0, at: 0, hash: null };
  }

  /** What users wrote, and may want erased, goes in `payload`. `data` is for ever. */
  append(type: EventType, by: Actor, fields: EventData, payload?: unknown): void {
    const head = this.head();
    const seq = head.seq + 1;
    // Time never runs backwards here, so a time filter is a range of `seq`.
    const at = Math.max(Date.now(), head.at);
    const actor = actorOf(by);
    const payloadJson = payload === undefined ? undefined : canonicalJson(payload);
    const data = payloadJson === undefined ? fields : { ...fields, payloadDigest: sha256(payloadJson) };
    const hash = sha256(canonicalJson({ seq, at: isoTime(at), type, actor, data, prev: head.hash }));
    this.db.transaction(() => {
      this.db.run(
        "INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        seq,
        at,
        type,
        actor.role,
        actor.subject.toWellFormed(),
        fields.extension,
        head.hash,
        hash,
        this.db.pack(canonicalJson(data)),
        payloadJson && this.db.pack(payloadJson),
      );
      this.db.afterCommit(() => this.#listeners.forEach((listener) => listener(type)));
    });
  }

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
    const [first, last] = ["", "DESC"].map((order) =>
      this.db.value<number>(`SELECT at FROM audit WHERE ${where} ORDER BY seq ${order} LIMIT 1`, ...bindings),
    );
    if (first === undefined || last === undefined) return { total: 0, spanMs: 0, spans: [] };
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

  /** Whether a call, or one under it, used a capability for more than reading. */
  showsEffectOf(callId: string, since: number): boolean {
    return !!this.db.one(
      `SELECT 1 FROM audit WHERE type = 'capability.used' AND seq >= ?1 AND instr((data ->> 'callId') || '.', ?2) = 1
       AND data ->> 'changed' IS NOT 0 AND data ->> 'capability' != 'transcript'
       AND NOT (data ->> 'capability' = 'kv' AND data ->> 'method' IN ('get', 'list', 'entries')) LIMIT 1`,
      this.#firstAtOrAfter(since),
      `${callId}.`,
    );
  }

  erasePayload(seq: number, by: Actor): void {
    const row = this.db.one<Row>("SELECT payload FROM audit WHERE seq = ?", seq);
    if (!row) throw new WhittleError("not_found", `There is no audit event ${seq}.`);
    if (row.payload === null) return;
    this.db.transaction(() => {
      this.db.discard(row.payload);
      this.db.run("UPDATE audit SET payload = NULL WHERE seq = ?", seq);
      this.append("payload.erased", by, { seq });
    });
  }

  #conditions(filter: AuditFilter): Condition[] {
    const conditions: Condition[] = [["1"]];
    if (filter.since) conditions.push(["seq >= ?", this.#firstAtOrAfter(Date.parse(filter.since))]);
    if (filter.until) conditions.push(["seq < ?", this.#firstAtOrAfter(Date.parse(filter.until) + 1)]);
    if (filter.actor) conditions.push(["(subject = ? OR role = ?)", filter.actor, filter.actor]);
    if (filter.extension) conditions.push(["extension = ?", filter.extension]);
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

  #firstAtOrAfter(time: number): number {
    let low = 1;
    let high = this.head().seq + 1;
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (this.db.value<number>("SELECT at FROM audit WHERE seq = ?", middle)! >= time) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
