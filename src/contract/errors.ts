import { isPlatformFault } from "../../runtime/sandbox/faults.ts";

/** Every error code, with its HTTP status. A released code keeps its meaning. */
export const ERROR_STATUS = {
  invalid_input: 400,
  invalid_json: 400,
  invalid_name: 400,
  unauthorized: 401,
  forbidden: 403,
  denied: 403,
  approval_required: 403,
  untrusted: 403,
  not_found: 404,
  method_not_allowed: 405,
  version_conflict: 409,
  name_taken: 409,
  already_decided: 409,
  conflict: 409,
  suspended: 409,
  idempotency_conflict: 409,
  outcome_unknown: 409,
  too_large: 413,
  compile_failed: 422,
  examples_failed: 422,
  dependency_failed: 422,
  start_failed: 422,
  tool_failed: 422,
  limit_exceeded: 422,
  replay_diverged: 422,
  browser_failed: 422,
  rate_limited: 429,
  internal: 500,
  fetch_failed: 502,
  model_failed: 502,
  registry_failed: 502,
  mcp_failed: 502,
  not_configured: 503,
  unavailable: 503,
  storage_full: 507,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

/** An error as it crosses RPC and HTTP. */
export interface ErrorBody {
  code: ErrorCode;
  message: string;
  details?: Record<string, unknown>;
}

export class WhittleError extends Error {
  override readonly name = "WhittleError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details?: Record<string, unknown>,
  ) {
    super(message);
  }

  get status(): number {
    return ERROR_STATUS[this.code] ?? 500;
  }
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
  if (isPlatformFault(error)) {
    return {
      code: "unavailable",
      message: "The session is restarting or overloaded. Try again, with an Idempotency-Key for a POST.",
    };
  }
  return { code: "internal", message: "Whittle failed unexpectedly. The server's log has the cause." };
}
