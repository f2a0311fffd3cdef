import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { Flag, Next, NoInput, Nothing, operation, Paging } from "../operation.ts";
import { JsonObject, Time } from "../shapes.ts";

const READERS = ["agent", "approver"] as const;
/** Storage would change an id that is not well-formed, and what waits for it would never find it again. */
export const ChosenId = z
  .string()
  .min(1)
  .max(200)
  .refine((id) => id.isWellFormed(), "it has half of a surrogate pair. Use whole characters");
export const MessageId = ChosenId;
const Role = z.enum(["user", "assistant", "system"]);

/** The host would fetch any other URL on a model's behalf, so a file comes inline. */
const Part = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({
    type: z.literal("file"),
    mediaType: z.string().max(200),
    filename: z.string().max(255).optional(),
    url: z.string().regex(/^data:[^,]{0,300};base64,[\w+/=-]*$/, "send a file inline, as data:<type>;base64,<bytes>"),
  }),
]);
export const Parts = z.array(Part).min(1).max(1000);
export const Content = z.union(
  [z.string().min(1), Parts],
  'expected text, or a list of { type: "text", text } and { type: "file", mediaType, url } with a base64 data: URL',
);

export const Message = z
  .object({
    id: z.string(),
    role: Role,
    content: z.string().describe("The text of its parts."),
    parts: z.array(JsonObject).describe("As in the AI SDK's UIMessage."),
    parentId: z.string().nullable(),
    createdAt: Time,
    summary: z.literal(true).optional().describe("It stands for the messages that were compacted."),
    note: z.literal(true).optional().describe("Whittle wrote it, to have the model go on. It is not for people."),
    branches: z.array(z.string()).optional().describe("If others have the same parent: their ids and its own."),
    links: z
      .array(z.object({ toolCallId: z.string(), id: z.string() }))
      .optional()
      .describe("The sub-agent that a call started, or the execution or approval that it has waited for."),
  })
  .meta({ id: "Message" });
export type Message = z.infer<typeof Message>;

const Label = z
  .string()
  .regex(/^[A-Za-z][\w.-]{0,63}$/, "a label is up to 64 letters, digits and _ . -, starting with a letter");

export const Block = z
  .object({
    label: z.string(),
    content: z.string(),
    description: z.string(),
    writable: z.boolean().describe("Whether an agent may change its content."),
    searchable: z.boolean().describe("Its content stays out of the prompt, and is searched."),
    maxTokens: z.int().min(1).max(LIMITS.contextTokens).optional(),
    whenChanged: z.enum(["wait", "remind"]).describe("Wait for the next snapshot, or tell the model in the next turn."),
    tokens: z.int(),
  })
  .meta({ id: "ContextBlock" });
export type Block = z.infer<typeof Block>;

export const transcriptOperations = {
  "messages.append": operation({
    description: "Add a message, without calling the model. With no parentId it follows the latest one.",
    route: "POST /messages",
    roles: ["agent"],
    input: z.strictObject({ role: Role, content: Content, parentId: MessageId.nullish() }),
    output: z.object({ message: Message }),
    statuses: [201],
  }),
  "messages.list": operation({
    description: "List the messages of a branch, oldest first: by default, the active one.",
    route: "GET /messages",
    roles: READERS,
    input: z.strictObject({
      ...Paging,
      leafId: MessageId.optional().describe("The branch's last message."),
      through: MessageId.optional().describe("Any message of the branch. Of several such branches, the newest."),
      order: z.enum(["oldest", "newest"]).default("oldest"),
      compacted: Flag.describe("Give compacted messages in place of their summary."),
    }),
    output: z.object({ messages: z.array(Message), next: Next }),
  }),
  "messages.tree": operation({
    description: "List the messages of every branch, in the order written, each with the start of its text.",
    route: "GET /tree",
    roles: READERS,
    input: z.strictObject(Paging),
    output: z.object({
      tree: z.array(Message.omit({ parts: true }).extend({ children: z.array(z.string()) })),
      leafId: z.string().nullable(),
      next: Next,
    }),
  }),
  "messages.branch": operation({
    description: "Make a message the latest one, so that the next starts a branch there.",
    roles: ["agent"],
    input: z.strictObject({ fromMessageId: MessageId }),
    output: Nothing,
  }),
  "messages.import": operation({
    description: "Take in a page of another session's messages.",
    roles: [],
    input: z.strictObject({ from: z.string(), first: z.boolean(), messages: z.array(Message) }),
    output: Nothing,
  }),
  "messages.compact": operation({
    description: "Replace the messages up to one with a summary, for the model. With no summary, the model writes it.",
    route: "POST /compact",
    roles: ["agent"],
    input: z.strictObject({
      upToMessageId: MessageId.optional().describe("Inclusive. By default, the latest message."),
      summary: z.string().min(1).max(LIMITS.summaryCharacters).optional(),
    }),
    output: z.object({ summary: z.string(), upToMessageId: z.string() }),
  }),
  "messages.search": operation({
    description: "Find the messages, in any branch, that have all the words of a text. The best come first.",
    route: "POST /search",
    roles: READERS,
    input: z.strictObject({ query: z.string(), ...Paging }),
    output: z.object({ messages: z.array(Message), next: Next }),
  }),
  "context.list": operation({
    description: "List the context blocks, by label.",
    route: "GET /context",
    roles: READERS,
    input: z.strictObject(Paging),
    output: z.object({ blocks: z.array(Block), next: Next }),
  }),
  "context.refresh": operation({
    description: "Have the next turn take a new snapshot of the blocks and the tools.",
    route: "POST /context/refresh",
    roles: ["agent"],
    input: NoInput,
    output: z.object({ pending: z.literal(true) }),
  }),
  "context.set": operation({
    description: "Set a context block. Fields that are not sent stay. An agent may set only writable ones.",
    route: "PUT /context/{label}",
    roles: ["agent"],
    input: z.strictObject({
      ...Block.omit({ tokens: true }).partial().shape,
      label: Label,
      description: z.string().max(1000).optional(),
      append: z.boolean().optional(),
    }),
    output: z.object({ block: Block }),
  }),
  "context.delete": operation({
    description: "Delete a context block.",
    route: "DELETE /context/{label}",
    roles: [],
    input: z.strictObject({ label: Label }),
    output: Nothing,
    statuses: [204],
  }),
};
