// Whether a caller may use one of the account's operations, or a token of the account's a session.
import { WhittleError } from "../contract/errors.ts";
import type { OperationName } from "../contract/operations.ts";
import { type Caller, coversSession } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { tokenEnded } from "../kernel/tokens.ts";
import { refusalOfRole } from "../session/access.ts";
import type { RateLimit } from "../session/rate-limit.ts";
import type { AccountTokens } from "./tokens.ts";

export class AccountAccess {
  constructor(
    private readonly audit: AuditLog,
    private readonly tokens: AccountTokens,
    private readonly rate: RateLimit,
  ) {}

  admit(name: OperationName, caller: Caller): void {
    if (caller.tokenId) this.rate.take(caller.tokenId);
    const refusal = this.#refusalOfToken(caller) ?? refusalOfRole(name, caller);
    if (refusal) throw this.#logged(refusal, caller, { operation: name });
  }

  /** The event is not about that session, or its auditors would learn of other customers' people. */
  checkCovers(caller: Caller, session: string): void {
    if (coversSession(caller, session)) return;
    const message = `This token is for ${caller.sessions!.join(", ")}, and not for "${session}". Name a session in the path, as /sessions/{name}/approvals.`;
    throw this.#logged(new WhittleError("forbidden", message), caller, { addressed: session });
  }

  #refusalOfToken({ tokenId, person }: Caller): WhittleError | undefined {
    const ended = tokenId && this.tokens.ended(tokenId);
    if (!ended) return undefined;
    return person ? new WhittleError("unauthorized", "This sign-in has ended. Sign in again.") : tokenEnded(ended);
  }

  #logged(refusal: WhittleError, caller: Caller, data: object): WhittleError {
    this.audit.append("access.denied", caller, { ...data, tokenId: caller.tokenId, reason: refusal.message });
    return refusal;
  }
}
