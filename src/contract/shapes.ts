// The things that answers are made of.
import * as z from "zod";
import { Condition } from "../../capabilities/policy.ts";
import { Capabilities } from "../../capabilities/schema.ts";

export const Time = z.iso.datetime();
export const JsonObject = z.record(z.string(), z.unknown());
export const Actor = z
  .object({
    role: z.string(),
    subject: z.string(),
    person: z.string().optional().describe("For someone who signed in. It stays the same when their name changes."),
  })
  .meta({ id: "Actor" });
export const Log = z.object({ level: z.string(), message: z.string() }).meta({ id: "Log" });

/** An error or a warning, inside a good answer. */
export const CodedMessage = z.object({ code: z.string(), message: z.string() });

export const Diagnostic = z
  .object({
    file: z.string(),
    line: z.int(),
    column: z.int(),
    code: z.string(),
    message: z.string(),
    frame: z.string(),
    hint: z.string().optional(),
  })
  .meta({ id: "Diagnostic" });

export const Tool = z
  .object({
    name: z.string(),
    description: z.string(),
    inputSchema: JsonObject,
    outputSchema: JsonObject.optional(),
    needsApproval: z.boolean().describe("Whether a call would wait for a person now, by its tag or by the policy."),
  })
  .meta({ id: "Tool" });

export const Extension = z
  .object({
    name: z.string(),
    version: z.int(),
    digest: z.string(),
    capabilities: Capabilities,
    grant: z.string().describe("A JWT that verifies against /.well-known/jwks.json."),
    tools: z.array(Tool),
    dependencies: z
      .record(z.string(), z.string())
      .optional()
      .describe("The version that each direct dependency resolved to."),
    installedFrom: z.string().optional().describe("The library's entry, as name@version."),
    template: z.string().optional().describe("The template that it belongs to. The session cannot change it."),
    deployedAt: Time,
    deployedBy: Actor,
    rollbackOf: z.int().optional(),
    suspended: z.string().optional().describe("Why its tools are refused until it is deployed again."),
  })
  .meta({ id: "Extension" });

export const APPROVAL_STATUSES = ["pending", "approved", "rejected", "expired", "withdrawn"] as const;

export const Remember = z.union([z.boolean(), z.strictObject({ when: Condition })], {
  error: 'expected true, or { "when": a condition in CEL }',
});

export const Remembered = z
  .object({
    id: z.string(),
    call: z.string(),
    request: z.string().optional().describe("For a fetch, its method and its URL without the query."),
    when: z.string().optional(),
    extension: z.string().optional(),
    digest: z.string().optional(),
    approvedBy: z.array(Actor),
    rememberedAt: Time.optional(),
  })
  .meta({ id: "Remembered" });

const Diff = z.object({ added: z.array(z.string()), removed: z.array(z.string()) });

const Origin = z.object({
  tool: z.string().optional().describe("Absent for a script's own call."),
  extension: z.string().optional(),
  version: z.int().optional(),
  file: z.string().optional(),
  line: z.int().optional(),
  code: z.string().optional().describe("The text of that line."),
});

