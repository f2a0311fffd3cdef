// Runs each conversation's open turns, oldest first. While there are any the alarm stays set, so that they go on after a
// crash with no request to wake the session.
import { toErrorBody } from "../../contract/errors.ts";
import { HEARTBEAT_MS, type Task } from "../../kernel/scheduler.ts";
import type { ActiveTurns } from "../active-turns.ts";
import type { Ending, Turns } from "../turns.ts";
import type { TurnLoop } from "./turn.ts";

export class TurnQueue implements Task {
  constructor(
    private readonly turns: Turns,
    private readonly active: ActiveTurns,
    private readonly loop: TurnLoop,
  ) {}

  get nextDue(): number | undefined {
    return this.turns.open().length > 0 ? Date.now() + HEARTBEAT_MS : undefined;
  }

  runDue(): void {
    for (const conversation of new Set(this.turns.open().map((turn) => turn.conversation))) this.start(conversation);
  }

  /** Does nothing if one of its turns is running. */
  start(conversation: string): void {
    this.#drain(conversation).catch(console.error);
  }

  async #drain(conversation: string): Promise<void> {
    const { turns, active, loop } = this;
    while (!active.in(conversation)) {
      const [turn] = turns.open(conversation);
      if (!turn) return;
      const ending = await loop
        .run(active.start(turn))
        .catch((error: unknown): Ending => ({ status: "failed", error: toErrorBody(error).message }));
      active.finish(turn, ending);
    }
  }
}
