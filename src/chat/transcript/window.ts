// What of a branch a model is shown: what follows the nearest cut, led by that cut's summary. A cut is stored, so the
// window's start stays put for many turns.
import { LIMITS } from "../../../capabilities/limits.ts";
import type { Database } from "../../storage/database.ts";
import { mediaIn, type Messages, type Node, stepsOf } from "./messages.ts";

export interface Cut {
  /** The last message that is left out. */
  seq: number;
  /** For a cut within a long turn's answer: the first of that message's parts that stays. */
  keptFrom: number | null;
  summary: string;
}

export interface Window {
  cut?: Cut;
  /** With the message that the cut is within, if it is. */
  nodes: Node[];
  leaf?: Node;
}

/** A message, or one step of it. A window can be cut after any piece. */
export interface Piece {
  node: Node;
  from: number;
  /** Undefined for the rest of the message. */
  to?: number;
  size: number;
  media: number;
}

/** Past 1, the window is over one of its limits. */
export function fullness(pieces: readonly Pick<Piece, "size" | "media">[]): number {
  const sum = (of: (piece: (typeof pieces)[number]) => number): number =>
    pieces.reduce((total, piece) => total + of(piece), 0);
  return Math.max(
    pieces.length / LIMITS.windowMessages,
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
    for (const [first, last] of this.messages.ranges(leaf)) {
      const cut = this.db.one<Cut>(
        `SELECT seq, kept_from AS keptFrom, summary FROM cuts
         WHERE seq BETWEEN ? AND ? AND compacted >= ? ORDER BY seq DESC LIMIT 1`,
        first,
        last,
        Number(compacted),
      );
      if (cut) return cut;
    }
    return undefined;
  }

  /** It may be over its limits, but has at most one message too many. */
  of(leaf: Node | undefined, cut = this.cutAbove(leaf, false)): Window {
    const nodes: Node[] = [];
    for (let node = leaf; node && nodes.length <= LIMITS.windowMessages; node = this.messages.at(node.parent)) {
      if (node.seq !== cut?.seq || cut.keptFrom !== null) nodes.unshift(node);
      if (node.seq === cut?.seq) break;
    }
    return { cut, nodes, leaf };
  }

  /** The newest messages of the window that are within its limits, and the last two in any case. */
  recent(leaf: Node | undefined): Node[] {
    const { nodes } = this.of(leaf);
    while (nodes.length > 2 && fullness(nodes) > 1) nodes.shift();
    return nodes;
  }

  /** Only the answer being written, and one that is already cut, are split into steps. */
  pieces({ cut, nodes }: Window): Piece[] {
    return nodes.flatMap((node): Piece[] => {
      const isCut = node.seq === cut?.seq;
      if (node.role !== "assistant" || (!isCut && node !== nodes.at(-1)))
        return [{ node, from: 0, size: node.size, media: node.media }];
      let to = isCut ? cut.keptFrom! : 0;
      return stepsOf(this.messages.read(node).parts.slice(to)).map((step) => {
        const json = JSON.stringify(step);
        const from = to;
        to += step.length;
        return { node, from, to, size: json.length, media: mediaIn(json) };
      });
    });
  }

  /** For a message that is to be answered again, and that its first answer had to leave out. */
  uncut({ seq }: Node): void {
    this.db.run("DELETE FROM cuts WHERE seq = ? AND NOT compacted", seq);
  }

  /** A cut that someone asked for is `compacted`, and shows in the list of messages. */
  cut({ seq, keptFrom, summary }: Cut, compacted: boolean): void {
    this.db.run("INSERT OR REPLACE INTO cuts VALUES (?, ?, ?, ?)", seq, Number(compacted), summary, keptFrom);
  }
}
