// The operations that the conductor has as tools. None of them gives a secret or a token, runs a guest, or decides an
// approval. It reads freely, and each of its changes waits for a person.
import type { OperationName } from "./operations.ts";

export const CONDUCTOR_READS = [
  "sessions.list",
  "sessions.get",
  "templates.list",
  "templates.get",
  "account.audit",
  "account.usage",
  "account.ranking",
  "accountTokens.list",
  "library.list",
  "library.versions",
  "policy.get",
  "policy.explain",
  "policy.remembered",
  "secrets.list",
  "tokens.list",
  "tools.list",
  "extensions.list",
  "extensions.version",
  "approvals.list",
  "audit.summary",
  "calls.list",
  "executions.list",
  "fibers.list",
] as const satisfies OperationName[];

export const CONDUCTOR_CHANGES = [
  "sessions.create",
  "sessions.update",
  "templates.set",
  "templates.update",
  "templates.rollback",
  "templates.resume",
  "templates.delete",
  "accountTokens.revoke",
  "policy.set",
  "tokens.revoke",
  "extensions.rollback",
] as const satisfies OperationName[];

export type ConductorChange = (typeof CONDUCTOR_CHANGES)[number];
export type ConductorOperation = (typeof CONDUCTOR_READS)[number] | ConductorChange;

export const conductorToolName = (operation: ConductorOperation): string => operation.replace(".", "_");

export const CONDUCTOR_TOOLS = [...CONDUCTOR_READS, ...CONDUCTOR_CHANGES].map(conductorToolName);
