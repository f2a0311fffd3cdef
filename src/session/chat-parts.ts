// Builds the transcript, the context blocks and the chat.
import { SYSTEM } from "../contract/roles.ts";
import { Agents } from "../chat/agents/agents.ts";
import { Chat } from "../chat/chat.ts";
import type { ChatHooks, ChatTools } from "../chat/driver.ts";
import { Model } from "../chat/models.ts";
import { Prompts } from "../chat/prompts.ts";
import { Turns } from "../chat/turns.ts";
import { Waits } from "../chat/waits.ts";
import { ContextBlocks } from "../chat/context-blocks.ts";
import { MediaMover } from "../chat/transcript/media.ts";
import { MAIN, Messages } from "../chat/transcript/messages.ts";
import { Transcript } from "../chat/transcript/transcript.ts";
import { Windows } from "../chat/transcript/window.ts";
import type { Parts } from "./parts.ts";
import { settingsOf } from "./settings.ts";

export interface ChatFeatures {
  messages: Messages;
  transcript: Transcript;
  blocks: ContextBlocks;
  turns: Turns;
  chat: Chat;
  agents: Agents;
}

export function createChatFeatures(
  parts: Pick<Parts, "db" | "env" | "audit" | "files" | "tokens" | "harness" | "onTranscriptChanged">,
  hooks: ChatHooks,
  tools: ChatTools,
): ChatFeatures {
  const { db, env, audit, files, tokens, harness, onTranscriptChanged } = parts;
  const messages = new Messages(db);
  const windows = new Windows(db, messages);
  const blocks = new ContextBlocks(db, audit);
  const turns = new Turns(db, audit);
  const media = new MediaMover(messages, (path, content) => files.put({ path, content }, SYSTEM));
  const waits = new Waits(db, messages, windows);
  const chat: Chat = new Chat({
    db,
    audit,
    harness,
    messages,
    windows,
    turns,
    media,
    tools,
    hooks,
    waits,
    cancelBelow: (conversation, by) => agents.cancelBelow(conversation, by),
    prompts: new Prompts(db, messages, blocks),
    model: new Model(settingsOf(env).model),
    isRevoked: (caller) => tokens.hasEnded(caller),
  });
  const agents = new Agents({ db, audit, chat, turns, waits, messages, tools });
  const transcript = new Transcript({
    db,
    audit,
    messages,
    windows,
    media,
    summarize: (window) => chat.summarize(window),
    isBusy: () => turns.open(MAIN).length > 0,
    onCompacted: () => blocks.outdateSnapshots(),
  });
  audit.listen((type) => void (/^(message|transcript|token)\./.test(type) && onTranscriptChanged()));
  return { messages, transcript, blocks, turns, chat, agents };
}
