// What a running turn has in memory, and how others follow it. A conversation has one such turn at a time.
import type { UIMessageChunk } from "ai";
import type { Run, Runs } from "../kernel/run.ts";
import type { Prompt } from "./prompts.ts";
import type { Ending, TurnRow, Turns } from "./turns.ts";

export interface ActiveTurn {
  turn: TurnRow;
  /** Above all that it does. */
  run: Run;
  /** One that is not recorded lives only here. */
  prompt?: Prompt;
  /** What the model has sent since its answer was last stored. */
  chunks: UIMessageChunk[];
}

export type TurnEvent = { turn: TurnRow } & (
  | { type: "started"; isContinuation: boolean }
  | { type: "chunk"; chunk: UIMessageChunk }
  | { type: "ended"; ending: Ending }
);

export class ActiveTurns {
  readonly #active = new Map<string, ActiveTurn>();
  readonly #listeners = new Set<(event: TurnEvent) => void>();

  constructor(
    private readonly turns: Turns,
    private readonly runs: Runs,
  ) {}

  in(conversation: string): ActiveTurn | undefined {
    return this.#active.get(conversation);
  }

  find({ id, conversation }: TurnRow): ActiveTurn | undefined {
    const active = this.in(conversation);
    return active?.turn.id === id ? active : undefined;
  }

  start(turn: TurnRow): ActiveTurn {
    const active = { turn, run: this.runs.start(turn.caller), chunks: [] };
    this.#active.set(turn.conversation, active);
    return active;
  }

  /** Ends a turn, be it running or still queued. */
  finish(turn: TurnRow, ending: Ending): void {
    const active = this.find(turn);
    if (active) this.#active.delete(turn.conversation);
    active?.run.end();
    this.turns.end(turn, ending);
    this.emit({ type: "ended", turn, ending });
  }

  /** Resolves once the turn is no longer open. */
  async ended(id: string): Promise<void> {
    if (this.turns.get(id)?.status !== "open") return;
    const { promise, resolve } = Promise.withResolvers<void>();
    const unsubscribe = this.subscribe(({ type, turn }) => type === "ended" && turn.id === id && resolve());
    await promise;
    unsubscribe();
  }

  /** The result removes `listener`. */
  subscribe(listener: (event: TurnEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  emit(event: TurnEvent): void {
    for (const listener of this.#listeners) {
      // A follower's fault is not the turn's.
      try {
        listener(event);
      } catch (error) {
        console.error(error);
      }
    }
  }
}
