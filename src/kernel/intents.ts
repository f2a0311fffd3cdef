// The two commits of an effect. Before anything leaves the session, an intent is stored for it and for each call above
// it; each is deleted with its outcome. So an intent that is there at wake-up is what a crash cut short, and a call that
// has none had no effect. A call that only reads is never written here.
import { WhittleError } from "../contract/errors.ts";
import type { Database } from "../storage/database.ts";
import { type Attempt, entryOf } from "./attempt.ts";
import type { AuditEntry, AuditLog } from "./audit/log.ts";
import { CutShort, sentRequestOf } from "./calls/history.ts";
import type { EffectEvent, Outcome } from "./effect.ts";

const CUT_SHORT: Outcome = {
  ok: false,
  error: new WhittleError(
    "outcome_unknown",
    "The server stopped during this call, which may or may not have had its effect.",
  ),
};

/** An effect whose outcome is unknown always gets an event, which says so. */
function closingOf(attempt: Attempt, outcome: Outcome, isUnknown: boolean): AuditEntry | undefined {
  const { run, callId, prepared, requests } = attempt;
  const closing = prepared.closing?.(outcome);
  if (closing?.trace) closing.trace.requests = Array.from(requests, sentRequestOf);
  if (!isUnknown) return closing && entryOf(run, callId, closing);
  const event: EffectEvent = closing ?? { type: "effect.unknown", data: prepared.opening?.data ?? {} };
  return entryOf(run, callId, { ...event, data: { ...event.data, outcome: "unknown" } });
}

/** How long the intent of an answered request may wait for another commit to be deleted with. */
const LINGER_MS = 50;

export class Intents {
  readonly #answered = new Set<number>();

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
  ) {}

  /** Before the driver is called. */
  open(attempt: Attempt): void {
    const { run, callId, prepared } = attempt;
    const isExternal = prepared.class === "external";
    if (run.grant.scratch || attempt.options.journaled?.isResumed || !(isExternal || prepared.opening)) return;
    this.db.transaction(() => {
      this.#deleteAnswered();
      if (prepared.opening) this.audit.write(entryOf(run, callId, prepared.opening));
      if (isExternal) this.#store(attempt.isRisky ? [attempt, ...attempt.callers] : attempt.callers);
    });
    if (isExternal) attempt.raiseImpact("some");
  }

  /** The outcome, a local effect's writes and the audit event commit together. */
  close(attempt: Attempt, outcome: Outcome, write?: () => void): void {
    const { run, prepared, options } = attempt;
    if (run.grant.scratch) return write?.();
    const isChange = prepared.class === "local" && outcome.ok;
    // What a preview writes is thrown away, so that is no event.
    const isSilent = isChange ? !!run.preview : run.grant.isPartOfCall;
    const closing = isSilent ? undefined : closingOf(attempt, outcome, attempt.impact === "unknown");
    if (!isChange && !closing && !options.onOutcome) return this.#deleteSoon(attempt.intent);
    // Only a guest hears of this, and nothing that it then does can commit or leave before this has.
    if (run.depth > 0 && prepared.class === "read" && attempt.impact === "none") {
      options.onOutcome?.(outcome, "none");
      return closing && this.db.defer(() => this.audit.write(closing));
    }
    this.db.transaction(() => {
      this.#deleteAnswered();
      write?.();
      if (isChange) this.#store(attempt.callers);
      if (attempt.intent !== undefined) this.#delete(attempt.intent);
      if (closing) this.audit.write(closing);
      options.onOutcome?.(outcome, isChange ? "some" : attempt.impact);
    });
    if (isChange) attempt.raiseImpact("some");
  }

  /** For an effect that seemed to have gone well, such as a request whose answer then broke off. */
  logUnknown(attempt: Attempt): void {
    this.audit.write(closingOf(attempt, CUT_SHORT, true)!);
  }

  /** At wake-up, within a transaction: logs what was cut short, innermost first, and gives their keys in a journal, or else their ids. */
  recover(): Set<string> {
    const rows = this.db.all<{ seq: number; call_id: string }>("SELECT seq, call_id FROM intents ORDER BY seq DESC");
    const cutShort = new CutShort();
    for (const { seq } of rows) {
      this.audit.write(cutShort.complete(this.db.json<AuditEntry>("SELECT event FROM intents WHERE seq = ?", seq)!));
      this.#delete(seq);
    }
    return new Set(rows.map((row) => row.call_id));
  }

  #store(attempts: Attempt[]): void {
    const atRisk = attempts.filter(({ intent, replays, run }) => intent === undefined && !replays && !run.preview);
    for (const attempt of atRisk.reverse()) {
      const key = attempt.options.journaled?.key ?? attempt.callId;
      const event = this.db.pack(JSON.stringify(closingOf(attempt, CUT_SHORT, true)));
      const seq = this.db.value<number>("INSERT INTO intents VALUES (NULL, ?, ?) RETURNING seq", key, event);
      this.db.afterCommit(() => (attempt.intent = seq));
    }
  }

  /** An outcome with nothing else to store is not worth a commit. A crash before the next leaves it on record as unknown. */
  #deleteSoon(seq: number | undefined): void {
    if (seq === undefined) return;
    this.#answered.add(seq);
    scheduler
      .wait(LINGER_MS)
      .then(() => this.#deleteAnswered())
      .catch(console.error);
  }

  #deleteAnswered(): void {
    for (const seq of this.#answered) {
      this.#delete(seq);
      this.db.afterCommit(() => this.#answered.delete(seq));
    }
  }

  #delete(seq: number): void {
    this.db.discard(
      this.db.value("DELETE FROM intents WHERE seq = ? RETURNING iif(event LIKE '@%', event, NULL)", seq),
    );
  }
}
