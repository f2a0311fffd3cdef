// Past calls, as the API shows them.
import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Input } from "../../contract/operations.ts";
import type { Caller } from "../../contract/roles.ts";
import type { PastCall } from "../../contract/shapes.ts";
import type { Database } from "../../storage/database.ts";
import { fillPage, numericCursor, type Page, pageSize } from "../../storage/page.ts";
import { isoTime } from "../../storage/time.ts";
import { isAsker, type SessionPolicy } from "../policy.ts";
import type { KeptTrace } from "./history.ts";

interface Row {
  at: number;
  role: string;
  subject: string;
  data: string;
  payload: string | null;
  trace: string | null;
}

type Data = Pick<PastCall, "tool" | "extension" | "version" | "executionId" | "status" | "durationMs"> & {
  callId: string;
  code?: string;
};

export class CallReader {
  constructor(
    private readonly db: Database,
    private readonly policy: SessionPolicy,
  ) {}

  list(filter: Input<"calls.list">, viewer: Caller): Page<PastCall> {
    const { tool, extension, status, newerThan = 0 } = filter;
    const size = pageSize(filter, 50);
    this.db.flush();
    const rows = this.db.all<{ seq: number }>(
      `SELECT seq FROM past_calls WHERE seq > ?1 AND seq < ?2 AND (?3 IS NULL OR tool = ?3)
         AND (?4 IS NULL OR extension = ?4) AND (?5 IS NULL OR status = ?5) ORDER BY seq DESC LIMIT ?6`,
      newerThan,
      numericCursor(filter) ?? Number.MAX_SAFE_INTEGER,
      tool || undefined,
      extension || undefined,
      status,
      size + 1,
    );
    return fillPage(
      rows.map(({ seq }) => seq),
      size,
      (seq) => this.#shownTo(viewer, this.#view(seq, false)),
    );
  }

  find(id: string, viewer: Caller): PastCall | undefined {
    this.db.flush();
    const seq = this.db.value<number>("SELECT seq FROM past_calls WHERE id = ? ORDER BY seq DESC LIMIT 1", id);
    return seq === undefined ? undefined : this.#shownTo(viewer, this.#view(seq, true));
  }

  get(id: string, viewer: Caller): PastCall {
    const call = this.find(id, viewer);
    if (call) return call;
    const other = id.startsWith("exe_") ? " An execution of code is at GET /executions/{id}." : "";
    throw new WhittleError(
      "not_found",
      `There is no past call ${JSON.stringify(id)}. One is listed by GET /calls once it has ended, for up to ${LIMITS.recordDays} days.${other}`,
    );
  }

  /** An agent must not read from someone else's call what the policy would not let it ask for. */
  #shownTo(caller: Caller, past: PastCall): PastCall {
    const { tool, extension, input, truncated, calledBy, error } = past;
    if (caller.role !== "agent" || (calledBy.role === "agent" && isAsker(caller, calledBy))) return past;
    const call = `tools.${tool}`;
    const subject = { call, rules: [call], args: truncated ? undefined : input, extension };
    if (!this.policy.tellsCallersApart && this.policy.verdict(subject, { caller }).action === "allow") return past;
    return {
      ...past,
      input: null,
      result: undefined,
      error: error && { code: error.code, message: "" },
      logs: [],
      requests: [],
      omittedRequests: undefined,
      truncated: undefined,
      withheld: true,
    };
  }

  #view(seq: number, isWhole: boolean): PastCall {
    const { at, role, subject, data, payload, trace } = this.db.one<Row>(
      "SELECT at, role, subject, data, payload, json AS trace FROM audit LEFT JOIN call_traces USING (seq) WHERE seq = ?",
      seq,
    )!;
    const { callId, tool, extension, version, executionId, status, durationMs, code } = JSON.parse(
      this.db.unpack(data),
    ) as Data;
    const truncated = (!isWhole && payload?.startsWith("@")) || undefined;
    const values = JSON.parse(truncated || !payload ? "{}" : this.db.unpack(payload)) as {
      input?: unknown;
      result?: unknown;
      error?: string;
    };
    const { error, logs = [], requests = [], omittedRequests } = JSON.parse(trace ?? "{}") as KeptTrace;
    return {
      id: callId,
      seq,
      tool,
      extension,
      version,
      executionId,
      status,
      calledBy: { role, subject },
      endedAt: isoTime(at),
      durationMs,
      input: values.input ?? null,
      result: values.result,
      error: code === undefined ? undefined : { code, message: values.error ?? "", ...error },
      logs,
      requests,
      omittedRequests,
      truncated,
    };
  }
}
