// Keeps what explains a call afterwards: its logs, its stack and its requests. They commit with its event `tool.invoked`,
// which has its input and result, and unlike that event they are dropped in time.
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import type { Log, SentRequest } from "../../contract/shapes.ts";
import type { Database } from "../../storage/database.ts";
import { DAY_MS } from "../../storage/time.ts";
import type { Attempt } from "../attempt.ts";
import type { AuditEntry } from "../audit/log.ts";
import type { Answered, CallTrace } from "../effect.ts";
import type { Erasable } from "../erasure.ts";
import type { Expiring } from "../retention.ts";

export type KeptTrace = CallTrace & { omittedRequests?: number };

/** A request of a call that is under way. */
export interface OpenRequest extends Pick<SentRequest, "method" | "url"> {
  startedAt: number;
  answer?: Pick<SentRequest, "status" | "durationMs" | "error">;
}

/** What an entry costs beside its text. */
const ENTRY_BYTES = 30;

export function sentRequestOf({ method, url, startedAt, answer }: OpenRequest): SentRequest {
  const unanswered = {
    status: null,
    durationMs: Date.now() - startedAt,
    error: "The call ended before an answer came.",
  };
  return { method, url, ...(answer ?? unanswered) };
}

/** A failure is at the end, so it is the last lines that are kept. */
function lastOf(logs: Log[]): Log[] {
  let room: number = LIMITS.keptLogBytes;
  const over = logs.findLastIndex(({ message }) => (room -= message.length + ENTRY_BYTES) < 0);
  if (over === -1) return logs;
  const { level, message } = logs[over]!;
  const notice = `Earlier logs are left out: a past call keeps its last ${formatBytes(LIMITS.keptLogBytes)}.`;
  const part = { level, message: message.slice(-room).toWellFormed() };
  return [{ level: "warn", message: notice }, ...(part.message ? [part] : []), ...logs.slice(over + 1)];
}

/**
 * Completes the events that intents hold, at wake-up, innermost first. A call's was stored before its first effect, so it
 * lacks the requests that were lost. Those are taken from the `effect.unknown` events that come before it.
 */
export class CutShort {
  readonly #lost: { callId: unknown; request: SentRequest }[] = [];

  complete(entry: AuditEntry): AuditEntry {
    const { type, data, trace } = entry;
    const { callId, method, url } = data as Record<string, string>;
    if (type === "effect.unknown" && method && url) {
      const error = "The server stopped before an answer came. The audit log has the call's other requests.";
      this.#lost.unshift({ callId, request: { method, url, status: null, durationMs: 0, error } });
    }
    if (type !== "tool.invoked") return entry;
    const requests = this.#lost.filter((each) => each.callId === callId).map(({ request }) => request);
    return { ...entry, data: { ...data, durationMs: undefined }, trace: { ...trace, requests } };
  }
}

export class CallHistory implements Expiring, Erasable {
  constructor(private readonly db: Database) {}

  /** Notes that a request of `call` is leaving. The result is to be told what came of it. */
  beginRequest(call: Attempt, method: string, url: string): Answered {
    const request: OpenRequest = { method, url, startedAt: Date.now() };
    call.requests.add(request);
    return (answer) => {
      const durationMs = Date.now() - request.startedAt;
      request.answer =
        typeof answer === "number"
          ? { status: answer, durationMs }
          : { status: null, durationMs, error: answer.slice(0, 300) };
      // A durable call leaves memory at each pause.
      if (!call.replays || call.isClosed || call.run.preview) return;
      call.requests.delete(request);
      this.db.defer(() => this.#storeRequest(call.callId!, sentRequestOf(request)));
    };
  }

  /** Call for each audit event, within its transaction. */
  hear(seq: number, { type, data, trace }: AuditEntry): void {
    if (type === "payload.erased") return this.#drop("seq = ?", data.seq as number);
    if (type !== "tool.invoked" || data.previewId) return;
    const { callId, tool, extension, status, executionId } = data as Record<string, string | undefined>;
    this.db.run("INSERT INTO past_calls VALUES (?, ?, ?, ?, ?, ?)", seq, callId, tool, extension, status, Date.now());
    const { logs = [], requests = [], error } = trace ?? {};
    const earlier = executionId ? this.#takeRequests(callId!) : [];
    const all = [...earlier.map(({ json }) => JSON.parse(json) as SentRequest), ...requests];
    if (logs.length + all.length === 0 && !error) return;
    const omitted = (earlier.at(-1)?.n ?? 0) + requests.length - LIMITS.keptRequests;
    const kept: KeptTrace = {
      error,
      logs: lastOf(logs),
      requests: all.slice(-LIMITS.keptRequests),
      omittedRequests: omitted > 0 ? omitted : undefined,
    };
    this.db.run("INSERT INTO call_traces VALUES (?, ?)", seq, JSON.stringify(kept));
  }

  /** Each status has its own count, so that no run of good calls pushes out the one that failed. */
  expire(now: number): void {
    this.#drop("at < ?", now - LIMITS.recordDays * DAY_MS);
    const oldest = "SELECT seq FROM past_calls WHERE status = ?1 ORDER BY seq DESC LIMIT 1 OFFSET ?2";
    for (const status of ["completed", "failed"])
      this.#drop(`status = ?1 AND seq <= (${oldest})`, status, LIMITS.recordsKept);
  }

  /** The table is bounded, so all go at once. */
  eraseUpTo(time: number): number {
    this.#drop("at <= ?", time);
    return 0;
  }

  #drop(condition: string, ...bindings: (string | number)[]): void {
    const dropped = this.db.all<{ seq: number }>(
      `DELETE FROM past_calls WHERE ${condition} RETURNING seq`,
      ...bindings,
    );
    for (const { seq } of dropped) this.db.run("DELETE FROM call_traces WHERE seq = ?", seq);
  }

  #storeRequest(callId: string, request: SentRequest): void {
    const { db } = this;
    const n = (db.value<number>("SELECT max(n) FROM open_requests WHERE call_id = ?", callId) ?? 0) + 1;
    db.run("INSERT INTO open_requests VALUES (?, ?, ?)", callId, n, JSON.stringify(request));
    if (n > LIMITS.keptRequests)
      db.run("DELETE FROM open_requests WHERE call_id = ? AND n = ?", callId, n - LIMITS.keptRequests);
  }

  #takeRequests(callId: string): { n: number; json: string }[] {
    return this.db
      .all<{ n: number; json: string }>("DELETE FROM open_requests WHERE call_id = ? RETURNING n, json", callId)
      .sort((a, b) => a.n - b.n);
  }
}
