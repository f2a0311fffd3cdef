import * as z from "zod";
import { Flag, Next, Nothing, operation, Paging, wholeNumber } from "../operation.ts";
import { Approval, Diagnostic, Extension, JsonObject, Log, Time, Tool } from "../shapes.ts";

const READERS = ["agent", "approver", "auditor"] as const;
const Name = z.string().max(1000);
const ByName = z.strictObject({ name: Name });
const ExpectedVersion = wholeNumber(0).optional().describe("Refuse unless this version is live. 0 means that none is.");

export const Source = z.strictObject({
  name: Name,
  source: z.string().optional().describe("The text of index.ts."),
  files: z.record(z.string(), z.string()).optional().describe("Text by file name. The entry is index.ts."),
  dependencies: z
    .record(z.string(), z.string())
    .optional()
    .describe("npm ranges by name. Or put a package.json among the files."),
  expectedVersion: ExpectedVersion,
});
export type Source = z.infer<typeof Source>;

const Paused = z.object({ status: z.literal("paused"), approval: Approval });
export const Deployed = z.union([
  z.object({ extension: Extension, warnings: z.array(Diagnostic).optional(), unchanged: z.literal(true).optional() }),
  Paused.extend({ warnings: z.array(Diagnostic).optional() }),
]);

export const Called = z.union([
  z.object({ status: z.literal("completed"), result: z.unknown(), logs: z.array(Log) }),
  Paused.extend({ executionId: z.string() }),
]);

/** A durable call may also sleep, or outlast its request. */
const DurablyCalled = z.union([
  ...Called.options,
  z.object({ status: z.literal("paused"), executionId: z.string(), wakeAt: Time, approval: z.never().optional() }),
  z.object({ status: z.literal("running"), executionId: z.string() }),
]);

export const extensionOperations = {
  "extensions.deploy": operation({
    description: "Check, compile and deploy an extension. Send JSON, or raw source with ?name=.",
    route: "POST /extensions",
    roles: ["agent"],
    body: "source",
    input: Source,
    output: Deployed,
    statuses: [201, 200, 202],
  }),
  "extensions.check": operation({
    description: "Do all that a deploy does, examples included, but deploy nothing.",
    route: "POST /extensions/check",
    roles: ["agent"],
    body: "source",
    input: Source.extend({
      name: Name.default("extension"),
      examples: z.boolean().default(true).describe("Whether to run them."),
    }),
    output: z.object({
      ok: z.boolean(),
      diagnostics: z.array(Diagnostic),
      warnings: z.array(Diagnostic),
      tools: z.array(Tool),
      examples: z
        .array(z.object({ tool: z.string(), status: z.enum(["passed", "failed", "skipped"]), requests: z.int() }))
        .optional()
        .describe("How each example went, if they were run. Those after a failure are skipped."),
      failure: z
        .object({ stack: z.string().optional(), logs: z.array(Log).optional() })
        .optional()
        .describe("Of the example that failed."),
    }),
  }),
  "extensions.list": operation({
    description: "List the live extensions, by name.",
    route: "GET /extensions",
    roles: READERS,
    input: z.strictObject(Paging),
    output: z.object({ extensions: z.array(Extension), next: Next }),
  }),
  "extensions.get": operation({
    description: "Get an extension's live version.",
    route: "GET /extensions/{name}",
    roles: READERS,
    input: ByName,
    output: z.object({ extension: Extension }),
  }),
  "extensions.versions": operation({
    description: "List an extension's versions, oldest first. They outlive its deletion.",
    route: "GET /extensions/{name}/versions",
    roles: READERS,
    input: ByName.extend(Paging),
    output: z.object({ versions: z.array(Extension), next: Next }),
  }),
  "extensions.version": operation({
    description: "Get one version, with its files.",
    route: "GET /extensions/{name}/versions/{version}",
    roles: READERS,
    input: ByName.extend({ version: wholeNumber(1) }),
    output: z.object({
      extension: Extension.extend({
        files: z.record(z.string(), z.string()),
        lock: z
          .object({ requested: z.record(z.string(), z.string()), root: JsonObject, packages: JsonObject })
          .optional(),
      }),
    }),
  }),
  "extensions.rollback": operation({
    description: "Deploy an earlier version's code as a new version. By default, the one before the live one.",
    route: "POST /extensions/{name}/rollback",
    roles: ["agent"],
    input: ByName.extend({ version: wholeNumber(1).optional(), expectedVersion: ExpectedVersion }),
    output: Deployed,
    statuses: [201, 200, 202],
  }),
  "extensions.delete": operation({
    description: "Delete an extension, with its kv and what was approved for it. Its grant ends at once.",
    route: "DELETE /extensions/{name}",
    roles: ["agent"],
    input: ByName,
    output: z.union([Nothing, Paused]),
    statuses: [204, 202],
  }),
  "extensions.suspend": operation({
    description: "Record that an extension's code took a runner down, and suspend it if it is live.",
    roles: ["system"],
    input: z.strictObject({ extension: Name, version: z.int().optional(), digest: z.string(), reason: z.string() }),
    output: Nothing,
  }),
  "tools.list": operation({
    description: "List the session's tools, by name.",
    route: "GET /tools",
    roles: [...READERS, "caller"],
    input: z.strictObject({
      prefix: z.string().max(100).optional().describe("Only those whose names start so."),
      search: z.string().trim().max(200).optional().describe("Only those whose names have this, in any case."),
      listed: Flag.describe("Leave out the tools of large APIs, as a model's list does."),
      ...Paging,
    }),
    output: z.object({ tools: z.array(Tool), next: Next }),
  }),
  "tools.call": operation({
    description: "Call a tool. The body is its input.",
    route: "POST /tools/{tool}",
    roles: ["agent", "caller"],
    body: "input",
    input: z.strictObject({ tool: Name, input: z.unknown().default({}) }),
    output: DurablyCalled,
    statuses: [200, 202],
  }),
};
