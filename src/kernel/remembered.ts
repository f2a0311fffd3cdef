// What approvers have said to stop asking about.
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Actor } from "../contract/roles.ts";
import type { Remembered } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import { newId } from "../storage/ids.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import { isoTime } from "../storage/time.ts";
import type { AuditLog } from "./audit/log.ts";
import type { PolicySubject } from "./effect.ts";

interface Row {
  seq: number;
  id: string;
  call: string;
  digest: string;
  extension: string | null;
  request: string | null;
  condition: string | null;
  approved_by: string;
  at: number | null;
}

function view({ id, call, digest, extension, request, condition, approved_by, at }: Row): Remembered {
  return {
    id,
    call,
    digest: digest || undefined,
    extension: extension ?? undefined,
    request: request ?? undefined,
    when: condition ?? undefined,
    approvedBy: JSON.parse(approved_by) as Actor[],
    rememberedAt: at === null ? undefined : isoTime(at),
  };
}

export class RememberedApprovals {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
  ) {}

  get hasConditions(): boolean {
    return !!this.db.one("SELECT 1 FROM remembered WHERE condition IS NOT NULL LIMIT 1");
  }

  /** Those for this call and code; for a request, for its method and path too. */
  about({ call, digest = "", request }: PolicySubject): Remembered[] {
    return this.db
      .all<Row>("SELECT * FROM remembered WHERE call = ? AND digest = ? AND request IS ?", call, digest, request?.label)
      .map(view);
  }

  /** Call within the transaction of the approval. */
  add(
    { call, digest = "", extension, request }: PolicySubject,
    when: string | undefined,
    approvedBy: Remembered["approvedBy"],
  ): void {
    const { db } = this;
    const key = [call, digest, request?.label, when];
    db.run("DELETE FROM remembered WHERE call = ? AND digest = ? AND request IS ? AND condition IS ?", ...key);
    if (db.value<number>("SELECT count(*) FROM remembered")! >= LIMITS.remembered)
      throw new WhittleError(
        "limit_exceeded",
        `A session remembers at most ${LIMITS.remembered} approvals. Forget some with DELETE /policy/remembered/{id}, or approve without \`remember\`.`,
      );
    db.run(
      "INSERT INTO remembered (call, digest, request, condition, id, extension, approved_by, at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      ...key,
      newId("rem"),
      extension,
      JSON.stringify(approvedBy),
      Date.now(),
    );
  }

  list(request: PageRequest): Page<Remembered> {
    const size = pageSize(request);
    const after = numericCursor(request) ?? 0;
    const rows = this.db.all<Row>("SELECT * FROM remembered WHERE seq > ? ORDER BY seq LIMIT ?", after, size + 1);
    const bySeq = new Map(rows.map((row) => [row.seq, row]));
    return fillPage([...bySeq.keys()], size, (seq) => view(bySeq.get(seq)!));
  }

  forget(id: string, by: Actor): void {
    this.db.transaction(() => {
      const row = this.db.one<Row>("DELETE FROM remembered WHERE id = ? RETURNING *", id);
      if (!row)
        throw new WhittleError("not_found", `Nothing is remembered as ${id}. GET /policy/remembered lists what is.`);
      const { call, extension, request, when } = view(row);
      this.audit.append("policy.forgot", by, { rememberedId: id, call, extension, request, when });
    });
  }

  forgetAll(): void {
    this.db.run("DELETE FROM remembered");
  }

  forgetCalls(calls: ReadonlySet<string>): void {
    this.db.run("DELETE FROM remembered WHERE call IN (SELECT value FROM json_each(?))", JSON.stringify([...calls]));
  }

  forgetExtension(extension: string): void {
    this.db.run("DELETE FROM remembered WHERE extension = ?", extension);
  }
}
