// Work that runs later or elsewhere: fibers, sub-agents, outside MCP servers and the shell.
import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { SecretName } from "../../../capabilities/schema.ts";
import { ById, Flag, Next, Nothing, operation, Paging, Query } from "../operation.ts";
import { Actor, Approval, Time } from "../shapes.ts";
import { Called } from "./extensions.ts";
import { Message } from "./transcript.ts";

const READERS = ["agent", "approver"] as const;
const Failure = z.object({ code: z.string(), message: z.string() });
const FIBER_STATUSES = ["pending", "scheduled", "running", "paused", "completed", "failed", "cancelled"] as const;

export const Fiber = z
  .object({
    id: z.string(),
    idempotencyKey: z.string(),
    status: z.enum(FIBER_STATUSES).describe("`pending` waits for /execute, and `scheduled` for `nextRunAt`."),
    tool: z.string().optional(),
    code: z.string().optional(),
    input: z.unknown().optional(),
    cron: z.string().optional(),
    timezone: z.string().optional(),
    retries: z.int(),
    nextRunAt: Time.optional(),
    runs: z.int().describe("Runs that have ended, failed ones too."),
    executionId: z.string().optional().describe("The latest run."),
    result: z.unknown().optional(),
    error: Failure.optional(),
    createdBy: Actor,
    createdAt: Time,
    tokenExpiresAt: Time.optional().describe(
      "When its creator's token expires, if it would still have to run by then.",
    ),
    adoptedBy: Actor.optional().describe("Who gave it to the session."),
    canAdopt: z.literal(true).optional(),
    erased: z.literal(true).optional().describe("The template's retention has erased its input, code and outcome."),
    trigger: z.string().optional().describe("The trigger whose delivery it is."),
    eventId: z.string().optional().describe("What the sender calls that delivery."),
  })
  .meta({ id: "Fiber" });
export type Fiber = z.infer<typeof Fiber>;

export const Agent = z
  .object({
    id: z.string(),
    parentId: z.string().optional().describe("The sub-agent that started it, if one did."),
    task: z.string(),
    tools: z.array(z.string()),
    status: z.enum(["running", "paused", "completed", "failed", "cancelled"]),
    text: z.string().describe("What it said last."),
    error: Failure.optional(),
    approvals: z.array(Approval),
    startedAt: Time,
  })
  .meta({ id: "Agent" });
export type Agent = z.infer<typeof Agent>;

const McpServer = z
  .object({
    name: z.string(),
    origin: z.string(),
    transport: z.enum(["http", "sse"]),
    headers: z.array(z.string()).describe("Their names."),
    secrets: z.array(z.string()).optional().describe("The session's secrets that it is sent."),
    tools: z.array(z.string()),
    listedAt: Time,
  })
  .meta({ id: "McpServer" });
export type McpServer = z.infer<typeof McpServer>;

const SkippedTool = z.object({ tool: z.string().optional(), reason: z.string() });
export type SkippedTool = z.infer<typeof SkippedTool>;

const Stored = z.object({ fiber: Fiber, reused: z.boolean() });
const ByName = z.strictObject({ name: z.string().max(100) });

export const ShellInput = z.strictObject({
  command: z.string().max(LIMITS.codeBytes),
  cwd: z.string().max(LIMITS.pathBytes).optional(),
  stdin: z.string().optional(),
  readOnly: z.boolean().optional().describe("Refuse writes, so that a rule about them need not ask."),
});

