// What an execution's calls may have done to the world. An extension has no effect without an audit event that is
// committed first, so the log can prove that a call of one had none.
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { STATE_METHODS } from "../contract/connectors/state.ts";
import { type Entry, Journal } from "../kernel/journal.ts";
import type { Records } from "./store.ts";

export class Effects {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly records: Records,
    /** Whether a call goes to an extension, and not to a tool of the host or of another server. */
    private readonly isExtensions: (call: string) => boolean,
  ) {}

  /** Whether a call was cut short, by a crash, a limit or a lost connection, when it may have had its effect. */
  isInDoubt(id: string): boolean {
    const journal = new Journal(this.db, id);
    return journal.entries().some((entry) => {
      if (entry.status !== "failed") return entry.status === "unknown";
      const code = journal.view(entry.seq)?.error?.code;
      return code === "outcome_unknown" || (code === "limit_exceeded" && !this.#leftNoTrace(id, entry));
    });
  }

  /** Whether it could run again from its start. A tool of the host that met a platform fault counts as not run. */
  hadNone(id: string): boolean {
    return new Journal(this.db, id).entries().every((entry) => {
      const { call, status } = entry;
      if (
        status === "rejected" ||
        (status === "failed" &&
          !this.isExtensions(call) &&
          new Journal(this.db, id).view(entry.seq)?.error?.code === "unavailable")
      )
        return true;
      return call.startsWith("state.")
        ? status === "failed" || !STATE_METHODS.get(call.slice("state.".length))?.rules.includes("state.write")
        : this.#leftNoTrace(id, entry);
    });
  }

  /** If no call that a crash cut short can have had an effect, lets each of them run again. */
  reopenCutShort(id: string): boolean {
    const journal = new Journal(this.db, id);
    const cutShort = journal.entries().filter(({ status }) => status === "running");
    // A state method commits with its outcome, so one that has none did nothing.
    if (!cutShort.every((entry) => entry.call.startsWith("state.") || this.#leftNoTrace(id, entry))) return false;
    journal.moveAll(["running"], "again");
    return true;
  }

  #leftNoTrace(id: string, { call, seq }: Entry): boolean {
    if (call.startsWith("codemode.")) return true;
    return this.isExtensions(call) && !this.audit.showsEffectOf(`${id}.${seq}`, this.records.head(id).startedAt);
  }
}
