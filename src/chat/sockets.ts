// The WebSocket protocol of useAgentChat. ThinkChat speaks it, and checks nothing: each frame is authorized and
// validated here before that sees it.
import { ThinkChat, type ThinkChatConnections } from "agents/harness/think";
import type { Connection, DurableObjectCapability } from "agents/lifecycle";
import { WebSockets } from "agents/websockets";
import pLimit from "p-limit";
import * as z from "zod";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { nestsDeeperThan } from "../../runtime/json/depth.ts";
import { checkNumbers } from "../../runtime/json/numbers.ts";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import { ClientTools, TurnId, UserMessage } from "../contract/operations/chat.ts";
import { parseInput } from "../contract/parse.ts";
import { shutdown, STOPPING } from "../kernel/shutdown.ts";
import type { Caller } from "../contract/roles.ts";
import type { Tokens } from "../kernel/tokens.ts";
import { newId } from "../storage/ids.ts";
import { MAIN, type Messages } from "./transcript/messages.ts";
import type { Transcript } from "./transcript/transcript.ts";
import type { Cancellation } from "./cancel.ts";
import { type Chat, stubOf } from "./chat.ts";
import type { Harness } from "./engine.ts";
import type { Turns } from "./turns.ts";

export interface SocketHost {
  chat: Chat;
  cancellation: Cancellation;
  turns: Turns;
  messages: Messages;
  transcript: Transcript;
  tokens: Tokens;
  /** `admit` throws unless the caller may do this now. */
  access: { admit(operation: "chat.follow" | "chat.send" | "chat.cancel", caller: Caller): void };
}