export const Approval = z
  .object({
    id: z.string(),
    session: z.string(),
    kind: z.enum(["call", "deploy"]),
    status: z.enum(APPROVAL_STATUSES),
    reason: z.string(),
    url: z.string(),
    requestedAt: Time,
    requestedBy: Actor,
    expiresAt: Time,
    decidedAt: Time.optional(),
    decidedBy: Actor.optional(),
    note: z.string().optional().describe("The approver's note, the reason for a rejection, or why it was withdrawn."),
    executionId: z.string().optional(),
    seq: z.int().optional().describe("Which call of the execution waits."),
    call: z.string().optional(),
    args: z.unknown().optional(),
    editedArgs: z.unknown().optional(),
    revision: z.int().optional().describe("How often its arguments have been edited."),
    secrets: z.array(z.string()).optional().describe("The secrets that a request carries."),
    origin: Origin.optional().describe("The code that made the call."),
    approvers: z.int().optional().describe("How many people must approve, where a rule says."),
    approvedBy: z.array(Actor).optional().describe("Who has approved it as it now stands."),
    remember: Remember.optional().describe("What all of them have asked to remember."),
    action: z.enum(["deploy", "rollback", "delete"]).optional(),
    rollbackOf: z.int().optional(),
    installedFrom: z.string().optional(),
    dependencyDiff: z
      .object({ added: z.array(z.string()), changed: z.array(z.string()), removed: z.array(z.string()) })
      .optional(),
    extension: z.string().optional(),
    digest: z.string().optional(),
    capabilities: Capabilities.optional(),
    sourceDiff: z.string().optional().describe("A unified diff against the live version."),
    diff: z.string().optional().describe("For a proposal of the conductor's, what would change, as a unified diff."),
    isAlwaysAsked: z
      .literal(true)
      .optional()
      .describe("It cannot be remembered: a template's rule asks, or it is a proposal."),
    warnings: z.array(Diagnostic).optional().describe("For a deploy, what is likely to fail once it is live."),
    capabilityDiff: Diff.optional().describe("What it may do that the live version may not, and the reverse."),
    toolDiff: Diff.optional().describe("The names of the tools that come and go."),
  })
  .meta({ id: "Approval" });

const Failure = z.object({
  code: z.string(),
  message: z.string(),
  stack: z.string().optional(),
  cause: z.string().optional().describe("For a tool that failed, the code of the error that it threw."),
});

export const Preview = z
  .object({
    id: z.string(),
    status: z.enum(["completed", "failed", "cut_short"]),
    result: z.unknown().optional(),
    error: Failure.optional(),
    logs: z.array(Log),
    effects: z.array(
      z.object({
        call: z.string(),
        args: z.unknown(),
        needsApproval: z.boolean(),
        assumed: z.boolean().describe("It came after a stand-in result, so it may really come out otherwise."),
        approvers: z.int().optional(),
        secrets: z.array(z.string()).optional(),
      }),
    ),
    files: z.array(
      z.object({
        path: z.string(),
        change: z.enum(["created", "changed", "deleted"]),
        diff: z.string().optional().describe("Absent for a file that is not text, is large, or may not be read."),
      }),
    ),
  })
  .meta({ id: "Preview" });

export const Call = z
  .object({
    seq: z.int(),
    parent: z.int().optional().describe("The `seq` of the durable call that made it."),
    call: z.string(),
    args: z.unknown().describe('Bytes are shown as { "$bytes": base64 }.'),
    status: z.enum(["pending", "running", "done", "failed", "rejected", "unknown", "reverted"]),
    result: z.unknown().optional(),
    error: Failure.optional(),
    logs: z.array(Log).optional(),
    line: z.int().optional().describe("For a call that needed approval, its line in the code."),
    truncated: z
      .literal(true)
      .optional()
      .describe("A large value is cut short here. GET /executions/{id}/calls/{seq} has it whole."),
  })
  .meta({ id: "Call" });

const SentRequest = z.object({
  method: z.string(),
  url: z.string().describe("Without secrets, or the values of parameters that are named like credentials."),
  status: z.int().nullable().describe("Null if no answer came."),
  durationMs: z.int().describe("Until the answer began."),
  error: z.string().optional().describe("Why no answer came."),
});

export const PastCall = z
  .object({
    id: z.string(),
    seq: z.int().describe("That of its event `tool.invoked` in the audit log."),
    tool: z.string(),
    extension: z.string().optional(),
    version: z.int().optional(),
    executionId: z.string().optional(),
    status: z.enum(["completed", "failed"]),
    calledBy: Actor,
    endedAt: Time,
    durationMs: z.int().optional().describe("For a durable call, since its last pause."),
    input: z.unknown(),
    result: z.unknown().optional(),
    error: Failure.optional(),
    logs: z.array(Log),
    requests: z.array(SentRequest),
    omittedRequests: z.int().optional().describe("How many earlier ones `requests` leaves out."),
    truncated: z
      .literal(true)
      .optional()
      .describe("Its input and result are too large for a list. GET /calls/{id} has them."),
    withheld: z
      .literal(true)
      .optional()
      .describe("For an agent: it is someone else's, and the policy may keep from it what the call was given and did."),
  })
  .meta({ id: "PastCall" });

