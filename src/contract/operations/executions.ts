import * as z from "zod";
import { ById, Next, Nothing, operation, Paging, wholeNumber } from "../operation.ts";
import { Call, Execution, EXECUTION_STATUSES, Preview, Time } from "../shapes.ts";

const READERS = ["agent", "approver", "auditor"] as const;
const One = z.object({ execution: Execution });
const Previewed = z.object({ preview: Preview });
const SnippetName = z
  .string()
  .regex(/^[A-Za-z][\w-]{0,63}$/, "a snippet's name is up to 64 letters, digits, _ and -, starting with a letter");
const Snippet = z.object({ name: z.string(), description: z.string(), code: z.string(), savedAt: Time });
export type Snippet = z.infer<typeof Snippet>;

export const executionOperations = {
  "executions.start": operation({
    description: "Check and run code over state, tools and cdp. It answers when the run ends or pauses.",
    route: "POST /executions",
    roles: ["agent"],
    input: z.strictObject({
      code: z.string(),
      dryRun: z.boolean().optional().describe("Change nothing, and answer with what the code would do."),
    }),
    output: z.union([One, Previewed]),
  }),
  "executions.preview": operation({
    description: "Show what a paused execution would do from here, its pending calls included. It changes nothing.",
    route: "POST /executions/{id}/preview",
    roles: ["agent", "approver"],
    input: ById,
    output: Previewed,
  }),
  "executions.list": operation({
    description: "List executions, newest first.",
    route: "GET /executions",
    roles: [...READERS, "caller"],
    input: z.strictObject({
      status: z.enum(EXECUTION_STATUSES).optional(),
      fiber: z.string().max(100).optional().describe("Only the runs of the fiber with this id."),
      ...Paging,
    }),
    output: z.object({ executions: z.array(Execution), next: Next }),
  }),
  "executions.get": operation({
    description: "Get an execution.",
    route: "GET /executions/{id}",
    roles: [...READERS, "caller"],
    input: ById,
    output: One,
  }),
  "executions.call": operation({
    description: "Get one call of an execution, with its arguments and result whole.",
    route: "GET /executions/{id}/calls/{seq}",
    roles: READERS,
    input: ById.extend({ seq: wholeNumber(1) }),
    output: z.object({ call: Call }),
  }),
  "executions.cancel": operation({
    description: "Cancel an execution. Calls already in flight finish and are recorded.",
    route: "POST /executions/{id}/cancel",
    roles: ["agent", "approver"],
    input: ById,
    output: One,
  }),
  "executions.rollback": operation({
    description:
      "Undo an ended execution's writes to the workspace, and its calls that have a `revert`. Its `rollback` says what could not be undone.",
    route: "POST /executions/{id}/rollback",
    roles: ["approver"],
    input: ById,
    output: One,
  }),
  "executions.blame": operation({
    description: "Record that an execution's code took a runner down.",
    roles: ["system"],
    input: ById.extend({ reason: z.string() }),
    output: Nothing,
  }),
  "snippets.save": operation({
    description: "Save code, or an execution's code, for codemode.run(name, input).",
    route: "PUT /snippets/{name}",
    roles: ["agent"],
    input: z.strictObject({
      name: SnippetName,
      code: z.string().optional(),
      executionId: z.string().optional(),
      description: z.string().max(1000).default(""),
    }),
    output: z.object({ snippet: Snippet }),
  }),
  "snippets.list": operation({
    description: "List the snippets, by name.",
    route: "GET /snippets",
    roles: READERS,
    input: z.strictObject(Paging),
    output: z.object({ snippets: z.array(Snippet), next: Next }),
  }),
  "snippets.delete": operation({
    description: "Delete a snippet.",
    route: "DELETE /snippets/{name}",
    roles: ["agent"],
    input: z.strictObject({ name: SnippetName }),
    output: Nothing,
    statuses: [204],
  }),
};
