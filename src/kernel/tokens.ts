import type { Sign } from "../../capabilities/jwt.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Input, Output } from "../contract/operations.ts";
import type { Actor, Caller } from "../contract/roles.ts";
import type { AuditLog } from "./audit/log.ts";
import type { Database } from "../storage/database.ts";
import { isoTime, newId } from "../storage/ids.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../storage/page.ts";

type Token = Output<"tokens.list">["tokens"][number];

/** A token works only while its row says so: a good signature is not enough. */
export class Tokens {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly session: string,
    private readonly sign: Sign,
    /** Runs in the revocation's transaction. */
    private readonly onRevoked: (id: string, by: Actor) => void,
  ) {}

  async create(
    { role, subject: given, ttlSeconds }: Input<"tokens.create">,
    by: Actor,
  ): Promise<Output<"tokens.create">> {
    const id = newId("tok");
    const subject = given?.toWellFormed() ?? id;
    const expires = Date.now() + ttlSeconds * 1000;
    const token = await this.sign("token", {
      session: this.session,
      role,
      sub: subject,
      jti: id,
      exp: Math.ceil(expires / 1000),
    });
    const expiresAt = isoTime(expires);
    this.db.transaction(() => {
      this.db.run("INSERT INTO tokens VALUES (?, ?, ?, ?, 0)", id, role, subject, expires);
      this.audit.append("token.created", by, { id, role, subject, expiresAt });
    });
    return { id, token, role, subject, expiresAt };
  }

  /** Why the token no longer works, or undefined if it does. */
  ended(id: string): "revoked" | "expired" | undefined {
    const row = this.db.one<{ expires_at: number; revoked: number }>(
      "SELECT expires_at, revoked FROM tokens WHERE id = ?",
      id,
    );
    return !row || row.revoked ? "revoked" : row.expires_at <= Date.now() ? "expired" : undefined;
  }

  hasEnded({ tokenId }: Caller): boolean {
    return tokenId !== undefined && this.ended(tokenId) !== undefined;
  }

  list(request: PageRequest): Page<Token> {
    const size = pageSize(request);
    const rows = this.db.all<Omit<Token, "expiresAt"> & { expires: number }>(
      "SELECT id, role, subject, expires_at AS expires FROM tokens WHERE id > ? AND NOT revoked AND expires_at > ? ORDER BY id LIMIT ?",
      request.after ?? "",
      Date.now(),
      size + 1,
    );
    const tokens = new Map(rows.map(({ expires, ...token }) => [token.id, { ...token, expiresAt: isoTime(expires) }]));
    return fillPage([...tokens.keys()], size, (id) => tokens.get(id)!);
  }

  revoke(id: string, by: Actor): void {
    const row = this.db.one<{ subject: string; revoked: number }>(
      "SELECT subject, revoked FROM tokens WHERE id = ?",
      id,
    );
    if (!row) throw new WhittleError("not_found", `This session has no token ${id}. GET /tokens lists them.`);
    if (row.revoked) return;
    this.db.transaction(() => {
      this.db.run("UPDATE tokens SET revoked = 1 WHERE id = ?", id);
      this.audit.append("token.revoked", by, { id, subject: row.subject });
      this.onRevoked(id, by);
    });
  }
}
