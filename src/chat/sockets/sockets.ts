// The WebSocket protocol of useAgentChat, as far as clients send it. Each frame is authorized and validated.
import type { Connection } from "agents/lifecycle";
import pLimit from "p-limit";
import * as z from "zod";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { nestsDeeperThan } from "../../../runtime/json/depth.ts";
import { checkNumbers } from "../../../runtime/json/numbers.ts";
import { toErrorBody, WhittleError } from "../../contract/errors.ts";
import { ClientTools, TurnId, UserMessage } from "../../contract/operations/chat.ts";
import { parseInput } from "../../contract/parse.ts";
import type { Caller } from "../../contract/roles.ts";
import { shutdown, STOPPING } from "../../kernel/shutdown.ts";
import type { Tokens } from "../../kernel/tokens.ts";
import { newId } from "../../storage/ids.ts";
import type { ActiveTurns } from "../active-turns.ts";
import type { Cancellation } from "../cancel.ts";
import type { Chat } from "../chat.ts";
import { MAIN, type Messages } from "../transcript/messages.ts";
import type { Transcript } from "../transcript/transcript.ts";
import type { Turns } from "../turns.ts";
import { Followers, sendError } from "./followers.ts";

export interface SocketDependencies {
  /** Those of the Durable Object, which outlast its hibernation. */
  connections: () => Iterable<Connection>;
  chat: Chat;
  cancellation: Cancellation;
  turns: Turns;
  active: ActiveTurns;
  messages: Messages;
  transcript: Transcript;
  tokens: Tokens;
  /** `admit` throws unless the caller may do this now. */
  access: { admit(operation: "chat.follow" | "chat.send" | "chat.cancel", caller: Caller): void };
}

const Frame = z.looseObject({ type: z.string(), id: TurnId.optional(), probeId: z.string().max(200).optional() });
const ChatRequest = z.object({
  messages: z.array(z.unknown()).default([]),
  trigger: z.string().optional(),
  clientTools: ClientTools.optional(),
});
const ToolResult = z.object({
  toolCallId: z.string().max(500),
  output: z.unknown().default(null),
  state: z.string().optional(),
  errorText: z.string().default(""),
  autoContinue: z.boolean().default(true),
  clientTools: ClientTools.optional(),
});

function parseJson(text: unknown): unknown {
  if (typeof text === "string" && text.length > LIMITS.bodyBytes)
    throw new WhittleError("too_large", `A frame is at most ${formatBytes(LIMITS.bodyBytes)}.`);
  try {
    if (typeof text === "string" && !nestsDeeperThan(text, LIMITS.jsonDepth)) return JSON.parse(text);
  } catch {
    // Refused below.
  }
  throw new WhittleError("invalid_json", "A frame, and a request's body in it, must be JSON text.");
}

const callerOf = (connection: Connection): Caller => (connection.state as { caller: Caller }).caller;

function operationOf(type: string): "chat.follow" | "chat.send" | "chat.cancel" {
  if (type === "chat_request_cancel") return "chat.cancel";
  return /^(use_chat|tool_|chat_clear)/.test(type) ? "chat.send" : "chat.follow";
}

export class ChatSockets {
  readonly followers: Followers;
  /** Frames are taken in order, though a cancel has to wait for its turn to stop. */
  readonly #inOrder = pLimit(1);

  constructor(private readonly deps: SocketDependencies) {
    this.followers = new Followers(() => this.#connections(), deps.chat, deps.turns, deps.active);
  }

  /** Never rejects: the client is told of what goes wrong. */
  receive(connection: Connection, raw: unknown): Promise<void> {
    return this.#inOrder(async () => {
      let id: string | undefined;
      try {
        const frame = parseInput(Frame, parseJson(raw));
        id = frame.id;
        checkNumbers(raw as string, "The frame");
        await this.#handle(connection, frame);
      } catch (error) {
        sendError(connection, id, toErrorBody(error).message);
      }
    });
  }

  /** Asking also closes the sockets of a token that no longer works. */
  #connections(): Connection[] {
    return [...this.deps.connections()].filter((connection) => {
      if (!connection.state || connection.readyState !== WebSocket.OPEN) return false;
      if (!this.deps.tokens.hasEnded(callerOf(connection))) return true;
      connection.close(1008, "The token no longer works.");
      return false;
    });
  }

  async #handle(connection: Connection, frame: z.infer<typeof Frame>): Promise<void> {
    const { access, cancellation, transcript } = this.deps;
    const caller = callerOf(connection);
    const type = frame.type.replace(/^cf_agent_/, "");
    access.admit(operationOf(type), caller);
    if (shutdown.hasBegun && /^(use_chat|tool_)/.test(type)) throw STOPPING;
    if (type === "use_chat_request") this.#request(connection, frame);
    else if (type === "tool_result") this.#result(connection, parseInput(ToolResult, frame));
    else if (type === "stream_resume_request") this.followers.probe(connection, frame.probeId);
    else if (type === "stream_resume_ack") this.followers.replay(connection, frame.id ?? "");
    else if (type === "chat_request_cancel")
      await cancellation.turns(({ id, conversation }) => id === frame.id && conversation === MAIN);
    else if (type === "chat_clear") {
      await cancellation.turns(({ conversation }) => conversation === MAIN);
      transcript.branch(undefined, caller);
    }
  }

  /** A client sends all the messages that it has. Only the last can be new; if it is not, it was edited. */
  #request(connection: Connection, { id = newId("turn"), init }: z.infer<typeof Frame>): void {
    const { chat, turns, transcript, messages: tree } = this.deps;
    const caller = callerOf(connection);
    const { body } = Object(init) as { body?: unknown };
    const { messages, trigger, clientTools } = parseInput(ChatRequest, parseJson(body));
    checkNumbers(body as string, "The request's body");
    const known = tree.find(String((messages.at(-1) as { id?: unknown } | undefined)?.id));
    this.followers.ask(connection, id, () => {
      if (trigger === "regenerate-message") return chat.regenerate({ turnId: id, messageId: known?.id }, caller);
      const sent = parseInput(UserMessage, messages.at(-1), "The last message: ");
      if (known && !turns.get(id)) transcript.branch(tree.at(known.parent)?.id, caller);
      return chat.queue(id, caller, { ...sent, id: (!known && sent.id) || newId("msg") }, MAIN, clientTools);
    });
  }

  #result(connection: Connection, sent: z.infer<typeof ToolResult>): void {
    const { toolCallId, state, output, errorText, autoContinue, clientTools } = sent;
    const result = state === "output-error" ? { error: errorText } : { output };
    const id = newId("turn");
    this.followers.ask(connection, id, () =>
      this.deps.chat.queue(id, callerOf(connection), { toolCallId, result, goesOn: autoContinue }, MAIN, clientTools),
    );
  }
}
