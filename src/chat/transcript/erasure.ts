// A transcript has each call's input and result, so a template's retention reaches it too. The tree keeps its shape.
import type { Erasable } from "../../kernel/erasure.ts";
import type { Database } from "../../storage/database.ts";
import type { Messages } from "./messages.ts";

const ERASED = "(This was erased, as the retention requires.)";

const IS_IN_USE = `conversation IN (SELECT conversation FROM turns WHERE status = 'open') OR id IN (SELECT message_id FROM waits)`;

export class TranscriptErasure implements Erasable {
  constructor(
    private readonly db: Database,
    private readonly messages: Messages,
  ) {}

  eraseUpTo(time: number, most: number): number {
    const { db } = this;
    const rows = db.all<{ seq: number; conversation: string }>(
      `SELECT seq, conversation FROM messages WHERE NOT erased AND created_at <= ? AND NOT (${IS_IN_USE}) LIMIT ?`,
      time,
      most,
    );
    for (const { seq, conversation } of rows) {
      this.messages.update({ seq }, [{ type: "text", text: ERASED }]);
      db.run("UPDATE messages SET erased = 1 WHERE seq = ?", seq);
      db.run("DELETE FROM paused_calls WHERE message = ?", seq);
      db.run("UPDATE cuts SET summary = ?, kept_from = NULL WHERE seq = ?", ERASED, seq);
      db.run("UPDATE agents SET task = ? WHERE id = ?", ERASED, conversation);
    }
    // A conversation's latest turn stays, and a provider's error may quote what it was sent.
    db.run("UPDATE turns SET error = ?1 WHERE ended_at <= ?2 AND error != ?1", ERASED, time);
    // The index keeps a deleted message's words until it is merged.
    if (rows.length > 0 && rows.length < most) db.run("INSERT INTO message_words (message_words) VALUES ('optimize')");
    return rows.length;
  }
}
