// Makes room in a turn's window: its older half gives way to the model's summary of it.
import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Database } from "../../storage/database.ts";
import type { ActiveTurn } from "../active-turns.ts";
import type { Model } from "../provider/model.ts";
import { clip } from "../toolbox/results.ts";
import type { Turns } from "../turns.ts";
import { type Messages, type Node, textOf } from "./messages.ts";
import { summarize, transcriptOf } from "./summary.ts";
import { type Cut, fullness, type Piece, type Windows } from "./window.ts";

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

export class Compactor {
  constructor(private readonly deps: CompactorDependencies) {}

  async ifFull(leaf: Node, active: ActiveTurn): Promise<void> {
    const { windows } = this.deps;
    const window = windows.of(leaf);
    const pieces = windows.pieces(window);
    if (fullness(pieces) > 1) await this.#cut(window.cut, pieces, countToCut(pieces, 0.5), active);
  }

  /**
   * For a model that takes less than the limits. Gives whether anything could be left out. Unless `keepsLast`, that may
   * be a last step whose results alone are too much, but never the message that is to be answered.
   */
  async halve(leaf: Node, active: ActiveTurn, { keepsLast }: { keepsLast: boolean }): Promise<boolean> {
    const { windows } = this.deps;
    const window = windows.of(leaf);
    const pieces = windows.pieces(window);
    const isLoneStep = pieces.length === 1 && leaf.role === "assistant";
    const count = isLoneStep && !keepsLast ? 1 : countToCut(pieces, fullness(pieces) / 2);
    await this.#cut(window.cut, pieces, count, active);
    return count > 0;
  }

  async #cut(before: Cut | undefined, pieces: Piece[], count: number, { turn, run }: ActiveTurn): Promise<void> {
    const { db, audit, messages, windows, turns, model } = this.deps;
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
    db.transaction(() => {
      windows.cut({ seq: node.seq, keptFrom: isWithin ? to! : null, summary }, false);
      if (written) turns.addUsage(turn.id, written.usage);
      const data = { messageId: node.id, turnId: turn.id, summarized: !!written };
      audit.append("transcript.compacted", turn.caller, data, { summary });
    });
  }
}
