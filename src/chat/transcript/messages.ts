// The message tree. Messages that follow each other in the table and in a branch form a range, so a branch is read as
// a few ranges of rows however long it is.
import { type DynamicToolUIPart, isToolUIPart, type ToolUIPart, type UIMessage } from "ai";
import { WhittleError } from "../../contract/errors.ts";
import type { Database } from "../../storage/database.ts";
import { newId } from "../../storage/ids.ts";
import { indexable, matchOf } from "../../storage/words.ts";

/** The session's own conversation. Each sub-agent has another. */
export const MAIN = "";

export interface Node {
  seq: number;
  id: string;
  conversation: string;
  parent: number | null;
  /** The first message of its range. The column is named `run`. */
  rangeStart: number;
  role: UIMessage["role"];
  createdAt: number;
  /** Characters in all, and of those, in inline files. */
  size: number;
  media: number;
  /** The nearest message at or above it that a turn has recorded on. */
  record: number | null;
}

export type CallPart = ToolUIPart | DynamicToolUIPart;

const NODE =
  "SELECT seq, id, conversation, parent, run AS rangeStart, role, created_at AS createdAt, size, media, record FROM messages";

export function textOf({ parts }: Pick<UIMessage, "parts">): string {
  return parts.flatMap((part) => (part.type === "text" && part.text ? part.text : [])).join("\n\n");
}

/** What Whittle itself tells the model, to start a turn that no person has asked for in words. */
export function noteToModel(text: string): UIMessage {
  return { id: newId("turn"), role: "system", parts: [{ type: "text", text }] };
}

export const isNoteToModel = ({ id, role }: Node): boolean => role === "system" && id.startsWith("turn_");

/** What the latest model call added to a message. */
export function lastStepOf(parts: UIMessage["parts"]): UIMessage["parts"] {
  return parts.slice(parts.findLastIndex(({ type }) => type === "step-start") + 1);
}

/** Whether a part of an answer is something that a provider takes back: a whole call, or text that is not blank. */
export function isSaid(part: UIMessage["parts"][number]): boolean {
  return isToolUIPart(part) ? part.state !== "input-streaming" : part.type === "text" && part.text.trim() !== "";
}

/** A message's parts, split where each model call began. */
export function stepsOf(parts: UIMessage["parts"]): UIMessage["parts"][] {
  const steps: UIMessage["parts"][] = [];
  for (const part of parts) {
    if (part.type === "step-start" || steps.length === 0) steps.push([]);
    steps.at(-1)!.push(part);
  }
  return steps;
}

/** The characters of inline files in parts' JSON. */
export function mediaIn(json: string): number {
  let size = 0;
  for (const start of json.matchAll(/"url":"data:|"type":"(?:image|audio)","data":"/g))
    size += json.indexOf('"', start.index + start[0].length) - start.index;
  return size;
}

/** What the search index has of a message. */
export function wordsOf(parts: UIMessage["parts"]): string {
  return indexable(textOf({ parts }).slice(0, 300_000));
}

export class Messages {
  constructor(private readonly db: Database) {}

  /** Of the newest message, in any conversation. */
  get lastSeq(): number {
    return this.db.value<number>("SELECT max(seq) FROM messages") ?? 0;
  }

  at(seq: number | null | undefined): Node | undefined {
    return this.db.one(`${NODE} WHERE seq = ?`, seq);
  }

  find(id: string): Node | undefined {
    return this.db.one(`${NODE} WHERE id = ?`, id);
  }

  get(id: string, conversation = MAIN): Node {
    const node = this.find(id);
    if (node?.conversation !== conversation)
      throw new WhittleError("not_found", `There is no message ${JSON.stringify(id)}. GET /tree lists them.`);
    return node;
  }

  leaf(conversation: string): Node | undefined {
    return this.at(this.db.value("SELECT seq FROM leaves WHERE conversation = ?", conversation));
  }

  setLeaf(conversation: string, seq: number | null): void {
    this.db.run("INSERT OR REPLACE INTO leaves VALUES (?, ?)", conversation, seq);
  }

  children({ seq }: Node): Node[] {
    return this.db.all(`${NODE} WHERE parent = ? ORDER BY seq LIMIT 1000`, seq);
  }

  /** The ids of the messages that follow the same one as this does, its own included. */
  siblingIds({ parent, conversation }: Node): string[] {
    const sql = "SELECT id FROM messages WHERE parent IS ? AND +conversation = ? ORDER BY seq DESC LIMIT 100";
    return this.db
      .all<{ id: string }>(sql, parent, conversation)
      .map(({ id }) => id)
      .reverse();
  }

