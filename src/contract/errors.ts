import { ERROR_STATUS, type ErrorCode, WhittleError } from "../../capabilities/errors.ts";
import { isPlatformFault } from "../../runtime/sandbox/faults.ts";

export { ERROR_STATUS, type ErrorCode, WhittleError };

/** An error as it crosses RPC and HTTP. */
export interface ErrorBody {
  code: ErrorCode;
  message: string;
  details?: Record<string, unknown>;
}

/** What a caller may be told of an error. One that nobody meant to throw is logged, and its text stays here. */
export function toErrorBody(error: unknown): ErrorBody {
  const { code, message, details } = Object(error) as Record<string, unknown>;
  if (typeof code === "string" && Object.hasOwn(ERROR_STATUS, code)) {
    return {
      code: code as ErrorCode,
      message: String(message),
      ...(details ? { details: details as ErrorBody["details"] } : {}),
    };
  }
  console.error(error instanceof Error ? error.stack : error);
  if (/SQLITE_FULL|disk is full|No space left/i.test(String(message))) {
    return {
      code: "storage_full",
      message: "The session's storage is full, and nothing was changed. Free some space.",
    };
  }
  if (/SQLITE_(CORRUPT|NOTADB)/.test(String(message)))
    return { code: "storage_damaged", message: "A database is damaged." };
  if (isPlatformFault(error)) {
    return {
      code: "unavailable",
      message: "The session is restarting or overloaded. Try again, with an Idempotency-Key for a POST.",
    };
  }
  return { code: "internal", message: "Whittle failed unexpectedly. The server's log has the cause." };
}

/** Any error as one that may be shown. */
export function toWhittleError(error: unknown): WhittleError {
  if (error instanceof WhittleError && Object.hasOwn(ERROR_STATUS, error.code)) return error;
  const { code, message, details } = toErrorBody(error);
  return new WhittleError(code, message, details);
}

export function sessionDamaged(session: string, problem: string): WhittleError {
  return new WhittleError(
    "storage_damaged",
    `The database of the session "${session}" ${problem}. Restore it from a backup, or start afresh with DELETE /sessions/${session}.`,
    { session },
  );
}

export function sessionMoved(session: string, url: string): WhittleError {
  return new WhittleError("moved", `The session ${session} has moved to ${url}. Use it there.`, { url });
}
