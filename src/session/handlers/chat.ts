import type { Agents } from "../../chat/agents/agents.ts";
import type { Cancellation } from "../../chat/cancel.ts";
import type { Chat } from "../../chat/chat.ts";
import type { ContextBlocks } from "../../chat/context-blocks.ts";
import type { Outcomes } from "../../chat/outcomes.ts";
import type { Resumer } from "../../chat/resume.ts";
import type { Offer } from "../../chat/toolbox/offer.ts";
import type { Toolbox } from "../../chat/toolbox/toolbox.ts";
import { MAIN } from "../../chat/transcript/messages.ts";
import type { TranscriptReader } from "../../chat/transcript/reader.ts";
import type { Transcript } from "../../chat/transcript/transcript.ts";
import { type HandlersOf, named } from "./handler.ts";

export function chatHandlers(chat: Chat, cancellation: Cancellation): HandlersOf<"chat"> {
  return {
    "chat.send": (input, { caller }) => chat.answer(chat.send(input, caller), input.stream, caller),
    "chat.regenerate": (input, { caller }) => chat.answer(chat.regenerate(input, caller), input.stream, caller),
    "chat.retry": (input, { caller }) => chat.answer(chat.retry(input, caller), input.stream, caller),
    "chat.turns": (page) => named("turns", chat.list(page)),
    "chat.toolResult": (input, { caller }) => chat.answer(chat.toolResult(input, caller), input.stream, caller),
    "chat.follow": ({ turnId, stream }, { caller }) => chat.answer(chat.row(turnId).id, stream, caller),
    "chat.cancel": async ({ turnId }, { caller }) => {
      const stoppedTurns = await cancellation.turns(
        ({ id, conversation }) => conversation === MAIN && id === (turnId ?? id),
      );
      const stoppedAgents = turnId === undefined && (await cancellation.agentsBelow(MAIN, caller));
      return { cancelled: stoppedTurns || stoppedAgents };
    },
    "chat.window": () => chat.recent().map((message) => ({ ...message })),
  };
}

export function agentHandlers(
  agents: Agents,
  outcomes: Outcomes,
  reader: TranscriptReader,
  cancellation: Cancellation,
  resumer: Resumer,
): HandlersOf<"agents"> {
  return {
    "agents.start": async (input, run) => ({ agent: await agents.start(input, run) }),
    "agents.list": (page, { caller }) => named("agents", agents.list(page, caller)),
    "agents.get": ({ id, ...page }, { caller }) => ({
      agent: outcomes.agent(id, caller),
      ...named("messages", reader.list({ ...page, order: "oldest", compacted: true }, id)),
    }),
    "agents.cancel": async ({ id }, { caller }) => {
      await cancellation.agent(id, caller);
      await resumer.resumeDue();
      return { agent: outcomes.agent(id, caller) };
    },
  };
}

export function modelHandlers(offer: Offer, toolbox: Toolbox): HandlersOf<"model"> {
  return {
    "model.tools": (page, { caller }) => named("tools", offer.page(page, caller)),
    "model.call": ({ tool, input }, run) => toolbox.call(tool, input, run),
  };
}

export function messageHandlers(transcript: Transcript, reader: TranscriptReader): HandlersOf<"messages"> {
  return {
    "messages.append": async (input, { caller }) => ({ message: await transcript.append(input, caller) }),
    "messages.list": (request) => named("messages", reader.list(request)),
    "messages.tree": (page) => reader.tree(page),
    "messages.branch": ({ fromMessageId }, { caller }) => transcript.branch(fromMessageId, caller),
    "messages.import": (input, { caller }) => transcript.import(input, caller),
    "messages.compact": (input, run) => transcript.compact(input, run),
    "messages.search": (request) => named("messages", reader.search(request)),
  };
}

export function contextHandlers(blocks: ContextBlocks): HandlersOf<"context"> {
  return {
    "context.list": (page) => named("blocks", blocks.list(page)),
    "context.set": (input, { caller }) => ({ block: blocks.set(input, caller) }),
    "context.delete": ({ label }, { caller }) => blocks.delete(label, caller),
    "context.refresh": (_, { caller }) => {
      blocks.refresh(caller);
      return { pending: true };
    },
  };
}
