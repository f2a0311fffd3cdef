// A preview's journal. It replays what a paused execution has recorded, and keeps what follows only until it is delivered.
import type { Place, Reply } from "../../runtime/guest/protocol.ts";
import type { Notes } from "./journal-views.ts";
import { type JournalEntry, type PassJournal, replyOf } from "./journal.ts";

const ignore = (): undefined => undefined;

export class PreviewJournal implements PassJournal {
  readonly #args = new Map<number, string>();
  readonly #outcomes = new Map<number, { result?: string; notes: Notes }>();

  /** With no `recorded`, it starts empty. */
  constructor(private readonly recorded?: PassJournal) {}

  readonly addDelivery = ignore;
  readonly ask = ignore;
  readonly start = ignore;
  readonly keepStart = ignore;
  readonly setStatus = ignore;
  readonly earliestWake = ignore;

  totals(): { count: number; bytes: number } {
    return this.recorded?.totals() ?? { count: 0, bytes: 0 };
  }

  /** A call that waits for a person is due at once. */
  entries(parent: number): JournalEntry[] {
    const entries = this.recorded?.entries(parent) ?? [];
    return entries.map((entry) =>
      entry.status === "waiting" && entry.started?.pinned ? { ...entry, wakeAt: 0 } : entry,
    );
  }

  deliveries(parent: number): Place[] {
    return this.recorded?.deliveries(parent) ?? [];
  }

  add(_parent: number, { seq }: JournalEntry, args: string): void {
    this.#args.set(seq, args);
  }

  args(seq: number): string {
    return this.#args.get(seq) ?? this.recorded!.args(seq);
  }

  settle(seq: number, result: string | undefined, notes: Notes): void {
    this.#args.delete(seq);
    this.#outcomes.set(seq, { result, notes });
  }

  reply(seq: number): Reply<string> {
    const outcome = this.#outcomes.get(seq);
    if (!outcome) return this.recorded!.reply(seq);
    // A direct call's notes are read after its reply.
    if (seq > 1) this.#outcomes.delete(seq);
    return replyOf(outcome.result, () => outcome.notes);
  }

  notes(seq: number): Notes {
    return this.#outcomes.get(seq)?.notes ?? {};
  }
}
