// How the events that pass a filter are spread over time.
import { DENIAL } from "../../contract/events.ts";
import type { Input, Output } from "../../contract/operations.ts";
import { Pace } from "../../storage/pace.ts";
import { isoTime } from "../../storage/time.ts";
import type { AuditReader } from "./reader.ts";
import type { Block, Tally } from "./tallies.ts";

/** Events that fall into one span, or else those of a `block` that must be read to tell. */
interface Piece {
  firstAt: number;
  lastAt: number;
  events: number;
  denials: number;
  block?: Block;
}

function pieceOf(tally: Tally): Piece {
  const piece = { firstAt: Infinity, lastAt: 0, events: 0, denials: 0 };
  for (const [type, [count, firstAt, lastAt]] of tally.flatMap(([, facts]) => facts.type)) {
    piece.firstAt = Math.min(piece.firstAt, firstAt);
    piece.lastAt = Math.max(piece.lastAt, lastAt);
    piece.events += count;
    if (DENIAL.test(type)) piece.denials += count;
  }
  return piece;
}

export async function activityOf(
  reader: AuditReader,
  { spans: count, ...given }: Input<"audit.activity">,
): Promise<Output<"audit.activity">> {
  const filter = reader.filter(given);
  const read = (block: Block): Piece[] =>
    reader
      .found(filter, block)
      .map(({ at, type }) => ({ firstAt: at, lastAt: at, events: 1, denials: Number(DENIAL.test(type)) }));
  const sum = (a: Piece, b: Piece): Piece => ({
    firstAt: Math.min(a.firstAt, b.firstAt),
    lastAt: Math.max(a.lastAt, b.lastAt),
    events: a.events + b.events,
    denials: a.denials + b.denials,
  });

  const pieces: Piece[] = [];
  for await (const { tally, ...block } of reader.blocks(filter)) {
    const inside = tally && filter.isAnsweredBy(tally) ? [pieceOf(filter.narrow(tally))] : read(block);
    if (inside.length > 0) pieces.push({ ...inside.reduce(sum), block });
  }
  if (pieces.length === 0) return { total: 0, spanMs: 0, spans: [] };

  const all = pieces.reduce(sum);
  const spanMs = Math.ceil((all.lastAt - all.firstAt + 1) / count / 1000) * 1000;
  const start = all.lastAt + 1 - spanMs * count;
  const spans = Array.from({ length: count }, (_, n) => ({ at: isoTime(start + n * spanMs), events: 0, denials: 0 }));
  const spanAt = (at: number): number => Math.floor((at - start) / spanMs);
  const pace = new Pace();
  for (const piece of pieces) {
    const isInOneSpan = spanAt(piece.firstAt) === spanAt(piece.lastAt);
    for (const { firstAt, events, denials } of isInOneSpan ? [piece] : read(piece.block!)) {
      const span = spans[spanAt(firstAt)]!;
      span.events += events;
      span.denials += denials;
    }
    await pace.step();
  }
  return { total: all.events, spanMs, spans };
}
