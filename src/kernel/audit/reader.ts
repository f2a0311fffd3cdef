// Reads the audit log. What no index answers is read a block at a time, so that other sessions keep their turns.
import type { AuditFilter } from "../../contract/operations/audit.ts";
import type { AuditEvent } from "../../contract/shapes.ts";
import { allOf } from "../../storage/conditions.ts";
import type { Database } from "../../storage/database.ts";
import { Pace } from "../../storage/pace.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../../storage/page.ts";
import { isoTime } from "../../storage/time.ts";
import { EventFilter, IS_PACKED } from "./filter.ts";
import type { Block, Counted, Tallies } from "./tallies.ts";

interface Row {
  seq: number;
  at: number;
  type: string;
  role: string;
  subject: string;
  prev: string | null;
  hash: string;
  data: string;
  payload: string | null;
}

const PAYLOAD_CHARACTERS = 200_000;

type Order = "oldest" | "newest";
type ListRequest = AuditFilter & PageRequest & { order?: Order };

type IndexedRequest = Omit<ListRequest, "actor" | "host" | "secret" | "path" | "search">;

/** What is left of the filter's range past the cursor. */
function rangeOf(request: ListRequest, { first, last }: EventFilter): Block {
  const after = numericCursor(request);
  if (after === undefined) return { first, last };
  return request.order === "newest"
    ? { first, last: Math.min(last, after - 1) }
    : { first: Math.max(first, after + 1), last };
}

export class AuditReader {
  constructor(
    private readonly db: Database,
    private readonly tallies: Tallies,
  ) {}

  filter(given: AuditFilter): EventFilter {
    return new EventFilter(this.db, given);
  }

  /** For the filters that an index answers. */
  listIndexed(request: IndexedRequest, withPayloads: boolean): Page<AuditEvent> {
    const filter = this.filter(request);
    const { first, last } = rangeOf(request, filter);
    const size = pageSize(request, 100);
    const { sql, bindings } = allOf([["seq BETWEEN ? AND ?", first, last], ...filter.conditions]);
    const rows = this.db.all<{ seq: number }>(
      `SELECT seq FROM audit WHERE ${sql} ORDER BY seq ${request.order === "newest" ? "DESC" : ""} LIMIT ?`,
      ...bindings,
      size + 1,
    );
    const seqs = rows.map(({ seq }) => seq);
    return fillPage(seqs, size, (seq) => this.#event(seq, withPayloads));
  }

  async list(request: ListRequest, withPayloads: boolean): Promise<Page<AuditEvent>> {
    const filter = this.filter(request);
    // Of an extension's index and a type's, SQLite can use one, and would read all that that one finds.
    if (filter.isIndexed && !(request.type && request.extension)) return this.listIndexed(request, withPayloads);
    const { order } = request;
    const size = pageSize(request, 100);
    const { first, last } = rangeOf(request, filter);
    const seqs: number[] = [];
    for await (const block of this.blocks(filter, { first, last }, order)) {
      const found = this.found(filter, { first: Math.max(first, block.first), last: Math.min(last, block.last) });
      seqs.push(...(order === "newest" ? found.toReversed() : found).map(({ seq }) => seq));
      if (seqs.length > size) break;
    }
    return fillPage(seqs, size, (seq) => this.#event(seq, withPayloads));
  }

  /** Null for an event that has none any more, or is not this log's. It stops once it has enough for one answer. */
  payloads(events: { seq: number; hash: string }[]): (string | null)[] {
    const payloads: (string | null)[] = [];
    let characters = 0;
    for (const { seq, hash } of events) {
      if (characters > PAYLOAD_CHARACTERS) break;
      const packed = this.db.value<string>("SELECT payload FROM audit WHERE seq = ? AND hash = ?", seq, hash);
      payloads.push(packed === undefined ? null : this.db.unpack(packed));
      characters += payloads.at(-1)?.length ?? 0;
    }
    return payloads;
  }

  /** The blocks in which events may pass. */
  async *blocks(filter: EventFilter, { first, last }: Block = filter, order?: Order): AsyncGenerator<Block> {
    const pace = new Pace();
    for (const block of this.tallies.blocks(first, last, order)) {
      if (!block.tally || filter.mayBeIn(block.tally)) yield block;
      await pace.step();
    }
  }

  /** The events of a block that pass, oldest first. */
  found(filter: EventFilter, block: Block): Pick<Row, "seq" | "at" | "type">[] {
    if (filter.isExact) return this.#rows("seq, at, type", filter, block);
    const columns = `seq, at, type, ${IS_PACKED} AS isPacked, ${filter.asksForFacts ? "data" : "NULL AS data"}`;
    return this.#rows<Row & { isPacked: number }>(columns, filter, block).filter(({ seq, type, data, isPacked }) => {
      if (filter.asksForFacts && !filter.hasFacts({ type, data: this.#parse(data) })) return false;
      // One at a time, since a block's payloads may not fit into memory together.
      return filter.hasWords(!!isPacked, () => this.#textOf(seq));
    });
  }

  /** The same with their data, for a filter that `isExact`. */
  counted(filter: EventFilter, block: Block): Counted[] {
    return this.#rows<Row>("at, type, data", filter, block).map(({ at, type, data }) => ({
      at,
      type,
      data: this.#parse(data),
    }));
  }

  #rows<Found>(columns: string, filter: EventFilter, { first, last }: Block): Found[] {
    const { sql, bindings } = allOf([["seq BETWEEN ? AND ?", first, last], ...filter.conditions]);
    return this.db.all(`SELECT ${columns} FROM audit NOT INDEXED WHERE ${sql} ORDER BY seq`, ...bindings);
  }

  #parse(packed: string): AuditEvent["data"] {
    return JSON.parse(this.db.unpack(packed)) as AuditEvent["data"];
  }

  #textOf(seq: number): string {
    const { db } = this;
    const { type, subject, data, payload } = db.one<Row>("SELECT * FROM audit WHERE seq = ?", seq)!;
    return `${type} ${JSON.stringify(subject)} ${db.unpack(data)} ${db.unpack(payload ?? "")}`;
  }

  #event(seq: number, withPayload: boolean): AuditEvent {
    const { at, type, role, subject, data, prev, hash, payload } = this.db.one<Row>(
      "SELECT * FROM audit WHERE seq = ?",
      seq,
    )!;
    return {
      seq,
      at: isoTime(at),
      type,
      actor: { role, subject },
      data: this.#parse(data),
      prev,
      hash,
      ...(withPayload && payload !== null && { payload: JSON.parse(this.db.unpack(payload)) as unknown }),
    };
  }
}