const Frame = z.looseObject({ type: z.string(), id: TurnId.optional() });
const ChatRequest = z.object({
  messages: z.array(z.unknown()).default([]),
  trigger: z.string().optional(),
  clientTools: ClientTools.optional(),
});
const ToolResult = z.object({
  toolCallId: z.string().max(500),
  output: z.unknown().optional(),
  state: z.string().optional(),
  errorText: z.string().optional(),
  autoContinue: z.boolean().optional(),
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

function sendError(connection: Connection, id: string | undefined, message: string): void {
  connection.send(
    JSON.stringify({
      type: "cf_agent_use_chat_response",
      id,
      body: message,
      done: true,
      error: true,
      outcome: "error",
    }),
  );
}

export class ChatSockets {
  /** For the object's lifecycle, in this order. */
  readonly capabilities: DurableObjectCapability[];
  readonly #webSockets = new WebSockets();
  readonly #inTurn = pLimit(1);
  #host: SocketHost | undefined;
  /** Whose frame ThinkChat is handling. */
  #sender: Caller | undefined;

  constructor(
    private readonly harness: Harness,
    private readonly awake: () => Promise<SocketHost>,
    /** Who the main Worker says is connecting. Throws if it did not sign that. */
    callerIn: (request: Request) => Caller,
  ) {
    const webSockets: ThinkChatConnections = {
      getConnections: () => this.#connections(),
      use: (handlers) =>
        this.#webSockets.use({
          ...handlers,
          onConnect: async (connection, context) => {
            connection.setState({ caller: callerIn(context.request) });
            const { turns } = await this.attach();
            await handlers.onConnect?.(connection, context);
            const last = turns.latest(MAIN);
            if (last?.status === "failed") sendError(connection, last.id, last.error ?? "");
          },
          onMessage: (connection, raw) =>
            this.#inTurn(() =>
              this.#receive(connection, raw, async (frame) => handlers.onMessage?.(connection, JSON.stringify(frame))),
            ),
        }),
    };
    // The SDK masks this chunk's text, and the loop may yet try again. The turn's last frame has the real error.
    harness.observe((_, event) => {
      if (event.type === "chunk" && event.chunk.type === "error")
        Object.assign(event.chunk, { type: "message-metadata", errorText: undefined, messageMetadata: {} });
    });
    // It works through the handlers above. Its own route would ask for no credential, so it is not installed.
    new ThinkChat({ harness, webSockets });
    // ThinkChat makes up the id of the turn that follows a client tool's result.
    harness.observe((_, event) => {
      if (this.#sender && event.type === "operation" && event.status.status === "queued")
        this.#host?.chat.admit(event.status.operationId, this.#sender);
    });
    this.capabilities = [{ onWebSocketUpgrade: ({ request }) => void callerIn(request) }, this.#webSockets];
  }

  async attach(): Promise<SocketHost> {
    return (this.#host ??= await this.awake());
  }

  /** For a change that no turn made. */
  async announce(): Promise<void> {
    if (this.#connections().length === 0) return;
    const frame = JSON.stringify({ type: "cf_agent_chat_messages", messages: await this.harness.session().messages() });
    for (const connection of this.#connections()) connection.send(frame);
  }

  #connections(): Connection[] {
    return [...this.#webSockets.getConnections()].filter((connection) => {
      if (!connection.state || connection.readyState !== WebSocket.OPEN) return false;
      if (!this.#host?.tokens.hasEnded(callerOf(connection))) return true;
      connection.close(1008, "The token no longer works.");
      return false;
    });
  }

  async #receive(connection: Connection, raw: unknown, pass: (frame: object) => Promise<unknown>): Promise<true> {
    const host = await this.attach();
    const caller = callerOf(connection);
    let id: string | undefined;
    try {
      const frame = parseInput(Frame, parseJson(raw));
      const type = frame.type.replace(/^cf_agent_/, "");
      id = frame.id;
      checkNumbers(raw as string, "The frame");
      host.access.admit(
        type === "chat_request_cancel"
          ? "chat.cancel"
          : /^(use_chat|tool_|chat_clear)/.test(type)
            ? "chat.send"
            : "chat.follow",
        caller,
      );
      if (shutdown.hasBegun && /^(use_chat|tool_)/.test(type)) throw STOPPING;
      this.#sender = type === "tool_result" ? caller : undefined;
      if (type === "use_chat_request") await this.#request(host, frame, caller, pass);
      else if (type === "tool_result") await pass({ type: frame.type, ...parseInput(ToolResult, frame) });
      else if (type === "chat_clear") {
        await host.cancellation.turns(({ conversation }) => conversation === MAIN);
        host.transcript.branch(undefined, caller);
      } else if (type === "chat_request_cancel") {
        await host.cancellation.turns((turn) => turn.id === id && turn.conversation === MAIN);
      } else if (type.startsWith("stream_resume")) await pass(frame);
    } catch (error) {
      sendError(connection, id, toErrorBody(error).message);
    } finally {
      this.#sender = undefined;
    }
    return true;
  }

  /** A client sends all the messages that it has. Only the last can be new; if it is not, it was edited. */
  async #request(
    host: SocketHost,
    { type, id = newId("turn"), init }: z.infer<typeof Frame>,
    caller: Caller,
    pass: (frame: object) => Promise<unknown>,
  ): Promise<unknown> {
    const { chat, turns, transcript, messages: tree } = host;
    const { body } = Object(init) as { body?: unknown };
    const { messages, trigger, clientTools } = parseInput(ChatRequest, parseJson(body));
    checkNumbers(body as string, "The request's body");
    const known = tree.find(String((messages.at(-1) as { id?: unknown } | undefined)?.id));
    if (trigger === "regenerate-message")
      return chat.regenerate({ turnId: id, messageId: known?.id, stream: false }, caller);
    const sent = parseInput(UserMessage, messages.at(-1), "The last message: ");
    if (known && !turns.get(id)) transcript.branch(tree.at(known.parent)?.id, caller);
    const held = { ...sent, id: (!known && sent.id) || newId("msg") };
    chat.admit(id, caller, held);
    return pass({ type, id, init: { body: JSON.stringify({ clientTools, messages: [stubOf(held)] }) } });
  }
}
