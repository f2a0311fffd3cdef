// Sub-agents.
import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { ById, Flag, Next, operation, Paging, Query } from "../operation.ts";
import { Approval, CodedMessage, Time } from "../shapes.ts";
import { Message } from "./transcript.ts";

const READERS = ["agent", "approver"] as const;

export const Agent = z
  .object({
    id: z.string(),
    parentId: z.string().optional().describe("The sub-agent that started it, if one did."),
    task: z.string(),
    tools: z.array(z.string()),
    status: z.enum(["running", "paused", "completed", "failed", "cancelled"]),
    text: z.string().describe("What it said last."),
    error: CodedMessage.optional(),
    approvals: z.array(Approval),
    startedAt: Time,
  })
  .meta({ id: "Agent" });
export type Agent = z.infer<typeof Agent>;

export const agentOperations = {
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
};
