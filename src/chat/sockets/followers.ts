// What the clients of useAgentChat are sent as a turn runs. One that joins in the middle is offered the turn, and once it
// accepts is sent the answer so far, and then the rest.
import type { Connection } from "agents/lifecycle";
import type { UIMessageChunk } from "ai";
import type { ActiveTurns, TurnEvent } from "../active-turns.ts";
import type { Chat } from "../chat.ts";
import { NOT_WAITING } from "../loop/turn.ts";
import { MAIN } from "../transcript/messages.ts";
import type { Ending, Turns } from "../turns.ts";

/** What is known of one connection. It is lost if the session hibernates, which it does not while a turn runs. */
interface Follower {
  /** It was offered the running turn, and is sent none of it until it accepts. */
  isOffered?: boolean;
  /** It has asked for a turn that is still queued. */
  probe?: { probeId?: string };
  /** It was sent the answer from its start. For the others, a turn may add to a message that they have. */
  hasReplay?: boolean;
}

export function send(connection: Connection, type: string, fields: object = {}): void {
  if (connection.readyState === WebSocket.OPEN)
    connection.send(JSON.stringify({ type: `cf_agent_${type}`, ...fields }));
}

export function sendError(connection: Connection, id: string | undefined, message: string): void {
  send(connection, "use_chat_response", { id, body: message, done: true, error: true, outcome: "error" });
}

export class Followers {
  readonly #followers = new Map<string, Follower>();
  /** By turn: the connection that asked for it. */
  readonly #askers = new Map<string, string>();
  #running: { id: string; isContinuation: boolean; hasStarted: boolean } | undefined;

  constructor(
    private readonly connections: () => Connection[],
    private readonly chat: Chat,
    private readonly turns: Turns,
    active: ActiveTurns,
  ) {
    active.subscribe((event) => event.turn.conversation === MAIN && this.#hear(event));
  }

  welcome(connection: Connection): void {
    send(connection, "chat_messages", { messages: this.chat.recent(), connect: true });
    const last = this.turns.latest(MAIN);
    if (this.#running) this.#offer(connection, this.#running.id);
    else if (last?.status === "failed") sendError(connection, last.id, last.error ?? "");
  }

  forget({ id }: Connection): void {
    this.#followers.delete(id);
  }

  /** Runs `queue`, which queues the turn `id` for a connection. One that has ended already is only reported. */
  ask(connection: Connection, id: string, queue: () => void): void {
    const known = this.turns.get(id);
    if (known?.conversation === MAIN && known.status !== "open") {
      const { status, error } = known;
      return this.#sendEnd([connection], id, status === "failed" ? { status, error: error ?? "" } : { status });
    }
    this.#askers.set(id, connection.id);
    try {
      queue();
    } catch (error) {
      this.#askers.delete(id);
      throw error;
    }
  }

  /** Answers a connection that asks whether there is a turn to follow. */
  probe(connection: Connection, probeId: string | undefined): void {
    if (this.#running) return this.#offer(connection, this.#running.id, probeId);
    const isQueued = this.turns.open(MAIN).length > 0;
    this.#of(connection).probe = isQueued ? { probeId } : undefined;
    if (isQueued) send(connection, "stream_pending", { probeId });
    else send(connection, "stream_resume_none", { reason: "idle", probeId });
  }

  /** For a connection that has accepted a turn. */
  replay(connection: Connection, id: string): void {
    const follower = this.#of(connection);
    follower.isOffered = false;
    if (this.#running?.id !== id)
      return send(connection, "use_chat_response", { id, body: "", done: true, replay: true });
    // The AI SDK builds a resumed message from nothing, so the stored steps are sent too.
    follower.hasReplay = true;
    const fields = { id, done: false, replay: true };
    for (const [seq, chunk] of this.chat.soFar(id).entries())
      send(connection, "use_chat_response", { ...fields, body: JSON.stringify(chunk), seq });
    send(connection, "use_chat_response", { ...fields, body: "", replayComplete: true });
  }

  announce(to = this.connections()): void {
    const messages = to.length > 0 ? this.chat.recent() : [];
    for (const connection of to) send(connection, "chat_messages", { messages });
  }

  #hear(event: TurnEvent): void {
    if (event.type === "started") this.#started(event.turn.id, event.isContinuation);
    else if (event.type === "chunk") this.#sendChunk(event.chunk);
    else this.#ended(event.turn.id, event.ending);
  }

  #started(id: string, isContinuation: boolean): void {
    this.#running = { id, isContinuation, hasStarted: false };
    const asker = this.#askers.get(id);
    const connections = this.connections();
    this.announce(connections.filter((connection) => connection.id !== asker));
    for (const connection of connections) {
      const { probe } = this.#of(connection);
      // A client that sends a tool's result does not know the id of the turn that follows.
      if (probe || (isContinuation && connection.id === asker)) this.#offer(connection, id, probe?.probeId);
    }
  }

  #sendChunk(chunk: UIMessageChunk): void {
    const running = this.#running;
    if (!running || (chunk.type === "start" && running.hasStarted)) return;
    running.hasStarted ||= chunk.type === "start";
    for (const connection of this.connections()) {
      const { isOffered, hasReplay } = this.#of(connection);
      const fields = { id: running.id, done: false, continuation: (running.isContinuation && !hasReplay) || undefined };
      if (!isOffered) send(connection, "use_chat_response", { ...fields, body: JSON.stringify(chunk) });
    }
  }

  #ended(id: string, ending: Ending): void {
    const connections = this.connections();
    const running = this.#running?.id === id ? this.#running : undefined;
    if (running && ending.status === "completed") this.#sendChunk({ type: "finish" });
    this.#askers.delete(id);
    // A turn that never ran was skipped.
    const isSkipped = ending === NOT_WAITING || (ending.status === "cancelled" && !running);
    this.#sendEnd(connections, id, isSkipped ? undefined : ending, running?.isContinuation);
    if (running) this.#running = undefined;
    for (const connection of connections) {
      const { probe } = this.#of(connection);
      if (running) this.#followers.set(connection.id, { probe });
      if (probe) this.probe(connection, probe.probeId);
    }
  }

  #sendEnd(to: Connection[], id: string, ending: Ending | undefined, isContinuation = false): void {
    const outcome = ending
      ? { completed: "completed", cancelled: "aborted", failed: "error" }[ending.status]
      : "skipped";
    const failure = ending?.status === "failed" ? { body: ending.said ?? ending.error, error: true } : { body: "" };
    this.announce(to);
    for (const connection of to)
      send(connection, "use_chat_response", {
        id,
        done: true,
        outcome,
        continuation: isContinuation || undefined,
        ...failure,
      });
  }

  #offer(connection: Connection, id: string, probeId?: string): void {
    this.#followers.set(connection.id, { isOffered: true });
    send(connection, "stream_resuming", { id, probeId });
  }

  #of({ id }: Connection): Follower {
    if (!this.#followers.has(id)) this.#followers.set(id, {});
    return this.#followers.get(id)!;
  }
}
