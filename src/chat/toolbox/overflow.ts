import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { ModelResult } from "../../contract/operations/model.ts";
import type { Erasable } from "../../kernel/erasure.ts";
import type { Database } from "../../storage/database.ts";
import { newId } from "../../storage/ids.ts";

/** Keeps the latest results that were too long for a model, so that it can read on without repeating an effect. */
export class Overflow implements Erasable {
  constructor(private readonly db: Database) {}

  get oldest(): number | undefined {
    return this.db.value("SELECT min(at) FROM overflow");
  }

  bound(whole: ModelResult): ModelResult {
    const { result, ...rest } = whole;
    const text = typeof result === "string" ? result : (JSON.stringify(result) ?? "");
    if (text.length <= LIMITS.modelCharacters) return whole;
    const { db } = this;
    const id = newId("res");
    db.transaction(() => {
      const seq = db.value<number>(
        "INSERT INTO overflow VALUES (NULL, ?, ?, ?) RETURNING seq",
        id,
        db.pack(JSON.stringify(text)),
        Date.now(),
      )!;
      this.#drop("seq <= ?", seq - LIMITS.overflowResults);
    });
    return { ...rest, ...slice(id, text, 0) };
  }

  read(id: string, offset: number): ModelResult {
    const packed = this.db.value<string>("SELECT text FROM overflow WHERE id = ?", id);
    if (packed === undefined)
      throw new WhittleError(
        "not_found",
        `${id} is gone: only the last ${LIMITS.overflowResults} long results are kept.`,
      );
    return { status: "completed", ...slice(id, JSON.parse(this.db.unpack(packed)) as string, Math.floor(offset)) };
  }

  eraseUpTo(time: number): number {
    return this.#drop("at <= ?", time);
  }

  #drop(condition: string, value: number): number {
    const rows = this.db.all<{ text: string }>(`DELETE FROM overflow WHERE ${condition} RETURNING text`, value);
    for (const { text } of rows) this.db.discard(text);
    return rows.length;
  }
}

function slice(id: string, text: string, offset: number): { message: string; truncated?: true } {
  let end = offset + LIMITS.modelCharacters;
  if (end >= text.length) return { message: text.slice(offset) };
  if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end--;
  const rest = `[Truncated at ${end} of ${text.length} characters. For the rest: whittle_status({ id: "${id}", offset: ${end} }).]`;
  return { message: `${text.slice(offset, end)}\n${rest}`, truncated: true };
}
