import { isStateWrite } from "../contract/connectors/state.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Outcome } from "../kernel/effect.ts";
import type { Kernel } from "../kernel/perform.ts";
import type { Run } from "../kernel/run.ts";
import { Locks } from "../storage/locks.ts";
import { type ExecutionStore, isOpen } from "./store.ts";

const LEAVES_NOTHING =
  /^((state|shell|codemode|transcript)\.|sleep$|fetch\.abort$|kv\.(get|list|entries|lock|unlock)$)/;

/** Undoes an execution's writes to the workspace. Doing it twice is doing it once. */
export class Rollbacks {
  readonly #locks = new Locks();

  constructor(
    private readonly kernel: Kernel,
    private readonly store: ExecutionStore,
  ) {}

  rollBack(id: string, run: Run): Promise<void> {
    return this.#locks.with(id, async () => {
      const { status } = this.store.head(id);
      if (isOpen(status) || this.store.journal(id).withStatus("running").length > 0)
        throw new WhittleError(
          "conflict",
          "This execution has not ended. Cancel it, or wait for it, and then roll it back.",
        );
      if (status === "rolled_back") return;
      // The caller may decide approvals, so of the policy only `deny` stands in the way.
      const options = { approved: {}, onOutcome: (outcome: Outcome) => this.#record(id, outcome) };
      await this.kernel.perform(run, { name: "files.rollback", args: { executionId: id } }, options);
    });
  }

  #record(id: string, outcome: Outcome): void {
    if (!outcome.ok) return;
    const { restored, refused } = outcome.value as { restored: string[]; refused: string[] };
    const journal = this.store.journal(id);
    const irreversible: { seq: number; call: string }[] = [];
    for (const { seq, call, status } of journal.all()) {
      if (status === "done" && isStateWrite(call) && refused.length === 0) journal.setStatus(seq, "reverted");
      const isRead = call === "fetch" && /^(GET|HEAD)$/.test((JSON.parse(journal.args(seq)) as Request).method);
      if (status !== "rejected" && !isRead && !LEAVES_NOTHING.test(call)) irreversible.push({ seq, call });
    }
    this.store.setStatus(id, "rolled_back");
    this.store.addToOutcome(id, { rollback: { restored, refused, irreversible } });
  }
}
