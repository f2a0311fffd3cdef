// What a warm run has asked for and been told, in memory, so that its code can start again if its runner is lost.
//
// The code is given the same replies to the same effects, and none of those is performed twice. Its clock and randomness
// are real, so it may go another way. That does no harm once it has asked again for every change that it had made.
// Before that it has diverged, and may change nothing more.
import { isDeepStrictEqual } from "node:util";
import type { Issued, Reply } from "../../runtime/guest/protocol.ts";
import { sizeOf } from "../../runtime/json/size.ts";
import type { Host } from "../../runtime/sandbox/job.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Attempt, PerformOptions } from "./attempt.ts";

/** A run whose effects and replies come to more than this is not recorded. */
const MAX_BYTES = 4 * 1024 * 1024;

const CANNOT_GO_ON = new WhittleError("unavailable", "The call cannot go on after its restart.");

interface RecordedEffect {
  issued: Issued;
  reply: Promise<Reply>;
  /** It has changed something, or is under way and may. */
  isChange: boolean;
}

/** A request's reply has a stream, which can be read only once. */
const isRequest = ({ call }: Issued): boolean => call === "fetch" || call === "fetch.abort";

function mayChange({ prepared }: Attempt): boolean {
  return prepared.class === "read" ? !!prepared.isCall : !prepared.isRepeatable;
}

export class Recording {
  #entries: RecordedEffect[] = [];
  /** The entries that the code has not asked for again since it was restarted. */
  #awaited: RecordedEffect[] = [];
  #bytes = 0;
  /** How many effects have changed something or may, recorded or not. */
  #changes = 0;
  #restarts = 0;
  #isComplete = true;
  /** The run may still hold a key, and only the record could give it that again. */
  #hasLocked = false;
  #hasDiverged = false;

  get restart(): Host["restart"] {
    if (this.#changes === 0 && (this.#isComplete || !this.#hasLocked)) return "harmless";
    return this.#isComplete && !this.#hasDiverged ? "doubtful" : "impossible";
  }

  rewind(): void {
    this.#restarts++;
    this.#awaited = [...this.#entries];
  }

  /** Ask this when the code ends, or is about to change something new. */
  async hasDiverged(): Promise<boolean> {
    const changes = (): RecordedEffect[] => this.#awaited.filter(({ isChange }) => isChange);
    // A call that is still under way may turn out to have changed nothing.
    if (this.#awaited.length > 0) await Promise.all(changes().map(({ reply }) => reply));
    this.#hasDiverged ||= changes().length > 0;
    if (!this.#hasDiverged) this.#awaited = [];
    return this.#hasDiverged;
  }

  replyTo(issued: Issued, bytes: number, perform: (options: PerformOptions) => Promise<Reply>): Promise<Reply> {
    const index = this.#awaited.findIndex((entry) => isDeepStrictEqual(entry.issued, issued));
    if (index !== -1) return this.#awaited.splice(index, 1)[0]!.reply;

    const { promise: reply, resolve } = Promise.withResolvers<Reply>();
    const entry: RecordedEffect = { issued, reply, isChange: false };
    const restarts = this.#restarts;
    let latest: Attempt | undefined;
    const onPrepared = async (attempt: Attempt): Promise<void> => {
      latest = attempt;
      if (!mayChange(attempt)) return this.#mark(entry, false);
      const isFromBefore = restarts !== this.#restarts;
      // A request is not recorded, so the code will ask for it again.
      if (isRequest(issued) && isFromBefore) throw CANNOT_GO_ON;
      if (isRequest(issued)) this.#isComplete = false;
      if (!isFromBefore && (await this.hasDiverged())) throw CANNOT_GO_ON;
    };
    this.#mark(entry, true);
    if (!isRequest(issued)) this.#keep(entry, bytes);
    void perform({ onPrepared }).then((given) => {
      // An example's changes have no impact on record.
      const isLocalChange = given.ok && latest?.prepared.class === "local";
      if (!isLocalChange && (latest?.impact ?? "none") === "none") this.#mark(entry, false);
      if (given.ok && !isRequest(issued) && this.#isComplete) this.#count(sizeOf(given.value, MAX_BYTES));
      resolve(given);
    });
    return reply;
  }

  #mark(entry: RecordedEffect, isChange: boolean): void {
    this.#changes += Number(isChange) - Number(entry.isChange);
    entry.isChange = isChange;
  }

  #keep(entry: RecordedEffect, bytes: number): void {
    this.#entries.push(entry);
    this.#hasLocked ||= entry.issued.call === "kv.lock";
    this.#count(bytes);
  }

  #count(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes <= MAX_BYTES) return;
    this.#entries = [];
    this.#isComplete = false;
  }
}
