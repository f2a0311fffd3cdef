// What a turn's next call of the model is to be: its prompt, its tools, and its window with the notes in their places.
import type { UIMessage } from "ai";
import type { ClientTools } from "../../contract/operations/chat.ts";
import type { ModelTool } from "../../contract/operations/model.ts";
import type { ActiveTurn } from "../active-turns.ts";
import type { ClientToolStore } from "../client-tools.ts";
import type { ChatHooks } from "../hooks.ts";
import type { Prompt, Prompts } from "../prompts.ts";
import { type Conversation, note } from "../provider/request.ts";
import type { Offer } from "../toolbox/offer.ts";
import { type Messages, type Node, textOf } from "../transcript/messages.ts";
import type { PausedCalls } from "../transcript/paused-calls.ts";
import type { Window } from "../transcript/window.ts";
import type { Answer } from "./answer.ts";

export interface RequestsDependencies {
  messages: Messages;
  paused: PausedCalls;
  prompts: Prompts;
  hooks: ChatHooks;
  offer: Offer;
  clientTools: ClientToolStore;
}

/** OpenAI takes no more in one request. */
const MOST_TOOLS = 128;

export class Requests {
  constructor(private readonly deps: RequestsDependencies) {}

  /** A tool of the session comes before a client's of the same name. */
  clientToolsOf(conversation: string): ClientTools {
    const tools = this.deps.clientTools.of(conversation);
    const own = new Set(tools.length > 0 ? this.deps.offer.names() : []);
    return tools.filter(({ name }) => !own.has(name));
  }

  async next(active: ActiveTurn, answer: Answer, window: Window): Promise<Conversation> {
    const { offer } = this.deps;
    const prompt = (active.prompt ??= await this.#prompt(active, answer));
    const clients = this.clientToolsOf(active.turn.conversation)
      .filter(({ name }) => !prompt.tools.some((tool) => tool.name === name))
      .map(({ name, description = "", parameters = {} }): ModelTool => ({
        name,
        description,
        inputSchema: parameters,
      }));
    return {
      system: prompt.system,
      tools: [...prompt.tools.slice(0, MOST_TOOLS - clients.length), ...clients],
      ownTools: offer.names(),
      messages: this.#shown(window, answer.asked, prompt),
    };
  }

  async #prompt({ run }: ActiveTurn, { node, asked }: Answer): Promise<Prompt> {
    const { prompts, offer, hooks, messages } = this.deps;
    if (node && asked.record === asked.seq) return prompts.recorded(asked);
    const added = await hooks.beforeTurn(textOf(messages.read(asked)), run);
    return prompts.begin(asked, { tools: () => offer.listed(run.caller), ...added });
  }

  #shown(window: Window, asked: Node, prompt: Prompt): UIMessage[] {
    const { messages, prompts, paused } = this.deps;
    const withReminder = (node: Node, message: UIMessage): UIMessage => {
      const reminder = node.seq === asked.seq ? prompt.reminder : prompts.reminderOn(node);
      if (!reminder) return message;
      const text = node.role === "system" ? reminder : note(reminder);
      return { ...message, parts: [...message.parts, { type: "text", text }] };
    };
    const shown = paused.asSent(window, withReminder);
    const { cut } = window;
    if (!cut) return shown;
    const text = [`What came before:\n${cut.summary}`, ...prompts.remindersAbove(messages.at(cut.seq)!, asked)];
    return [{ id: "summary", role: "system", parts: [{ type: "text", text: text.join("\n\n") }] }, ...shown];
  }
}
