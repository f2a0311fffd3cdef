// The hash-chained audit log. Append inside the transaction of the change that the event is about.
import { WhittleError } from "../../contract/errors.ts";
import type { EventData, EventType } from "../../contract/events.ts";
import { type Actor, type Caller, SYSTEM } from "../../contract/roles.ts";
import { canonicalJson } from "../../storage/canonical.ts";
import type { Database } from "../../storage/database.ts";
import { sha256 } from "../../storage/ids.ts";
import { isoTime } from "../../storage/time.ts";
import type { CallTrace } from "../effect.ts";
import type { Events } from "../events.ts";

/** A clock that goes back by less than this is waited for: events keep the time of the one before. */
const CLOCK_SLACK_MS = 60_000;

export interface AuditEntry {
  type: EventType;
  by: Actor & Pick<Caller, "setOffBy">;
  data: EventData;
  /** What users wrote, and may want erased. */
  payload?: unknown;
  /** For those who hear of the event. The log does not keep it. */
  trace?: CallTrace;
}

interface Head {
  seq: number;
  at: number;
  hash: string | null;
}

export class AuditLog {
  #known: { head: Head; rollbacks: number } | undefined;

  constructor(
    private readonly db: Database,
    private readonly events: Events,
  ) {}

  head(): Head {
    const { db } = this;
    if (this.#known?.rollbacks !== db.rollbacks) {
      const head = db.one<Head>("SELECT seq, at, hash FROM audit ORDER BY seq DESC LIMIT 1");
      this.#known = { head: head ?? { seq: 0, at: 0, hash: null }, rollbacks: db.rollbacks };
    }
    return this.#known.head;
  }

  /** A session comes into being with its first event. */
  get isEmpty(): boolean {
    return this.head().seq === 0;
  }

  append(type: EventType, by: AuditEntry["by"], data: EventData, payload?: unknown): void {
    this.write({ type, by, data, payload });
  }

  write(entry: AuditEntry): void {
    this.db.transaction(() => {
      this.checkClock();
      const head = this.head();
      this.#insert(entry, head, Math.max(Date.now(), head.at));
    });
  }

  /** Time runs backwards in the log only at a `clock.corrected`, so between two of those a time filter is a range of `seq`. */
  checkClock(): void {
    const head = this.head();
    if (Date.now() >= head.at - CLOCK_SLACK_MS) return;
    this.db.transaction(() => {
      this.#insert({ type: "clock.corrected", by: SYSTEM, data: { from: isoTime(head.at) } }, head, Date.now());
      this.events.emit("clockWentBack", undefined);
    });
  }

  /** It also puts on record a payload that has gone in some other way, so that the log verifies again. */
  erasePayload(seq: number, by: Actor): void {
    const row = this.db.one<{ data: string; payload: string | null }>(
      "SELECT data, payload FROM audit WHERE seq = ?",
      seq,
    );
    if (!row) throw new WhittleError("not_found", `There is no audit event ${seq}.`);
    const hadOne = "payloadDigest" in (JSON.parse(this.db.unpack(row.data)) as EventData);
    const isOnRecord = (): boolean =>
      !!this.db.one("SELECT 1 FROM audit WHERE type = 'payload.erased' AND data ->> 'seq' = ?", seq);
    if (row.payload === null && (!hadOne || isOnRecord())) return;
    this.db.transaction(() => {
      this.db.discard(row.payload);
      this.db.run("UPDATE audit SET payload = NULL WHERE seq = ?", seq);
      this.append("payload.erased", by, { seq });
    });
  }

  #insert(entry: AuditEntry, head: Head, at: number): void {
    const { type, by, data: given, payload } = entry;
    const seq = head.seq + 1;
    const actor = { role: by.role, subject: by.subject };
    const payloadJson = payload === undefined ? undefined : canonicalJson(payload);
    const data = {
      ...given,
      setOffBy: by.setOffBy,
      person: by.person,
      payloadDigest: payloadJson && sha256(payloadJson),
    };
    const hash = sha256(canonicalJson({ seq, at: isoTime(at), type, actor, data, prev: head.hash }));
    this.db.run(
      "INSERT INTO audit (seq, at, type, role, subject, prev, hash, data, payload) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
      seq,
      at,
      type,
      actor.role,
      actor.subject.toWellFormed(),
      head.hash,
      hash,
      this.db.pack(canonicalJson(data)),
      payloadJson && this.db.pack(payloadJson),
    );
    this.#known = { head: { seq, at, hash }, rollbacks: this.db.rollbacks };
    this.events.emit("audited", { seq, type, entry });
  }
}