export const EXECUTION_STATUSES = [
  "running",
  "paused",
  "completed",
  "failed",
  "rejected",
  "expired",
  "cancelled",
  "rolled_back",
] as const;

export const Execution = z
  .object({
    id: z.string(),
    status: z.enum(EXECUTION_STATUSES),
    code: z.string().optional().describe("Absent for a direct call."),
    result: z.unknown().optional(),
    error: Failure.optional(),
    logs: z.array(Log),
    calls: z.array(Call),
    omittedCalls: z.int().optional().describe("How many earlier effects of its durable calls `calls` leaves out."),
    approvals: z.array(Approval).describe("The pending ones."),
    wakeAt: Time.optional().describe("When a sleep of its ends."),
    startedBy: Actor,
    fiberId: z.string().optional().describe("The fiber whose run it is."),
    setOffBy: Actor.optional().describe("For a fiber's run, who asked for it, if that is not the fiber's creator."),
    startedAt: Time,
    endedAt: Time.optional(),
    rollback: z
      .object({
        restored: z.array(z.string()),
        refused: z.array(z.string()).describe("Files that have changed since, and were left as they are."),
        irreversible: z
          .array(z.object({ seq: z.int(), call: z.string() }))
          .describe("Calls whose effects outside the workspace stand."),
        reverted: z
          .array(z.object({ seq: z.int(), call: z.string() }))
          .optional()
          .describe("Calls that an embedded connector has undone."),
        unreverted: z
          .array(z.object({ seq: z.int(), call: z.string(), reason: z.string() }))
          .optional()
          .describe("Calls of an embedded connector that still stand. Rolling back again tries them again."),
      })
      .optional(),
  })
  .meta({ id: "Execution" });

export const AuditEvent = z
  .object({
    seq: z.int(),
    at: Time,
    type: z.string(),
    actor: Actor,
    data: JsonObject,
    prev: z.string().nullable(),
    hash: z.string(),
    payload: z.unknown().optional(),
  })
  .meta({ id: "AuditEvent" });

export const USE_COUNTS = ["calls", "cpuMs", "requests", "modelTokens", "denials", "failures"] as const;

export const Use = z
  .object({
    calls: z.int().describe("Of tools, those that tools and scripts make too."),
    cpuMs: z.int(),
    requests: z.int().describe("Those of extensions and APIs' tools, with each redirect."),
    modelTokens: z.int().describe("In and out."),
    denials: z.int().describe("Events that say no."),
    failures: z.int().describe("Calls of tools that failed."),
    storageBytes: z.int().describe("The workspace and every kv, as last measured."),
  })
  .meta({ id: "Use" });
export type Use = z.infer<typeof Use>;

export const FileEntry = z
  .object({ path: z.string(), type: z.enum(["file", "directory"]), size: z.int(), modifiedAt: Time })
  .meta({ id: "FileEntry" });

export type Log = z.infer<typeof Log>;
export type Diagnostic = z.infer<typeof Diagnostic>;
export type Tool = z.infer<typeof Tool>;
export type Extension = z.infer<typeof Extension>;
export type Approval = z.infer<typeof Approval>;
export type AuditEvent = z.infer<typeof AuditEvent>;
export type FileEntry = z.infer<typeof FileEntry>;
export type Call = z.infer<typeof Call>;
export type PastCall = z.infer<typeof PastCall>;
export type SentRequest = z.infer<typeof SentRequest>;
export type Execution = z.infer<typeof Execution>;
export type Preview = z.infer<typeof Preview>;
export type Remember = z.infer<typeof Remember>;
export type Remembered = z.infer<typeof Remembered>;
