// Sub-agents. Each is a conversation of the chat under its own id, whose caller carries the tools that it may use.
import { LIMITS } from "../../../capabilities/limits.ts";
import { coversWildcard } from "../../../capabilities/wildcard.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Input } from "../../contract/operations.ts";
import type { Agent } from "../../contract/operations/work.ts";
import { asAgent, type Caller } from "../../contract/roles.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Chat } from "../chat.ts";
import type { ChatTools } from "../driver.ts";
import type { Turns } from "../turns.ts";
import type { Waits } from "../waits.ts";
import type { Database } from "../../storage/database.ts";
import { isoTime, newId } from "../../storage/ids.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../../storage/page.ts";
import { lastStepOf, type Messages, textOf } from "../transcript/messages.ts";

interface Row {
  id: string;
  /** The conversation that started it. Null if a request did. */
  parent: string | null;
  depth: number;
  task: string;
  tools: string;
  started_at: number;
  cancelled: number;
}

export interface AgentParts {
  db: Database;
  audit: AuditLog;
  chat: Chat;
  turns: Turns;
  waits: Waits;
  messages: Messages;
  tools: ChatTools;
}

/** A sub-agent may ask and wait, whatever its tools. These have no effect of their own. */
export const ALWAYS_OFFERED = ["whittle_call", "whittle_describe", "whittle_status", "whittle_search_context"];

export class Agents {
  constructor(private readonly parts: AgentParts) {}

  /** Resolves once it has ended or paused. Starting an `id` again only waits for it, so a crash loses no answer. */
  async start(
    { task, tools }: Input<"agents.start">,
    by: Caller,
    { id = newId("agt"), parent }: { id?: string; parent?: string } = {},
  ): Promise<Agent> {
    const { db, audit, chat } = this.parts;
    const own = by.tools ?? ["*"];
    const given = tools?.map((name) => name.replace(/^tools\./, "")) ?? own;
    const caller = { ...asAgent(by), subject: `${by.subject}/${id}`, tools: given };
    const beyond = given.find(
      (pattern) => !ALWAYS_OFFERED.includes(pattern) && !own.some((held) => coversWildcard(held, pattern)),
    );
    if (beyond)
      throw new WhittleError(
        "forbidden",
        `You do not have ${beyond}, so you cannot hand it on. You have: ${own.join(", ")}.`,
      );
    const message = { id: `${id}.task`, role: "user" as const, parts: [{ type: "text" as const, text: task }] };
    if (!this.#find(id)) {
      const depth = (this.#find(parent ?? "")?.depth ?? 0) + 1;
      if (depth > LIMITS.agentDepth)
        throw new WhittleError(
          "limit_exceeded",
          `Sub-agents go at most ${LIMITS.agentDepth} deep. Do this task yourself.`,
        );
      if (this.#open().length >= LIMITS.openAgents)
        throw new WhittleError(
          "limit_exceeded",
          `${LIMITS.openAgents} sub-agents are already at work. Wait for one, or do this task yourself.`,
        );
      db.transaction(() => {
        db.run(
          "INSERT INTO agents VALUES (NULL, ?, ?, ?, ?, ?, ?, 0)",
          id,
          parent,
          depth,
          task,
          JSON.stringify(given),
          Date.now(),
        );
        audit.append("agent.started", by, { agentId: id, parentId: parent || undefined, tools: given }, { task });
        chat.admit(id, caller, message, id);
      });
    }
    await chat.ended(await chat.send({ turnId: id, message }, caller, id), by);
    return this.view(id, by);
  }

  view(id: string, viewer: Caller): Agent {
    const { turns, waits, messages, tools } = this.parts;
    const row = this.#find(id);
    if (!row) throw new WhittleError("not_found", `This session has no sub-agent ${id}. GET /agents lists them.`);
    const turn = turns.latest(id)!;
    const waiting = waits.all(id);
    const leaf = messages.leaf(id);
    const status = row.cancelled
      ? "cancelled"
      : turn.status === "open"
        ? "running"
        : waiting.length > 0
          ? "paused"
          : turn.status;
    const parts = leaf?.role === "assistant" ? messages.read(leaf).parts : [];
    return {
      id,
      parentId: row.parent || undefined,
      task: row.task,
      tools: JSON.parse(row.tools) as string[],
      status,
      startedAt: isoTime(row.started_at),
      text: textOf({ parts: lastStepOf(parts) }),
      error: status === "failed" ? { code: "model_failed", message: turn.error ?? "" } : undefined,
      approvals: waiting.flatMap(({ target }) => tools.approvalsOf(target, viewer)),
    };
  }

  list(request: PageRequest, viewer: Caller): Page<Agent> {
    const size = pageSize(request, 100);
    const rows = this.parts.db.all<{ seq: number; id: string }>(
      "SELECT seq, id FROM agents WHERE seq < ? ORDER BY seq DESC LIMIT ?",
      numericCursor(request) ?? Number.MAX_SAFE_INTEGER,
      size + 1,
    );
    const ids = new Map(rows.map(({ seq, id }) => [seq, id]));
    return fillPage([...ids.keys()], size, (seq) => this.view(ids.get(seq)!, viewer));
  }

  /** With what it waits for, its jobs, and the sub-agents below it. */
  async cancel(id: string, by: Caller): Promise<void> {
    const { db, audit, chat, waits, tools } = this.parts;
    if (!this.#open().some((row) => row.id === id)) return void this.view(id, by);
    const why = "The sub-agent that asked for it was cancelled.";
    db.transaction(() => {
      db.run("UPDATE agents SET cancelled = 1 WHERE id = ?", id);
      audit.append("agent.cancelled", by, { agentId: id });
    });
    const dropWaits = (): void => {
      for (const { target } of waits.all(id)) {
        waits.markTold(id, target);
        if (!tools.isSettled(target, by)) tools.drop(target, by, why);
      }
    };
    dropWaits();
    await chat.cancel(({ conversation }) => conversation === id);
    await this.cancelBelow(id, by);
    dropWaits();
    tools.dropJobs(id, by, why);
    await chat.resumeDue();
  }

  async cancelFor(tokenId: string, by: Caller): Promise<void> {
    const own = this.#open().filter(({ id }) => this.parts.turns.latest(id)?.caller.tokenId === tokenId);
    await Promise.all(own.map(({ id }) => this.cancel(id, by)));
  }

  /** Gives whether there were any. The parent is told in the transcript, and does not go on by itself. */
  async cancelBelow(conversation: string, by: Caller): Promise<boolean> {
    const children = this.#open().filter(({ parent }) => parent === conversation);
    for (const { id } of children) this.parts.waits.markTold(conversation, id);
    await Promise.all(children.map(({ id }) => this.cancel(id, by)));
    return children.length > 0;
  }

  #find(id: string): Row | undefined {
    return this.parts.db.one("SELECT * FROM agents WHERE id = ?", id);
  }

  #open(): Row[] {
    const { turns, waits } = this.parts;
    const conversations = new Set([...turns.open(), ...waits.all()].map(({ conversation }) => conversation));
    return [...conversations].flatMap((id) => this.#find(id) ?? []).filter(({ cancelled }) => !cancelled);
  }
}
