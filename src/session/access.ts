// Whether a caller may use an operation.
import { WhittleError } from "../contract/errors.ts";
import type { Operation } from "../contract/operation.ts";
import { type OperationName, operations } from "../contract/operations.ts";
import type { Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { tokenEnded, type Tokens } from "../kernel/tokens.ts";
import type { RateLimit } from "./rate-limit.ts";

export class Access {
  constructor(
    private readonly session: string,
    private readonly audit: AuditLog,
    private readonly tokens: Tokens,
    private readonly rate: RateLimit,
  ) {}

  /** For a request from outside. `addressed` is the session that it named, if that is not its token's. */
  admit(name: OperationName, caller: Caller, addressed?: string): void {
    if (caller.tokenId) this.rate.take(caller.tokenId);
    this.authorize(name, caller, addressed);
  }

  authorize(name: OperationName, caller: Caller, addressed?: string): void {
    const refusal = this.#refusal(name, caller, addressed);
    if (!refusal) return;
    // A deleted session's token must not bring it back into being.
    if (!this.audit.isEmpty)
      this.audit.append("access.denied", caller, { operation: name, tokenId: caller.tokenId, reason: refusal.message });
    throw refusal;
  }

  #refusal(name: OperationName, { role, tokenId }: Caller, addressed?: string): WhittleError | undefined {
    const { roles, route = name }: Omit<Operation, "route"> & { route?: string } = operations[name];
    const ended = tokenId && this.tokens.ended(tokenId);
    if (ended) return tokenEnded(ended);
    if (addressed !== undefined)
      return new WhittleError(
        "forbidden",
        `This token is for the session "${this.session}" alone, not for "${addressed}".`,
      );
    if (role === "admin" || roles.includes(role)) return undefined;
    return new WhittleError(
      "forbidden",
      `An ${role} token may not use ${route}. That is for: ${["admin", ...roles].join(", ")}.`,
    );
  }
}
