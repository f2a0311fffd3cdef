// Whether a caller may use an operation.
import { WhittleError } from "../contract/errors.ts";
import { CONDUCTOR, DEFAULT_SESSION } from "../contract/names.ts";
import type { Operation } from "../contract/operation.ts";
import { type OperationName, operations } from "../contract/operations.ts";
import { type Caller, mayUse } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { TemplateCopy } from "../kernel/template.ts";
import { tokenEnded, type Tokens } from "../kernel/tokens.ts";
import type { RateLimit } from "./rate-limit.ts";

type Declared = Omit<Operation, "route"> & { route?: string; scope?: string };

/** These tell of something else than the session, or bring it into being for the account. */
const NEEDS_NO_SESSION = /^(template\.sync|library\.(list|get|versions)|publishers\.list)$/;
/** Beside reading. So the conductor can be given no code, no policy and no token. */
const OF_CONDUCTOR =
  /^((chat|approvals|audit|events|session|template)\.\w+|fork|messages\.(branch|compact|search)|tools\.call|executions\.(cancel|preview))$/;

const forbidden = (message: string): WhittleError => new WhittleError("forbidden", message);

export function refusalOfRole(name: OperationName, { role }: Caller): WhittleError | undefined {
  const { roles, route = name }: Declared = operations[name];
  if (role === "admin" || roles.includes(role)) return undefined;
  const token = `${role === "caller" ? "A" : "An"} ${role} token`;
  return forbidden(`${token} may not use ${route}. That is for: ${["admin", ...roles].join(", ")}.`);
}

export interface AccessDependencies {
  session: string;
  audit: AuditLog;
  tokens: Tokens;
  template: TemplateCopy;
  rate: RateLimit;
  /** Only POST /sessions makes a session. */
  isExplicit: boolean;
}

export class Access {
  constructor(private readonly deps: AccessDependencies) {}

  /** For a request from outside. `addressed` is the session that it named, if that is not its token's. */
  admit(name: OperationName, caller: Caller, addressed?: string): void {
    const { tokens, rate } = this.deps;
    if (caller.tokenId) rate.take(caller.tokenId);
    this.#checkExists(name, caller);
    tokens.borrow(caller);
    this.authorize(name, caller, addressed);
  }

  authorize(name: OperationName, caller: Caller, addressed?: string): void {
    const refusal = this.#refusal(name, caller, addressed);
    if (refusal) throw this.#logged(refusal, name, caller);
  }

  /** For a caller token. */
  authorizeTool(tool: string, caller: Caller): void {
    if (mayUse(caller, tool)) return;
    const refusal = forbidden(`This token may call only ${caller.tools!.join(", ")}. GET /tools lists them.`);
    throw this.#logged(refusal, "tools.call", caller, tool.slice(0, 100).toWellFormed());
  }

  /** Otherwise a session comes into being with its first event. One of its own tokens is refused for being revoked. */
  #checkExists(name: OperationName, { role, tokenId, sessions }: Caller): void {
    const { session, audit, isExplicit } = this.deps;
    if (!audit.isEmpty || session === CONDUCTOR || name === "me" || (tokenId && !sessions)) return;
    // For anyone else, a name with no session and so no template would be a way into the library.
    if (role === "admin" && NEEDS_NO_SESSION.test(name)) return;
    if (!isExplicit && (role === "admin" || !sessions || session === DEFAULT_SESSION)) return;
    throw new WhittleError(
      "not_found",
      `There is no session ${session}. Check its name, or have the admin make it with POST /sessions.`,
    );
  }

  #refusal(name: OperationName, caller: Caller, addressed?: string): WhittleError | undefined {
    const { session, tokens, template } = this.deps;
    const { role, tokenId } = caller;
    const { route = name, scope }: Declared = operations[name];
    const ended = tokenId && tokens.ended(tokenId);
    if (ended) return tokenEnded(ended);
    if (addressed !== undefined)
      return forbidden(`This token is for the session "${session}" alone, not for "${addressed}".`);
    if (scope === "instance" && role !== "admin")
      return forbidden(`This token is for the session "${session}" alone, and ${route} is about all of them.`);
    if (session === CONDUCTOR && !route.startsWith("GET ") && !OF_CONDUCTOR.test(name))
      return forbidden(`${CONDUCTOR} is the conductor's own session, and does not take ${route}.`);
    const needsLibrary = name.startsWith("library.") && name !== "library.list" && role !== "admin";
    if (needsLibrary && !template.hasLibrary) return forbidden("This session's template keeps it from the library.");
    return refusalOfRole(name, caller);
  }

  #logged(refusal: WhittleError, operation: OperationName, caller: Caller, tool?: string): WhittleError {
    const { audit } = this.deps;
    const data = { operation, tool, tokenId: caller.tokenId, reason: refusal.message };
    // A deleted session's token must not bring it back into being.
    if (!audit.isEmpty) audit.append("access.denied", caller, data);
    return refusal;
  }
}
