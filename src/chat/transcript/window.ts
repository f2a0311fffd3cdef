// What of a branch a model is shown: the messages after the nearest cut, led by that cut's summary. A cut is stored,
// and a window that outgrows its limits is cut to half of them, so its start stays put for many turns.
import { LIMITS } from "../../../capabilities/limits.ts";
import type { Database } from "../../storage/database.ts";
import { type Messages, type Node, textOf } from "./messages.ts";

export interface Cut {
  /** The last message that is left out. */
  seq: number;
  summary: string;
}

export interface Window {
  summary?: Cut;
  nodes: Node[];
}

const LEFT_OUT = "Earlier messages are left out here. whittle_search_context finds them.";

function fullness(nodes: readonly Node[]): number {
  const sum = (of: (node: Node) => number): number => nodes.reduce((total, node) => total + of(node), 0);
  return Math.max(
    nodes.length / LIMITS.windowMessages,
    sum(({ size, media }) => size - media) / LIMITS.windowCharacters,
    sum(({ media }) => media) / LIMITS.windowMediaBytes,
  );
}

export class Windows {
  constructor(
    private readonly db: Database,
    private readonly messages: Messages,
  ) {}

  /** The nearest cut on the branch that ends at `leaf`; with `compacted`, the nearest that someone asked for. */
  cutAbove(leaf: Node | undefined, compacted: boolean): Cut | undefined {
    if (!this.db.one("SELECT 1 FROM cuts WHERE compacted >= ? LIMIT 1", Number(compacted))) return undefined;
    for (const [first, last] of this.messages.runs(leaf)) {
      const cut = this.db.one<Cut>(
        "SELECT seq, summary FROM cuts WHERE seq BETWEEN ? AND ? AND compacted >= ? ORDER BY seq DESC LIMIT 1",
        first,
        last,
        Number(compacted),
      );
      if (cut) return cut;
    }
    return undefined;
  }

  of(leaf: Node | undefined): Window {
    const summary = this.cutAbove(leaf, false);
    const nodes: Node[] = [];
    for (
      let node = leaf;
      node && node.seq !== summary?.seq && nodes.length <= LIMITS.windowMessages;
      node = this.messages.at(node.parent)
    )
      nodes.unshift(node);
    const window = { summary, nodes };
    return fullness(nodes) > 1 ? this.#shrink(window, 0.5) : window;
  }

  /** For a model whose context is smaller than the limits. */
  halve(leaf: Node | undefined): void {
    const window = this.of(leaf);
    this.#shrink(window, fullness(window.nodes) / 2);
  }

  compact({ seq }: Node, summary: string): void {
    this.db.run("INSERT OR REPLACE INTO cuts VALUES (?, 1, ?)", seq, summary);
  }

  /** The turn in progress, from its user message on, is never cut. */
  #shrink(window: Window, share: number): Window {
    const { nodes } = window;
    const asked = nodes.findLastIndex(({ role }, index) => role !== "assistant" && index >= nodes.length - 2);
    const last = asked === -1 ? nodes.length - 1 : asked;
    let start = 0;
    while (start < last && fullness(nodes.slice(start)) > share) start++;
    if (start === 0) return window;
    const compaction = this.cutAbove(nodes[start], true)?.summary;
    const task = nodes.slice(0, start).findLast(({ role }) => role === "user");
    const lastAsked =
      task &&
      `The last thing that the user said there: ${textOf(this.messages.read(task)).slice(0, 2000).toWellFormed()}`;
    const summary = {
      seq: nodes[start - 1]!.seq,
      summary: [compaction, LEFT_OUT, lastAsked].filter(Boolean).join("\n\n"),
    };
    this.db.run("INSERT INTO cuts VALUES (?, 0, ?)", summary.seq, summary.summary);
    return { summary, nodes: nodes.slice(start) };
  }
}
