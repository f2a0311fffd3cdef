// The sub-agents' rows. Each sub-agent is a conversation of the chat under its own id.
import type { Caller } from "../../contract/roles.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Events } from "../../kernel/events.ts";
import { allOf } from "../../storage/conditions.ts";
import type { Database } from "../../storage/database.ts";
import { sha256 } from "../../storage/ids.ts";
import { MAIN } from "../transcript/messages.ts";
import type { Turns } from "../turns.ts";
import type { Waits } from "../waits.ts";

export interface AgentRow {
  id: string;
  /** The conversation that started it. Null if a request did. */
  parent: string | null;
  depth: number;
  task: string;
  tools: string;
  started_at: number;
  cancelled: number;
}

/** A sub-agent's jobs have keys of their own, so it can neither find nor stop another's. */
export const jobKeyPrefix = (conversation: string): string => (conversation === MAIN ? "" : `${conversation}/`);

/** The sub-agent of a call of whittle_delegate has an id that a crash does not change. */
export const delegateId = (messageId: string, toolCallId: string): string =>
  `agt_${sha256(`${messageId}/${toolCallId}`).slice(0, 24)}`;

export class AgentStore {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly events: Events,
    private readonly turns: Turns,
    private readonly waits: Waits,
  ) {}

  find(id: string): AgentRow | undefined {
    return this.db.one("SELECT * FROM agents WHERE id = ?", id);
  }

  /** Those that are at work, or wait. */
  open(): AgentRow[] {
    const conversations = new Set([...this.turns.open(), ...this.waits.all()].map(({ conversation }) => conversation));
    return [...conversations].flatMap((id) => this.find(id) ?? []).filter(({ cancelled }) => !cancelled);
  }

  /** Ids by cursor, newest first. */
  page(before: number, limit: number, { open, query }: { open?: boolean; query?: string }): Map<number, string> {
    const { sql, bindings } = allOf([
      ["seq < ?", before],
      open && ["id IN (SELECT value FROM json_each(?))", JSON.stringify(this.open().map(({ id }) => id))],
      !!query && ["instr(lower(id || ' ' || task), lower(?))", query],
    ]);
    const rows = this.db.all<{ seq: number; id: string }>(
      `SELECT seq, id FROM agents WHERE ${sql} ORDER BY seq DESC LIMIT ?`,
      ...bindings,
      limit,
    );
    return new Map(rows.map(({ seq, id }) => [seq, id]));
  }

  /** Call within a transaction. */
  add(agent: { id: string; parent?: string; depth: number; task: string; tools: string[] }, by: Caller): void {
    const { id, parent, depth, task, tools } = agent;
    this.db.run(
      "INSERT INTO agents VALUES (NULL, ?, ?, ?, ?, ?, ?, 0)",
      id,
      parent,
      depth,
      task,
      JSON.stringify(tools),
      Date.now(),
    );
    this.audit.append("agent.started", by, { agentId: id, parentId: parent || undefined, tools }, { task });
  }

  cancel(id: string, by: Caller): void {
    this.db.transaction(() => {
      this.db.run("UPDATE agents SET cancelled = 1 WHERE id = ?", id);
      this.audit.append("agent.cancelled", by, { agentId: id });
      this.events.emit("agentCancelled", undefined);
    });
  }
}
