import * as z from "zod";
import { Flag, Next, operation, Paging } from "../operation.ts";
import { JsonObject } from "../shapes.ts";

export const ModelTool = z
  .object({
    name: z.string(),
    description: z.string(),
    inputSchema: JsonObject,
    outputSchema: JsonObject.optional(),
    annotations: z.object({ readOnlyHint: z.boolean() }).optional().describe("Only on what can change nothing."),
  })
  .meta({ id: "ModelTool" });
export type ModelTool = z.infer<typeof ModelTool>;

export const ModelResult = z
  .looseObject({
    status: z.string().describe("completed, running or paused; any other is a failure."),
    id: z.string().optional().describe("For whittle_status."),
    message: z.string().optional(),
    result: z.unknown().optional(),
    content: z.array(JsonObject).optional().describe("In place of `result`, where a tool returned MCP content."),
  })
  .meta({ id: "ModelResult" });
export type ModelResult = z.infer<typeof ModelResult>;

export const modelOperations = {
  "model.tools": operation({
    description: "List what a model is offered: the built-ins, then the session's tools.",
    route: "GET /model/tools",
    roles: ["agent", "caller"],
    input: z.strictObject({
      ...Paging,
      brief: Flag.describe("Only as many as a model should be sent, in one page. It finds the rest by search."),
    }),
    output: z.object({ tools: z.array(ModelTool), next: Next }),
  }),
  "model.call": operation({
    description: "Call a built-in or a tool for a model, with an agent's authority. A failure is a result too.",
    route: "POST /model/tools/{tool}",
    roles: ["agent", "caller"],
    body: "input",
    input: z.strictObject({ tool: z.string().max(1000), input: z.unknown().default({}) }),
    output: ModelResult,
  }),
};
