/** Every type of audit event, and when it is written. */
export const EVENT_TYPES = {
  "extension.deployed": "A version went live, by a deploy or a rollback",
  "extension.refused": "A deploy, rollback or delete was refused",
  "extension.deleted": "An extension was deleted",
  "extension.suspended": "Its code hung the server or filled its memory",
  "tool.invoked": "A call ended, well or badly",
  "tool.refused": "A call named no tool, or its input did not fit",
  "call.denied": "A policy rule stopped a call",
  "capability.used": "Code used `net`, `kv`, `state` or `tools`",
  "capability.denied": "Code tried what its grant does not give",
  "access.denied": "A token was used beyond its role, its session or its life",
  "approval.requested": "A call or deploy began to wait for a person",
  "approval.approved": "A person approved",
  "approval.rejected": "A person rejected",
  "approval.expired": "Nobody decided in time",
  "approval.withdrawn": "What it was about changed or ended",
  "file.written": "A file was put through `/files`",
  "file.deleted": "A file or folder was deleted through `/files`",
  "policy.changed": "The policy was set",
  "secret.set": "A secret was set",
  "secret.deleted": "A secret was deleted",
  "token.created": "A token was minted",
  "token.revoked": "A token was revoked",
  "payload.erased": "An event's payload was erased",
} as const;

export type EventType = keyof typeof EVENT_TYPES;
