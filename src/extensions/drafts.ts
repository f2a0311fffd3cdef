// Source that was sent and did not go live, kept so that a model can mend it with edits.
import { LIMITS } from "../../capabilities/limits.ts";
import { ENTRY, type Files } from "../../runtime/compiler/protocol.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Database } from "../storage/database.ts";

export interface Draft {
  files: Files;
  dependencies?: Record<string, string>;
}

export class Drafts {
  constructor(private readonly db: Database) {}

  get(name: string): Draft | undefined {
    return this.db.json<Draft>("SELECT json FROM drafts WHERE name = ?", name);
  }

  keep(name: string, draft: Draft): void {
    const { db } = this;
    db.transaction(() => {
      this.drop(name);
      const seq = db.value<number>(
        "INSERT INTO drafts VALUES (NULL, ?, ?) RETURNING seq",
        name,
        db.pack(JSON.stringify(draft)),
      )!;
      for (const old of db.all<{ name: string }>("SELECT name FROM drafts WHERE seq <= ?", seq - LIMITS.drafts))
        this.drop(old.name);
    });
  }

  drop(name: string): void {
    this.db.discard(this.db.value<string>("DELETE FROM drafts WHERE name = ? RETURNING json", name));
  }
}

/** Each `find` must stand exactly once in its file, so an edit never lands somewhere unmeant. An empty one makes a new file. */
export function applyEdits(files: Files, edits: { file?: string; find: string; replace: string }[]): Files {
  const edited = new Map(Object.entries(files));
  for (const [index, { file: given = ENTRY, find: sought, replace }] of edits.entries()) {
    const file = given.replace(/^\.?\//, "");
    const find = sought.replace(/\r\n?/g, "\n");
    const refuse = (why: string): WhittleError =>
      new WhittleError("invalid_input", `edits[${index}]: ${why} No edit was applied.`);
    const text = edited.get(file);
    if (text === undefined && find !== "")
      throw refuse(`there is no file ${file}. The files are: ${[...edited.keys()].slice(0, 20).join(", ")}.`);
    const at = (text ?? "").indexOf(find);
    if (at === -1)
      throw refuse(`\`find\` is not in ${file}. Copy it exactly, spaces included; whittle_describe shows the source.`);
    if (text && text.includes(find, at + 1))
      throw refuse(`\`find\` stands more than once in ${file}. Add the text around it.`);
    edited.set(file, text ? text.slice(0, at) + replace + text.slice(at + find.length) : replace);
  }
  return Object.fromEntries(edited);
}
