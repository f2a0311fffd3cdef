import { LRUCache } from "lru-cache";
import type { Sign } from "../../capabilities/jwt.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Input, Output } from "../contract/operations.ts";
import type { Actor, Caller } from "../contract/roles.ts";
import type { AuditLog } from "./audit/log.ts";
import type { Database } from "../storage/database.ts";
import { newId } from "../storage/ids.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import { isoTime } from "../storage/time.ts";
import type { Events } from "./events.ts";
import type { Retained } from "./retention.ts";

type Token = Output<"tokens.list">["tokens"][number];

export const tokenEnded = (how: "revoked" | "expired"): WhittleError =>
  new WhittleError("unauthorized", `This token is ${how}. Ask the admin for a new one.`);

/** A token works only while its row says so: a good signature is not enough. */
export class Tokens implements Retained {
  readonly table = "tokens";
  /** Approved work outlives a token that has expired, and must be able to tell that from one that was revoked. */
  readonly droppable =
    "id NOT IN (SELECT token_id FROM executions WHERE status IN ('running', 'paused') AND token_id IS NOT NULL)";
  /** When each token that is in use, and not revoked, expires. Every effect asks. */
  readonly #expiries = new LRUCache<string, number>({ max: 1000 });

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly events: Events,
    private readonly session: string,
    private readonly sign: Sign,
  ) {}

  async create(
    { role, subject: given, ttlSeconds, tools }: Input<"tokens.create">,
    by: Actor,
  ): Promise<Output<"tokens.create">> {
    if ((role === "caller") !== (tools !== undefined))
      throw new WhittleError(
        "invalid_input",
        tools
          ? "tools: only a caller token has them. Leave them out, or use the role caller."
          : 'A caller token needs `tools`, such as ["orders_*"].',
      );
    const id = newId("tok");
    const subject = given?.toWellFormed() ?? id;
    const expires = Date.now() + ttlSeconds * 1000;
    const token = await this.sign("token", {
      session: this.session,
      role,
      sub: subject,
      jti: id,
      tools,
      exp: Math.ceil(expires / 1000),
    });
    const expiresAt = isoTime(expires);
    this.db.transaction(() => {
      const sql = "INSERT INTO tokens VALUES (?, ?, ?, ?, 0, NULL, ?, 0)";
      this.db.run(sql, id, role, subject, expires, JSON.stringify(tools));
      this.audit.append("token.created", by, { id, role, subject, expiresAt, tools });
    });
    return { id, token, role, subject, expiresAt, tools };
  }

  /**
   * Gives a row to a token of the account's or of an issuer's, which the main Worker has checked. A token with the same
   * id and a later expiry prolongs that row.
   */
  borrow({ tokenId, role, subject, expiresAt }: Caller): void {
    if (!tokenId || !expiresAt || (this.expiryOf(tokenId) ?? 0) >= expiresAt) return;
    this.db.run(
      "INSERT INTO tokens VALUES (?1, ?2, ?3, ?4, 0, NULL, NULL, 1) ON CONFLICT DO UPDATE SET expires_at = ?4, ended_at = NULL WHERE NOT revoked",
      tokenId,
      role,
      subject,
      expiresAt,
    );
    this.#expiries.delete(tokenId);
  }

  /** When the token expires, or undefined if it is revoked. */
  expiryOf(id: string): number | undefined {
    let expiry = this.#expiries.get(id);
    if (expiry === undefined) {
      expiry = this.db.value<number>("SELECT expires_at FROM tokens WHERE id = ? AND NOT revoked", id);
      this.#expiries.set(id, expiry);
    }
    return expiry;
  }

  /** Why the token no longer works, or undefined if it does. */
  ended(id: string): "revoked" | "expired" | undefined {
    const expiry = this.expiryOf(id);
    if (expiry === undefined) return "revoked";
    return expiry <= Date.now() ? "expired" : undefined;
  }

  check(id: string, { mayBeExpired = false } = {}): void {
    const how = this.ended(id);
    if (how === "revoked" || (how && !mayBeExpired)) throw tokenEnded(how);
  }

  hasEnded({ tokenId }: Caller): boolean {
    return tokenId !== undefined && this.ended(tokenId) !== undefined;
  }

  list(request: PageRequest): Page<Token> {
    const size = pageSize(request);
    const rows = this.db.all<Omit<Token, "expiresAt" | "tools"> & { expires: number; tools: string | null }>(
      "SELECT id, role, subject, expires_at AS expires, tools FROM tokens WHERE id > ? AND NOT revoked AND NOT lent AND expires_at > ? ORDER BY id LIMIT ?",
      request.after ?? "",
      Date.now(),
      size + 1,
    );
    const tokens = new Map(
      rows.map(({ expires, tools, ...token }) => [
        token.id,
        { ...token, expiresAt: isoTime(expires), tools: tools ? (JSON.parse(tools) as string[]) : undefined },
      ]),
    );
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
      this.db.run("UPDATE tokens SET revoked = 1, ended_at = ? WHERE id = ?", Date.now(), id);
      this.#expiries.delete(id);
      this.audit.append("token.revoked", by, { id, subject: row.subject });
      this.events.emit("tokenRevoked", { tokenId: id, by });
    });
  }

  expire(now: number): void {
    this.db.run("UPDATE tokens SET ended_at = expires_at WHERE ended_at IS NULL AND expires_at <= ?", now);
  }

  drop(id: string): void {
    this.db.run("DELETE FROM tokens WHERE id = ?", id);
    this.#expiries.delete(id);
  }
}
