// Outside MCP servers, whose tools join the session's.
import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { SecretName } from "../../../capabilities/schema.ts";
import { Next, Nothing, operation, Paging } from "../operation.ts";
import { Time } from "../shapes.ts";

const READERS = ["agent", "approver"] as const;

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

const ByName = z.strictObject({ name: z.string().max(100) });

export const mcpServerOperations = {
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
};
