/** Every error code, with its HTTP status. A released code keeps its meaning. */
export const ERROR_STATUS = {
  invalid_input: 400,
  invalid_json: 400,
  invalid_name: 400,
  unauthorized: 401,
  forbidden: 403,
  denied: 403,
  approval_required: 403,
  rejected: 403,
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
  not_connected: 409,
  moved: 410,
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
  quota_exceeded: 429,
  internal: 500,
  fetch_failed: 502,
  model_failed: 502,
  registry_failed: 502,
  mcp_failed: 502,
  oauth_failed: 502,
  not_configured: 503,
  unavailable: 503,
  storage_damaged: 503,
  storage_full: 507,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

/** A refusal or a failure that has a code: in the host, in a sandbox and in the client alike. */
export class WhittleError extends Error {
  override readonly name = "WhittleError";
  declare readonly details?: Record<string, unknown>;

  constructor(
    readonly code: ErrorCode,
    message: string,
    details?: Record<string, unknown>,
  ) {
    super(message);
    if (details) this.details = details;
  }

  get status(): number {
    return ERROR_STATUS[this.code] ?? 500;
  }
}
