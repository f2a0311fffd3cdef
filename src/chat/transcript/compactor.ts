// Makes room in a turn's window: its older half gives way to the model's summary of it.
import { LIMITS } from "../../../capabilities/limits.ts";
import { clip } from "../../contract/clip.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Database } from "../../storage/database.ts";
import type { ActiveTurn } from "../active-turns.ts";
import type { Model } from "../provider/model.ts";
import type { Turns } from "../turns.ts";
import { type Messages, type Node, textOf } from "./messages.ts";
import { summarize, transcriptOf } from "./summary.ts";
import { type Cut, fullness, type Piece, type Window, type Windows } from "./window.ts";

export interface CompactorDependencies {
  db: Database;
  audit: AuditLog;
  messages: Messages;
  windows: Windows;
  turns: Turns;
  model: Model;
}

const LEFT_OUT = "Earlier messages are left out here. whittle_search_context finds them.";
const LAST_ASKED = "The last thing that the user said there: ";

/** How many of the pieces to leave out, so that the rest is within `share` of the limits. The last is never one. */
function countToCut(pieces: Piece[], share: number): number {
  let count = 0;
  while (count < pieces.length - 1 && fullness(pieces.slice(count)) > share) count++;
  // The window does not open with an answer, unless that is the one being written.
  while (pieces[count]?.node.role === "assistant" && pieces[count]!.node !== pieces.at(-1)!.node) count++;
  return count;
}

/** For one step of a turn, whose window ends at `leaf`. */
export class Compactor {
  /** A cut with no summary loses history, so it and those after it are stored only once they have let a request pass. */
  #onTrial: Cut | undefined;

  constructor(
    private readonly deps: CompactorDependencies,
    private readonly leaf: Node,
    private readonly active: ActiveTurn,
  ) {}

  get window(): Window {
    return this.deps.windows.of(this.leaf, this.#onTrial);
  }

  /** Call once the provider has answered. */
  keep(): void {
    if (this.#onTrial) this.#store(this.#onTrial, false);
    this.#onTrial = undefined;
  }

  async ifFull(): Promise<void> {
    const { window } = this;
    const pieces = this.deps.windows.pieces(window);
    if (fullness(pieces) > 1) await this.#cut(window.cut, pieces, countToCut(pieces, 0.5));
  }

  /**
   * For a model that takes less than the limits. Gives whether anything could be left out. Unless `keepsLast`, that may
   * be a last step whose results alone are too much, but never the message that is to be answered.
   */
  async halve({ keepsLast }: { keepsLast: boolean }): Promise<boolean> {
    const { window, leaf } = this;
    const pieces = this.deps.windows.pieces(window);
    const isLoneStep = pieces.length === 1 && leaf.role === "assistant";
    const count = isLoneStep && !keepsLast ? 1 : countToCut(pieces, fullness(pieces) / 2);
    await this.#cut(window.cut, pieces, count);
    return count > 0;
  }

  async #cut(before: Cut | undefined, pieces: Piece[], count: number): Promise<void> {
    const { messages, turns, model } = this.deps;
    const { turn, run } = this.active;
    if (count === 0) return;
    const old = pieces.slice(0, count);
    // Without a summary the turn can still go on, and the model can search what is left out.
    const written = await summarize(model, transcriptOf(messages, before?.summary, old), run.signal).catch(
      (error: unknown) => {
        if (run.isStopped || !(error instanceof WhittleError)) throw error;
        return undefined;
      },
    );
    const [summaryBefore = "", afterIt = ""] = before?.summary.split(LEFT_OUT) ?? [];
    const task = old.findLast(({ node }) => node.role === "user");
    const summary = [
      clip(written?.summary ?? summaryBefore, LIMITS.summaryCharacters),
      LEFT_OUT,
      task ? LAST_ASKED + clip(textOf(messages.read(task.node)), 2000) : afterIt,
    ]
      .map((text) => text.trim().toWellFormed())
      .filter(Boolean)
      .join("\n\n");
    const { node, to } = old.at(-1)!;
    const isWithin = node === pieces.at(-1)!.node || node === pieces[count]?.node;
    const cut = { seq: node.seq, keptFrom: isWithin ? to! : null, summary };
    if (written) turns.addUsage(turn.id, written.usage);
    if (written && !this.#onTrial) this.#store(cut, true);
    else this.#onTrial = cut;
  }

  #store(cut: Cut, summarized: boolean): void {
    const { db, audit, messages, windows } = this.deps;
    const { turn } = this.active;
    db.transaction(() => {
      windows.cut(cut, false);
      const data = { messageId: messages.at(cut.seq)!.id, turnId: turn.id, summarized };
      audit.append("transcript.compacted", turn.caller, data, { summary: cut.summary });
    });
  }
}