  /** The end of the newest branch that goes through a message. */
  newestBelow({ seq }: Node): Node {
    const newest = this.db.value<number>(
      `WITH RECURSIVE below (seq) AS (SELECT ? UNION ALL SELECT m.seq FROM messages m JOIN below ON m.parent = below.seq)
       SELECT max(seq) FROM below`,
      seq,
    );
    return this.at(newest)!;
  }

  /** By the place of each call that has paused, the id of what it waited for. */
  waitedFor({ seq }: Node): Map<number, string> {
    const rows = this.db.all<{ part: number; id: string }>(
      "SELECT part, output ->> '$.output.id' AS id FROM paused_calls WHERE message = ? AND id IS NOT NULL",
      seq,
    );
    return new Map(rows.map(({ part, id }) => [part, id]));
  }

  read({ seq, id, role }: Node): UIMessage {
    const packed = this.db.value<string>("SELECT parts FROM messages WHERE seq = ?", seq)!;
    return { id, role, parts: JSON.parse(this.db.unpack(packed)) as UIMessage["parts"] };
  }

  /** The new message becomes its conversation's latest. */
  append(conversation: string, message: UIMessage, parent: Node | undefined, createdAt = Date.now()): Node {
    return this.db.transaction(() => {
      const seq = this.lastSeq + 1;
      this.db.run(
        "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0, ?, '[]', 0)",
        seq,
        message.id,
        conversation,
        parent?.seq,
        parent?.seq === seq - 1 ? parent.rangeStart : seq,
        message.role,
        createdAt,
        parent?.record,
      );
      this.update({ seq }, message.parts);
      this.setLeaf(conversation, seq);
      return this.at(seq)!;
    });
  }

  update({ seq }: Pick<Node, "seq">, parts: UIMessage["parts"]): void {
    const { db } = this;
    const json = JSON.stringify(parts);
    db.transaction(() => {
      db.discard(db.value("SELECT parts FROM messages WHERE seq = ? AND parts LIKE '@%'", seq));
      db.run(
        "UPDATE messages SET size = ?, media = ?, parts = ? WHERE seq = ?",
        json.length,
        mediaIn(json),
        db.pack(json),
        seq,
      );
      db.run("INSERT OR REPLACE INTO message_words (rowid, text) VALUES (?, ?)", seq, wordsOf(parts));
    });
  }

  /** Only for a message with no children: those inherit it when they are appended. */
  markRecorded({ seq }: Node): void {
    this.db.run("UPDATE messages SET record = seq WHERE seq = ?", seq);
  }

  /** The branch that ends at `leaf`, as ranges of `seq`, newest first. */
  *ranges(leaf: Node | undefined): Generator<[first: number, last: number]> {
    for (let node = leaf; node; node = this.at(this.at(node.rangeStart)!.parent)) yield [node.rangeStart, node.seq];
  }

  isOnBranch(seq: number, leaf: Node | undefined): boolean {
    return this.ranges(leaf).some(([first, last]) => first <= seq && seq <= last);
  }

  /** Every conversation's messages after a cursor, in the order written. */
  after(conversation: string, seq: number, limit: number): Node[] {
    return this.db.all(`${NODE} WHERE seq > ? AND conversation = ? ORDER BY seq LIMIT ?`, seq, conversation, limit);
  }

  search(conversation: string, query: string, offset: number, limit: number): Node[] {
    const match = matchOf(query);
    if (!match) return [];
    const found = this.db.all<{ seq: number }>(
      `SELECT seq FROM message_words JOIN messages ON seq = message_words.rowid
       WHERE message_words MATCH ? AND conversation = ? ORDER BY rank, seq DESC LIMIT ? OFFSET ?`,
      match,
      conversation,
      limit,
      offset,
    );
    return found.map(({ seq }) => this.at(seq)!);
  }

  /** Messages whose inline files have at least `kept` characters of newer ones after them, oldest first. */
  withOldMedia(kept: number, least: number): Node[] {
    const rows = this.db.all<{ seq: number }>(
      `SELECT seq FROM (SELECT seq, sum(media) OVER (ORDER BY seq DESC) AS newer FROM messages WHERE media > 0 AND media >= ?)
       WHERE newer > ? ORDER BY seq`,
      least,
      kept,
    );
    return rows.map(({ seq }) => this.at(seq)!);
  }
}
