// What each block of a thousand events comes to, so that a question about a million reads a thousand rows. A tally is
// sealed together with its block's last hash, so editing one hides nothing: it is simply made again.
import { createHmac } from "node:crypto";
import { foldPaths } from "../../../capabilities/paths.ts";
import type { AuditEvent } from "../../contract/shapes.ts";
import type { Database } from "../../storage/database.ts";
import { FACT_KINDS, type FactKind, factsOf } from "./facts.ts";

const BLOCK_EVENTS = 1000;
/** For each extension. More are folded into their folders. */
const BLOCK_FILES = 200;

export type Count = [count: number, firstAt: number, lastAt: number];
/** By extension ("" for none), then by kind, then by name. */
export type Tally = [extension: string, facts: Record<FactKind, [name: string, Count][]>][];

export interface Block {
  first: number;
  last: number;
  /** Absent for the newest block, until it is full. */
  tally?: Tally;
}

export type Counted = Pick<AuditEvent, "type" | "data"> & { at: number };

export const addCounts = (a: Count, b: Count): Count => [a[0] + b[0], Math.min(a[1], b[1]), Math.max(a[2], b[2])];

export function addTo(counts: Map<string, Count>, name: string, count: Count): void {
  const known = counts.get(name);
  counts.set(name, known ? addCounts(known, count) : count);
}

export function tallyOf(events: Counted[]): Tally {
  const all = events.map((event) => ({ at: event.at, ...factsOf(event) }));
  return [...Map.groupBy(all, ({ extension }) => extension)].map(([extension, own]) => {
    const kinds = FACT_KINDS.map((kind) => {
      const counts = new Map<string, Count>();
      for (const facts of own) for (const name of facts[kind]) addTo(counts, name, [1, facts.at, facts.at]);
      return [kind, [...(kind === "file" ? foldPaths(counts, BLOCK_FILES, addCounts) : counts)]];
    });
    return [extension, Object.fromEntries(kinds) as Tally[number][1]];
  });
}

export class Tallies {
  constructor(
    private readonly db: Database,
    private readonly key: Uint8Array,
  ) {}

  /** Call within the transaction of each new event. */
  hear(seq: number): void {
    if (seq % BLOCK_EVENTS !== 0) return;
    try {
      this.#make(seq / BLOCK_EVENTS - 1);
    } catch (error) {
      // An earlier event that cannot be read must not keep the session from writing new ones.
      if (!(error instanceof SyntaxError || error instanceof TypeError)) throw error;
    }
  }

  /** The blocks that have any of the events from `first` to `last`. Those of an earlier format are tallied as they come. */
  *blocks(first: number, last: number, order: "oldest" | "newest" = "oldest"): Generator<Block> {
    const head = this.db.value<number>("SELECT max(seq) FROM audit") ?? 0;
    const low = Math.floor((Math.max(first, 1) - 1) / BLOCK_EVENTS);
    const high = Math.floor((Math.min(last, head) - 1) / BLOCK_EVENTS);
    for (let step = 0; step <= high - low; step++) {
      const block = order === "newest" ? high - step : low + step;
      const end = (block + 1) * BLOCK_EVENTS;
      const tally = end <= head ? (this.#read(block) ?? this.#make(block)) : undefined;
      yield { first: end - BLOCK_EVENTS + 1, last: Math.min(end, head), tally };
    }
  }

  #read(block: number): Tally | undefined {
    const row = this.db.one<{ seal: string; json: string }>("SELECT * FROM audit_tallies WHERE block = ?", block);
    const json = row && this.db.unpack(row.json);
    return json && row.seal === this.#seal(block, json) ? (JSON.parse(json) as Tally) : undefined;
  }

  #make(block: number): Tally {
    const { db } = this;
    const rows = db.all<{ at: number; type: string; data: string }>(
      "SELECT at, type, data FROM audit WHERE seq > ? AND seq <= ?",
      block * BLOCK_EVENTS,
      (block + 1) * BLOCK_EVENTS,
    );
    const tally = tallyOf(rows.map((row) => ({ ...row, data: JSON.parse(db.unpack(row.data)) as Counted["data"] })));
    const json = JSON.stringify(tally);
    db.transaction(() => {
      db.discard(db.value("SELECT json FROM audit_tallies WHERE block = ?", block));
      db.run("INSERT OR REPLACE INTO audit_tallies VALUES (?, ?, ?)", block, this.#seal(block, json), db.pack(json));
    });
    return tally;
  }

  #seal(block: number, json: string): string {
    const hash = this.db.value<string>("SELECT hash FROM audit WHERE seq = ?", (block + 1) * BLOCK_EVENTS);
    return createHmac("sha256", this.key).update(`${block} ${hash} ${json}`).digest("hex");
  }
}
