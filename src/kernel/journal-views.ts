// A journal's calls, as the API shows them.
import { LIMITS } from "../../capabilities/limits.ts";
import { isRich } from "../../runtime/guest/codec.ts";
import type { Call } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";

export interface Notes extends Pick<Call, "error" | "logs"> {
  /** A durable call failed of a person's rejection, which its caller hears of as such. */
  isRejection?: true;
}

interface Row {
  seq: number;
  parent: number;
  call: string;
  status: string;
  line: number | null;
  args: string;
  result: string | null;
  notes: string | null;
}

/** One answer previews this many bytes of calls in all. */
const PREVIEW_BUDGET = LIMITS.pageBytes / 4;
const COLUMNS = "seq, parent, call, status, line, args, result, notes";

/** Encoded text as plain JSON, for people. */
export function shown(call: string, text: string): unknown {
  if (!isRich(call) || !text.includes('"$')) return JSON.parse(text);
  return JSON.parse(text, (_key, value: { $date?: string; $undefined?: true } | null) =>
    value?.$undefined ? null : (value?.$date ?? value),
  );
}

function viewOf(db: Database, row: Row, fits: (packed: string) => boolean): Call {
  const call: Call = {
    seq: row.seq,
    parent: row.parent || undefined,
    call: row.call,
    args: null,
    status: /^(approved|again|waiting)$/.test(row.status) ? "pending" : (row.status as Call["status"]),
    line: row.line ?? undefined,
  };
  for (const field of ["args", "result"] as const) {
    const packed = row[field];
    if (packed === null) continue;
    const isWhole = fits(packed);
    if (isWhole) call[field] = shown(row.call, db.unpack(packed));
    else call[field] = packed.startsWith("@") ? "..." : `${packed.slice(0, 200)}...`;
    if (!isWhole) call.truncated = true;
  }
  if (row.notes === null) return call;
  if (!fits(row.notes)) return { ...call, truncated: true };
  const { error, logs } = JSON.parse(db.unpack(row.notes)) as Notes;
  return { ...call, error, logs };
}

export function wholeCall(db: Database, executionId: string, seq: number): Call | undefined {
  db.flush();
  const row = db.one<Row>(`SELECT ${COLUMNS} FROM calls WHERE execution_id = ? AND seq = ?`, executionId, seq);
  return row && viewOf(db, row, () => true);
}

/** Large values are cut short, and the call marked `truncated`. Of the effects of durable calls it gives the latest page. */
export function listedCalls(db: Database, executionId: string): { calls: Call[]; omittedCalls?: number } {
  db.flush();
  let budget = PREVIEW_BUDGET;
  const fits = (packed: string): boolean =>
    !packed.startsWith("@") &&
    packed.length <= LIMITS.callPreviewBytes &&
    (packed.length < 200 || (budget -= packed.length) > 0);
  const read = (condition: string, ...bindings: number[]): Call[] =>
    Array.from(
      db.each<Row>(`SELECT ${COLUMNS} FROM calls WHERE execution_id = ? AND ${condition}`, executionId, ...bindings),
      (row) => viewOf(db, row, fits),
    );
  const own = read("parent = 0 ORDER BY seq");
  const count = db.value<number>("SELECT max(seq) FROM calls WHERE execution_id = ?", executionId) ?? 0;
  if (count === own.length) return { calls: own };
  const nested = read("+parent > 0 ORDER BY seq DESC LIMIT ?", LIMITS.nestedCallsShown);
  const calls = [...own, ...nested].sort((a, b) => a.seq - b.seq);
  return { calls, omittedCalls: count - calls.length || undefined };
}