export const workOperations = {
  "fibers.create": operation({
    description: "Make a durable job, or a record to complete later. A repeated key gives the stored fiber.",
    route: "POST /fibers",
    roles: ["agent"],
    input: z.strictObject({
      idempotencyKey: z.string().min(1).max(500),
      tool: z.string().max(100).optional(),
      code: z.string().optional(),
      input: z.unknown().optional(),
      result: z.unknown().optional().describe("For a record that is complete already."),
      runAt: z.string().max(50).optional().describe("ISO 8601. With no offset it is UTC."),
      cron: z.string().max(200).optional(),
      timezone: z.string().max(60).optional().describe("For `cron`. By default, UTC."),
      retries: z.int().min(0).max(LIMITS.fiberRetries).default(0),
    }),
    output: Stored.extend({ warnings: z.array(Failure).optional() }),
  }),
  "fibers.list": operation({
    description: "List fibers, newest first.",
    route: "GET /fibers",
    roles: READERS,
    input: z.strictObject({
      status: z.enum(FIBER_STATUSES).optional(),
      recurring: Flag.describe("Only those with a `cron`."),
      query: Query.describe("A part of the key, the id or the tool's name."),
      ...Paging,
    }),
    output: z.object({ fibers: z.array(Fiber), next: Next }),
  }),
  "fibers.get": operation({
    description: "Get a fiber.",
    route: "GET /fibers/{id}",
    roles: READERS,
    input: ById,
    output: z.object({ fiber: Fiber }),
  }),
  "fibers.execute": operation({
    description: "Run a fiber now, or complete a record. If that has been done, it is not done again.",
    route: "POST /fibers/{id}/execute",
    roles: ["agent"],
    input: ById.extend({ result: z.unknown().optional(), error: z.string().max(20_000).optional() }),
    output: Stored,
  }),
  "fibers.cancel": operation({
    description: "Cancel a fiber, and its run.",
    route: "POST /fibers/{id}/cancel",
    roles: READERS,
    input: ById,
    output: z.object({ fiber: Fiber }),
  }),
  "fibers.adopt": operation({
    description: "Give a job to the session. It runs with an agent's authority, and outlives its creator's token.",
    route: "POST /fibers/{id}/adopt",
    roles: ["approver"],
    input: ById,
    output: z.object({ fiber: Fiber }),
  }),

  "agents.start": operation({
    description: "Hand a task to a conversation of its own. It answers when that ends or pauses.",
    route: "POST /agents",
    roles: ["agent"],
    input: z.strictObject({
      task: z.string().min(1).max(LIMITS.summaryCharacters),
      tools: z
        .array(z.string().max(LIMITS.toolNameLength))
        .max(LIMITS.capabilityEntries)
        .optional()
        .describe("Names or patterns, of built-ins too. By default, all."),
    }),
    output: z.object({ agent: Agent }),
  }),
  "agents.list": operation({
    description: "List sub-agents, newest first.",
    route: "GET /agents",
    roles: READERS,
    input: z.strictObject({
      open: Flag.describe("Only those that are running or paused."),
      query: Query.describe("A part of the task or the id."),
      ...Paging,
    }),
    output: z.object({ agents: z.array(Agent), next: Next }),
  }),
  "agents.get": operation({
    description: "Get a sub-agent, with a page of its transcript.",
    route: "GET /agents/{id}",
    roles: READERS,
    input: ById.extend(Paging),
    output: z.object({ agent: Agent, messages: z.array(Message), next: Next }),
  }),
  "agents.cancel": operation({
    description: "Cancel a sub-agent, and all that it started.",
    route: "POST /agents/{id}/cancel",
    roles: READERS,
    input: ById,
    output: z.object({ agent: Agent }),
  }),

  "mcpServers.set": operation({
    description: "Attach an MCP server. Its tools join as {name}_{tool}, and need approval unless a rule allows them.",
    route: "PUT /mcp-servers/{name}",
    roles: [],
    input: ByName.extend({
      url: z.url({ protocol: /^https?$/ }).max(2000),
      headers: z
        .record(
          z.string().regex(/^[\w-]{1,100}$/),
          z
            .string()
            .trim()
            .max(LIMITS.secretBytes)
            .regex(/^[ -~]*$/, "a header is one line of ASCII"),
        )
        .default({})
        .describe("A value may hold {{secret:NAME}}, and so may the URL."),
      secret: SecretName.optional().describe("A secret of the session, to send as the bearer token."),
    }),
    output: z.object({
      server: McpServer,
      skipped: z.array(SkippedTool).describe("What it lists that cannot be used."),
    }),
  }),
  "mcpServers.list": operation({
    description: "List the attached MCP servers.",
    route: "GET /mcp-servers",
    roles: READERS,
    input: z.strictObject(Paging),
    output: z.object({ servers: z.array(McpServer), next: Next }),
  }),
  "mcpServers.delete": operation({
    description: "Detach an MCP server.",
    route: "DELETE /mcp-servers/{name}",
    roles: [],
    input: ByName,
    output: Nothing,
    statuses: [204],
  }),

  "shell.run": operation({
    description: "Run a bash command over the workspace. The result is { stdout, stderr, exitCode }.",
    route: "POST /shell",
    roles: ["agent"],
    input: ShellInput,
    output: Called,
    statuses: [200, 202],
  }),
};
