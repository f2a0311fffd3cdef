// Builds the chat from the bottom up.
import type { Executions } from "../executions/lifecycle.ts";
import type { ExecutionViews } from "../executions/views.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Erasable } from "../kernel/erasure.ts";
import type { Events } from "../kernel/events.ts";
import type { Kernel } from "../kernel/perform.ts";
import type { Runs } from "../kernel/run.ts";
import type { Tokens } from "../kernel/tokens.ts";
import type { Usage } from "../kernel/usage.ts";
import type { Database } from "../storage/database.ts";
import type { ToolDirectory } from "../tools/directory.ts";
import type { Fibers } from "../triggers/fibers/fibers.ts";
import type { FiberStore } from "../triggers/fibers/store.ts";
import { ActiveTurns } from "./active-turns.ts";
import { Agents } from "./agents/agents.ts";
import { AgentStore } from "./agents/store.ts";
import { Cancellation } from "./cancel.ts";
import { Chat } from "./chat.ts";
import { ClientToolStore } from "./client-tools.ts";
import type { ContextBlocks } from "./context-blocks.ts";
import { ChatHooks } from "./hooks.ts";
import { ToolCalls } from "./loop/calls.ts";
import { TurnQueue } from "./loop/queue.ts";
import { Requests } from "./loop/requests.ts";
import { Steps } from "./loop/step.ts";
import { TurnLoop } from "./loop/turn.ts";
import { Outcomes } from "./outcomes.ts";
import { Prompts } from "./prompts.ts";
import { Model, type ModelSettings } from "./provider/model.ts";
import { Refusals } from "./provider/refusals.ts";
import { Resumer } from "./resume.ts";
import { ChatSockets, type SocketDependencies } from "./sockets/sockets.ts";
import type { DescribeDependencies } from "./toolbox/describe.ts";
import { Offer } from "./toolbox/offer.ts";
import { Overflow } from "./toolbox/overflow.ts";
import { Toolbox, type ToolboxDependencies } from "./toolbox/toolbox.ts";
import { TranscriptErasure } from "./transcript/erasure.ts";
import { MediaMover } from "./transcript/media.ts";
import type { Messages } from "./transcript/messages.ts";
import { PausedCalls } from "./transcript/paused-calls.ts";
import type { TranscriptReader } from "./transcript/reader.ts";
import { Transcript } from "./transcript/transcript.ts";
import type { Windows } from "./transcript/window.ts";
import { Turns } from "./turns.ts";
import { Waits } from "./waits.ts";

export interface ChatFeatureDependencies extends Pick<SocketDependencies, "access" | "connections"> {
  db: Database;
  audit: AuditLog;
  events: Events;
  tokens: Tokens;
  approvals: ApprovalQueue;
  kernel: Kernel;
  runs: Runs;
  tools: ToolDirectory;
  executions: Executions;
  executionViews: ExecutionViews;
  fibers: Fibers;
  fiberStore: FiberStore;
  messages: Messages;
  windows: Windows;
  reader: TranscriptReader;
  blocks: ContextBlocks;
  settings: ModelSettings;
  usage: Usage;
  /** In place of those for a model that writes its own tools. */
  instructions?: string;
  operations: ToolboxDependencies["operations"];
  describing: DescribeDependencies;
}

export interface ChatFeatures {
  turns: Turns;
  queue: TurnQueue;
  chat: Chat;
  agents: Agents;
  outcomes: Outcomes;
  cancellation: Cancellation;
  resumer: Resumer;
  offer: Offer;
  toolbox: Toolbox;
  transcript: Transcript;
  media: MediaMover;
  sockets: ChatSockets;
  erasables: Erasable[];
}

export function createChat(deps: ChatFeatureDependencies): ChatFeatures {
  const { db, audit, events, tokens, approvals, kernel, runs, executions, fibers, fiberStore } = deps;
  const { messages, windows, reader, blocks, describing, access, connections } = deps;
  const { catalog, views, deployer } = describing;

  // Turns, and what they wait for.
  const model = new Model(deps.settings, deps.usage);
  const turns = new Turns(db, audit, events);
  const active = new ActiveTurns(turns, runs);
  const paused = new PausedCalls(db, messages);
  const waits = new Waits(db, messages, paused);
  const media = new MediaMover(messages, kernel, runs);
  const transcript = new Transcript({ db, audit, events, messages, windows, reader, media, turns, blocks, model });
  const agentStore = new AgentStore(db, audit, events, turns, waits);
  const overflow = new Overflow(db);
  const offer = new Offer(deps.tools);
  const clientTools = new ClientToolStore(db);
  const outcomes = new Outcomes({
    approvals,
    executions: deps.executionViews,
    catalog,
    views,
    fiberStore,
    agents: agentStore,
    turns,
    waits,
    messages,
    overflow,
  });
  const chat = new Chat({ db, model, messages, windows, turns, active, clientTools, waits, offer, outcomes });
  const agents = new Agents(db, agentStore, chat, outcomes);
  const cancellation = new Cancellation({
    turns,
    active,
    waits,
    agents: agentStore,
    outcomes,
    approvals,
    executions,
    fibers,
    fiberStore,
  });
  const resumer = new Resumer({ db, tokens, turns, waits, outcomes, chat, cancellation });
  const sockets = new ChatSockets({
    connections,
    chat,
    cancellation,
    turns,
    active,
    messages,
    transcript,
    tokens,
    access,
  });

  // The loop.
  const toolbox = new Toolbox({
    operations: deps.operations,
    events,
    deployer,
    fiberStore,
    agents,
    blocks,
    reader,
    outcomes,
    overflow,
    describing,
  });
  const hooks = new ChatHooks(kernel, catalog, audit);
  const prompts = new Prompts(db, messages, blocks, deps.instructions);
  const requests = new Requests({ messages, paused, prompts, hooks, offer, clientTools });
  const refusals = new Refusals(db, model);
  const steps = new Steps({ db, audit, messages, windows, turns, active, model, requests, refusals, hooks });
  const calls = new ToolCalls(toolbox, hooks, waits, active);
  const loop = new TurnLoop({ db, turns, active, messages, windows, requests, steps, calls });
  const queue = new TurnQueue(turns, active, loop);
  const erasables = [overflow, new TranscriptErasure(db, messages)];
  return {
    turns,
    queue,
    chat,
    agents,
    outcomes,
    cancellation,
    resumer,
    offer,
    toolbox,
    transcript,
    media,
    sockets,
    erasables,
  };
}
