// Tokens for many sessions, and those of people who have signed in. Each request with one is checked here.
import type { Sign } from "../../capabilities/jwt.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Output } from "../contract/operations.ts";
import type { AccountToken } from "../contract/operations/account.ts";
import type { Actor, Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { newId } from "../storage/ids.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import { DAY_MS, isoTime } from "../storage/time.ts";

export class AccountTokens {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly sign: Sign,
  ) {}

  async create(
    { role, subject: given, sessions, person }: Omit<AccountToken, "id" | "expiresAt">,
    seconds: number,
    by: Actor,
  ): Promise<Output<"accountTokens.create">> {
    const { db, audit } = this;
    const id = newId("tok");
    const subject = given.toWellFormed();
    const expires = Date.now() + seconds * 1000;
    const exp = Math.ceil(expires / 1000);
    const token = await this.sign("account-token", { role, sessions, person, sub: subject, jti: id, exp });
    const listed: AccountToken = { id, role, subject, sessions, person, expiresAt: isoTime(expires) };
    db.transaction(() => {
      db.run("DELETE FROM tokens WHERE expires_at < ?", Date.now() - 30 * DAY_MS);
      db.run("INSERT INTO tokens VALUES (?, ?, ?, 0)", id, JSON.stringify(listed), expires);
      audit.append("token.created", by, { id, role, subject, sessions, expiresAt: listed.expiresAt });
    });
    return { ...listed, token };
  }

  /** Why the token no longer works, or undefined if it does. */
  ended(id: string): "revoked" | "expired" | undefined {
    const expiry = this.db.value<number>("SELECT expires_at FROM tokens WHERE id = ? AND NOT revoked", id);
    if (expiry === undefined) return "revoked";
    return expiry <= Date.now() ? "expired" : undefined;
  }

  list(request: PageRequest): Page<AccountToken> {
    const size = pageSize(request);
    const rows = this.db.all<{ id: string; json: string }>(
      "SELECT id, json FROM tokens WHERE id > ? AND NOT revoked AND expires_at > ? ORDER BY id LIMIT ?",
      request.after ?? "",
      Date.now(),
      size + 1,
    );
    const byId = new Map(rows.map(({ id, json }) => [id, json]));
    return fillPage([...byId.keys()], size, (id) => JSON.parse(byId.get(id)!) as AccountToken);
  }

  revoke(id: string, by: Actor): void {
    const { db, audit } = this;
    const token = db.json<AccountToken>("SELECT json FROM tokens WHERE id = ?", id);
    if (!token) throw new WhittleError("not_found", `The account has no token ${id}. GET /account/tokens lists them.`);
    db.transaction(() => {
      if (db.one("UPDATE tokens SET revoked = 1 WHERE id = ? AND NOT revoked RETURNING 1", id))
        audit.append("token.revoked", by, { id, subject: token.subject });
    });
  }

  /** One that the admin minted is only forgotten by the console. */
  signOut(caller: Caller): void {
    if (caller.tokenId && caller.person) this.revoke(caller.tokenId, caller);
  }
}
