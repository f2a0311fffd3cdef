import * as z from "zod";
import { SecretName } from "../../../capabilities/schema.ts";
import { Bytes, Next, Nothing, operation, Paging } from "../operation.ts";
import { CodedMessage, JsonObject, Time } from "../shapes.ts";

const Api = z
  .object({
    name: z.string(),
    title: z.string(),
    version: z.string(),
    origin: z.string().describe("Where its requests go."),
    secret: z.string().optional(),
    baseUrl: z.string().optional().describe("If one was given. Only the admin is told it, and `headers`."),
    headers: z.record(z.string(), z.string()).optional(),
    tools: z.array(z.string()),
    updatedAt: Time,
  })
  .meta({ id: "Api" });
export type Api = z.infer<typeof Api>;

const ByName = z.strictObject({ name: z.string().max(100) });

export const ApiSettings = z.strictObject({
  baseUrl: z
    .url({ protocol: /^https?$/, error: "expected a whole URL, such as https://api.example.com/v1" })
    .max(2000)
    .optional()
    .describe("By default, the document's first server."),
  secret: SecretName.optional().describe("A secret of the session. It is sent as the document's security scheme says."),
  headers: z
    .record(
      z.string().regex(/^[\w-]{1,100}$/),
      z
        .string()
        .trim()
        .max(2000)
        .regex(/^[ -~]*$/, "a header is one line of ASCII"),
    )
    .refine((headers) => Object.keys(headers).length <= 20, "at most 20")
    .optional()
    .describe("Sent with every request. A value may hold {{secret:NAME}}, and so may `baseUrl`."),
});

export const apiOperations = {
  "apis.set": operation({
    description:
      "Make an OpenAPI 3 document's operations tools, as {name}_{operation}. All but GET and HEAD need approval unless a rule allows them.",
    route: "PUT /apis/{name}",
    roles: [],
    body: "document",
    input: ByName.extend({
      spec: z.union([JsonObject, z.string()]).optional().describe("The document, or its text in JSON or YAML."),
      ...ApiSettings.shape,
      content: Bytes.optional(),
    }),
    output: z.object({
      api: Api,
      skipped: z.array(z.object({ tool: z.string(), reason: z.string() })).describe("Operations that cannot be used."),
      warnings: z.array(CodedMessage),
    }),
  }),
  "apis.list": operation({
    description: "List the APIs.",
    route: "GET /apis",
    roles: ["agent", "approver"],
    input: z.strictObject(Paging),
    output: z.object({ apis: z.array(Api), next: Next }),
  }),
  "apis.delete": operation({
    description: "Remove an API, and its tools.",
    route: "DELETE /apis/{name}",
    roles: [],
    input: ByName,
    output: Nothing,
    statuses: [204],
  }),
};
