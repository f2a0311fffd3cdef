import { isStateWrite } from "../contract/connectors/state.ts";
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import type { Execution } from "../contract/shapes.ts";
import type { Impact } from "../kernel/attempt.ts";
import type { Outcome } from "../kernel/effect.ts";
import type { Journal, JournalEntry } from "../kernel/journal.ts";
import type { Kernel } from "../kernel/perform.ts";
import type { Run } from "../kernel/run.ts";
import { Locks } from "../storage/locks.ts";
import type { HostConnectors } from "../tools/host-connectors.ts";
import { type ExecutionStore, isOpen } from "./store.ts";

const LEAVES_NOTHING =
  /^((state|shell|codemode|transcript)\.|sleep$|hmac$|fetch\.abort$|kv\.(get|list|entries|lock|unlock)$)/;

const NOT_REACHED = "The rollback has not got to it. If that was cut short, roll back again.";
const NEEDS_QUORUM = "A rule asks for several approvers for this tool, and a rollback is one person's decision.";

type Rollback = NonNullable<Execution["rollback"]>;
type Files = Pick<Rollback, "restored" | "refused">;

/** Undoes an execution's writes to the workspace, and then its connectors' calls. Nothing is undone twice. */
export class Rollbacks {
  readonly #locks = new Locks();

  constructor(
    private readonly kernel: Kernel,
    private readonly store: ExecutionStore,
    private readonly connectors: HostConnectors,
  ) {}

  rollBack(id: string, run: Run): Promise<void> {
    return this.#locks.with(id, async () => {
      const { status } = this.store.head(id);
      if (isOpen(status) || this.store.journal(id).withStatus("running").length > 0)
        throw new WhittleError(
          "conflict",
          "This execution has not ended. Cancel it, or wait for it, and then roll it back.",
        );
      if (status !== "rolled_back") {
        // The caller may decide approvals, so of the policy only `deny` stands in the way.
        const options = { approved: {}, onOutcome: (outcome: Outcome) => this.#filesRestored(id, outcome) };
        await this.kernel.perform(run, { name: "files.rollback", args: { executionId: id } }, options);
      }
      const rollback = this.store.read(id, "outcome")!.rollback!;
      if (!rollback.unreverted) return;
      const journal = this.store.journal(id);
      const waiting = new Set(rollback.unreverted.map(({ seq }) => seq));
      const reasons = new Map<number, string>();
      for (const entry of journal
        .withStatus("done")
        .filter(({ seq }) => waiting.has(seq))
        .reverse()) {
        const reason = await this.#revert(id, journal, entry, run);
        if (reason !== undefined) reasons.set(entry.seq, reason);
      }
      this.#record(id, rollback, ({ seq }) => reasons.get(seq));
      await this.connectors.tell(id, "rolled_back");
    });
  }

  #filesRestored(id: string, outcome: Outcome): void {
    if (!outcome.ok) return;
    const files = outcome.value as Files;
    const journal = this.store.journal(id);
    for (const { seq, call } of journal.withStatus("done"))
      if (isStateWrite(call) && files.refused.length === 0) journal.setStatus(seq, "reverted");
    this.store.setStatus(id, "rolled_back");
    const isConnectors = (call: string): boolean =>
      call.startsWith("tools.") && this.connectors.has(call.slice("tools.".length));
    this.#record(id, files, ({ call }) => (isConnectors(call) ? NOT_REACHED : undefined));
  }

  /** Gives why the call still stands, unless it was reverted or its method has no `revert`. */
  async #revert(id: string, journal: Journal, { seq, call }: JournalEntry, run: Run): Promise<string | undefined> {
    const { args: input, result } = journal.view(seq)!;
    const effect = { name: call.replace("tools.", "revert."), args: { executionId: id, seq, input, result } };
    const onOutcome = (outcome: Outcome, impact: Impact): void =>
      journal.setStatus(seq, impact === "unknown" ? "unknown" : outcome.ok && outcome.value ? "reverted" : "done");
    // A crash turns `running` into `unknown`, so a revert that may have happened is not made again.
    const onPrepared = (): undefined => void journal.setStatus(seq, "running");
    try {
      await this.kernel.perform(run, effect, { approved: {}, onPrepared, onOutcome });
      return undefined;
    } catch (thrown) {
      const { code, message } = toWhittleError(thrown);
      if (journal.view(seq)!.status === "running") journal.setStatus(seq, "done");
      return code === "approval_required" ? NEEDS_QUORUM : message;
    }
  }

  /** `reasonFor` says why a call that may have a `revert` still stands. */
  #record(id: string, { restored, refused }: Files, reasonFor: (entry: JournalEntry) => string | undefined): void {
    const journal = this.store.journal(id);
    const rollback: Rollback = { restored, refused, irreversible: [] };
    for (const entry of journal.all()) {
      const { seq, call, status } = entry;
      const isRead = call === "fetch" && /^(GET|HEAD)$/.test((JSON.parse(journal.args(seq)) as Request).method);
      if (status === "rejected" || isRead || LEAVES_NOTHING.test(call)) continue;
      const reason = status === "done" ? reasonFor(entry) : undefined;
      if (status === "reverted") (rollback.reverted ??= []).push({ seq, call });
      else if (reason === undefined) rollback.irreversible.push({ seq, call });
      else (rollback.unreverted ??= []).push({ seq, call, reason });
    }
    this.store.addToOutcome(id, { rollback });
  }
}
