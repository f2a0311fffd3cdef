// Operations that the main Worker answers itself, by calling the account's or a session's.
import * as z from "zod";
import { Next, NoInput, Nothing, type Operation, Paging, Stream, wholeNumber } from "../operation.ts";
import { Approval, CodedMessage, JsonObject } from "../shapes.ts";
import { AccountFilter } from "./account.ts";
import { AuditFilter, Listing } from "./audit.ts";
import { chatOperations, Turn } from "./chat.ts";
import { MessageId } from "./transcript.ts";

export interface GatewayTraits {
  /** `open` needs no credential, `instance` is about all sessions, and `session` lives under /sessions/{session}. */
  scope: "open" | "instance" | "session";
  /** The media type of an answer that is not JSON. */
  answers?: string;
}

/** Whether its route is also under /sessions/{session}. An operation with no scope is a session's own. */
export function isInSession({ scope = "session" }: Partial<GatewayTraits>): boolean {
  return scope === "session";
}

function gateway<In extends z.ZodObject, Out extends z.ZodType>(
  spec: Operation<In, Out> & GatewayTraits & { route: string },
): typeof spec {
  return spec;
}

const open = { scope: "open", roles: [], input: NoInput } as const;

export const gatewayOperations = {
  health: gateway({
    ...open,
    description: "Whether the server is up.",
    route: "GET /health",
    output: z.object({ ok: z.boolean() }),
  }),
  openapi: gateway({ ...open, description: "This API, as OpenAPI.", route: "GET /openapi.json", output: JsonObject }),
  jwks: gateway({
    ...open,
    description: "The public keys of grants, checkpoints and tokens, the retired ones too.",
    route: "GET /.well-known/jwks.json",
    output: z.object({ keys: z.array(JsonObject) }),
  }),
  guide: gateway({
    ...open,
    description: "The authoring guide.",
    route: "GET /llms.txt",
    answers: "text/plain",
    output: z.string(),
  }),
  signIn: gateway({
    ...open,
    description: "Whether people can sign in to the console, and at which issuer.",
    route: "GET /sign-in/issuer",
    output: z.object({ issuer: z.string().nullable() }),
  }),
  metrics: gateway({
    scope: "instance",
    description: "Figures for Prometheus. Their number does not grow with the sessions. WHITTLE_METRICS_KEY works too.",
    route: "GET /metrics",
    roles: [],
    answers: "text/plain; version=0.0.4",
    input: NoInput,
    output: z.string(),
  }),
  "account.export": gateway({
    scope: "instance",
    description: "Stream the events of every session and of the account, one a line. Resume with a `position`.",
    route: "GET /account/audit/export",
    roles: ["auditor"],
    answers: "application/x-ndjson",
    input: AccountFilter.extend({ after: Paging.after, payloads: Listing.payloads }),
    output: Stream,
  }),
  "conductor.message": gateway({
    scope: "instance",
    description: "Ask the conductor about the account, or for a change, which it proposes. It answers as /chat does.",
    route: "POST /conductor/message",
    roles: [],
    streams: true,
    input: chatOperations["chat.send"].input.omit({ clientTools: true }),
    output: z.union([Turn, Stream]),
  }),
  "sessions.export": gateway({
    scope: "instance",
    description: "Stream a session whole, one { kind, ... } a line. Secrets' values are left out.",
    route: "GET /sessions/{name}/export",
    roles: [],
    answers: "application/x-ndjson",
    input: z.strictObject({ name: z.string() }),
    output: Stream,
  }),
  "sessions.delete": gateway({
    scope: "instance",
    description:
      "Delete a session for good: its storage, alarms, tokens and audit log. The account's log keeps its last checkpoint.",
    route: "DELETE /sessions/{name}",
    roles: [],
    input: z.strictObject({ name: z.string() }),
    output: Nothing,
    statuses: [204],
  }),
  inbox: gateway({
    scope: "instance",
    description: "List the pending approvals of every session that this credential covers.",
    route: "GET /inbox",
    roles: ["approver"],
    input: z.strictObject(Paging),
    output: z.object({
      approvals: z.array(Approval),
      next: Next,
      unavailable: z
        .array(z.object({ session: z.string(), error: CodedMessage }))
        .optional()
        .describe("Sessions that have approvals waiting, and did not answer."),
    }),
  }),
  events: gateway({
    scope: "session",
    description:
      "Stream approvals, deploys and executions as server-sent events. Resume with Last-Event-ID or ?after=.",
    route: "GET /events",
    roles: ["agent", "approver", "auditor"],
    answers: "text/event-stream",
    input: z.strictObject({ after: wholeNumber(0).optional() }),
    output: z.custom<Response>(),
  }),
  mcp: gateway({
    scope: "session",
    description: "MCP over streamable HTTP. The body is a JSON-RPC message.",
    route: "POST /mcp",
    roles: ["agent", "caller"],
    body: "input",
    input: z.object({ input: z.unknown() }),
    output: z.custom<Response>(),
  }),
  fork: gateway({
    scope: "session",
    description: "Branch the transcript at a message. With `target`, the admin copies that branch into a new session.",
    route: "POST /fork",
    roles: ["agent"],
    input: z.strictObject({ fromMessageId: MessageId, target: z.string().optional() }),
    output: z.object({ session: z.string(), leafId: z.string() }),
  }),
  "audit.export": gateway({
    scope: "session",
    description: "Stream audit events, one JSON object a line, oldest first.",
    route: "GET /audit/export",
    roles: ["approver", "auditor"],
    answers: "application/x-ndjson",
    input: AuditFilter.extend({ after: Paging.after }),
    output: Stream,
  }),
};
