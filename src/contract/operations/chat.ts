import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { Flag, Next, operation, Paging, Stream } from "../operation.ts";
import { Actor, Approval, CodedMessage, JsonObject } from "../shapes.ts";
import { ChosenId, Content, MessageId, Parts } from "./transcript.ts";

const READERS = ["agent", "approver"] as const;
export const TurnId = ChosenId;

export const ClientTools = z
  .array(
    z.object({
      name: z
        .string()
        .regex(
          /^(?!whittle_)[\w-]{1,64}$/,
          "a client tool's name is up to 64 letters, digits, _ and -, and does not start with whittle_",
        ),
      description: z.string().optional(),
      parameters: JsonObject.optional(),
    }),
  )
  .max(LIMITS.clientTools)
  .refine(
    (tools) => JSON.stringify(tools).length <= LIMITS.clientToolBytes,
    "the client tools' definitions are too large",
  )
  // The last of a name stands.
  .overwrite((tools) => [...new Map(tools.map((tool) => [tool.name, tool])).values()]);
export type ClientTools = z.infer<typeof ClientTools>;

/** Anything else that a client puts on a message is dropped. */
export const UserMessage = z.object({
  id: MessageId.optional(),
  role: z.literal("user").default("user"),
  parts: Parts,
});

export const Usage = z
  .object({
    modelCalls: z.int().describe("Those that the provider answered, summaries included."),
    unreportedCalls: z.int().describe("Of those, how many gave no count of tokens, as when an answer is cut off."),
    inputTokens: z.int().describe("Cached ones included."),
    cacheReadTokens: z.int(),
    cacheWriteTokens: z.int(),
    outputTokens: z.int().describe("Reasoning included."),
    reasoningTokens: z.int(),
  })
  .meta({ id: "Usage" });
export type Usage = z.infer<typeof Usage>;

export const Turn = z
  .object({
    id: z.string(),
    status: z
      .enum(["completed", "paused", "needs_input", "cancelled", "failed"])
      .describe("`paused` waits for a person, and then goes on by itself. `needs_input` waits for a client tool."),
    text: z.string(),
    messageId: z.string().optional(),
    approvals: z.array(Approval),
    toolCalls: z.array(z.object({ toolCallId: z.string(), tool: z.string(), input: z.unknown() })),
    error: CodedMessage.optional(),
    usage: Usage.optional().describe("As the provider counted it. A sub-agent's turns have their own."),
  })
  .meta({ id: "Turn" });
export type Turn = z.infer<typeof Turn>;

export const ListedTurn = Turn.pick({ id: true, messageId: true, error: true, usage: true })
  .extend({
    status: z.enum(["queued", "running", "completed", "cancelled", "failed"]),
    askedId: z.string().optional().describe("The message that it answers, once it has started."),
    startedBy: Actor,
  })
  .meta({ id: "ListedTurn" });
export type ListedTurn = z.infer<typeof ListedTurn>;

const Asked = z.strictObject({
  turnId: TurnId.optional().describe("Sending the same one again gives that turn, and starts no other."),
  stream: Flag.describe("Answer with the UI message stream, as `Accept: text/event-stream` does."),
});
const turn = { roles: ["agent"], output: z.union([Turn, Stream]), streams: true } as const;

export const chatOperations = {
  "chat.send": operation({
    ...turn,
    description: "Send a message, and have the model answer it with the session's tools.",
    route: "POST /chat",
    input: Asked.extend({
      message: z.union([Content, UserMessage], "expected text, or parts of text and inline files"),
      clientTools: ClientTools.optional().describe("Tools that the client runs. They stay until it sends others."),
    }),
  }),
  "chat.regenerate": operation({
    ...turn,
    description: "Answer a user message again, on a new branch. By default, the latest.",
    route: "POST /chat/regenerate",
    input: Asked.extend({ messageId: MessageId.optional() }),
  }),
  "chat.retry": operation({
    ...turn,
    description: "Go on with the latest turn, which failed or was stopped. No call that it finished is made again.",
    route: "POST /chat/retry",
    input: Asked.extend({ of: TurnId.optional().describe("Refuse unless this is the turn to retry.") }),
  }),
  "chat.turns": operation({
    description: "List the turns, newest first, without waiting for any.",
    route: "GET /chat/turns",
    roles: READERS,
    input: z.strictObject(Paging),
    output: z.object({ turns: z.array(ListedTurn), next: Next }),
  }),
  "chat.toolResult": operation({
    ...turn,
    description: "Give the result of a client tool, and go on.",
    route: "POST /chat/tool-result",
    input: Asked.extend({
      toolCallId: z.string().max(500),
      output: z.unknown().optional(),
      error: z.string().optional(),
    }),
  }),
  "chat.cancel": operation({
    description: "Stop a turn, or all that are running or queued. What the model wrote so far is kept.",
    route: "POST /chat/cancel",
    roles: ["agent", "approver"],
    input: z.strictObject({ turnId: TurnId.optional() }),
    output: z.object({ cancelled: z.boolean() }),
  }),
  "chat.follow": operation({
    ...turn,
    description:
      "Get a turn once it has ended, or stream it from its start. By default, the latest. A WebSocket here speaks useAgentChat's protocol.",
    route: "GET /chat",
    roles: READERS,
    input: Asked,
  }),
  "chat.window": operation({
    description: "The recent messages, as useAgentChat asks for them.",
    route: "GET /chat/get-messages",
    roles: READERS,
    input: z.object({}),
    output: z.array(JsonObject),
  }),
};
