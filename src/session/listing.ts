import type { WhittleError } from "../contract/errors.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Task } from "../kernel/scheduler.ts";
import type { Database } from "../storage/database.ts";
import { withDeadline } from "../storage/deadline.ts";

const RETRY_MS = 30_000;
const ANSWER_MS = 3000;

/** Keeps the account's line for this session up to date. What it last told is stored, so a failed report is made again. */
export class Listing implements Task {
  #reporting = Promise.resolve();
  #isListed: boolean;

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly approvals: ApprovalQueue,
    private readonly report: (pending: number) => Promise<void>,
  ) {
    this.#isListed = !audit.isEmpty && this.#isCurrent;
  }

  /** False until a report has been begun, if the session is new or its line was out of date when it woke. */
  get isListed(): boolean {
    return this.#isListed;
  }

  get nextDue(): number | undefined {
    return this.#isCurrent ? undefined : Date.now() + RETRY_MS;
  }

  runDue(): void {
    this.#isListed = true;
    this.#reporting = this.#reporting
      .then(() => this.#update())
      .catch((error: WhittleError) => {
        // The alarm tries again.
        if (error.code !== "unavailable") console.error(error);
      });
  }

  /** Resolves once the account knows of what has been committed, or could not be told. */
  settled(): Promise<void> {
    return this.#reporting;
  }

  get #isCurrent(): boolean {
    return this.audit.isEmpty || this.approvals.pendingCount === this.db.value("SELECT pending FROM listing");
  }

  async #update(): Promise<void> {
    if (this.#isCurrent) return;
    const pending = this.approvals.pendingCount;
    await withDeadline(this.report(pending), ANSWER_MS);
    this.db.run("INSERT OR REPLACE INTO listing VALUES (1, ?)", pending);
  }
}
