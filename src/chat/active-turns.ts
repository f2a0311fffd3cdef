// What a turn has in memory while it is open: its run, above all that it does, and its prompt.
import { LIMITS } from "../../capabilities/limits.ts";
import type { Run, Runs } from "../kernel/run.ts";
import type { Database } from "../storage/database.ts";
import { type Ending, PRUNE_HARNESS } from "./engine.ts";
import type { Prompt } from "./prompts.ts";
import type { TurnRow, Turns } from "./turns.ts";

export interface ActiveTurn {
  run: Run;
  /** One that is not recorded lives only here. */
  prompt?: Prompt;
  isOutOfSteps?: boolean;
}

const REASONS: Record<string, string> = {
  interrupted: "The model's answer was cut off several times over. Send a message to try again.",
  not_waiting: "No client tool call with that id is waiting.",
  not_client_tool: "That call is not a client tool's.",
  not_found: "There is no such user message to answer.",
  empty: "That message was already sent. Give a new one a new id.",
};

const OUT_OF_STEPS = `The turn was stopped after ${LIMITS.chatSteps} model calls. Send a message to have it go on.`;

export class ActiveTurns {
  readonly #active = new Map<string, ActiveTurn>();

  constructor(
    private readonly db: Database,
    private readonly turns: Turns,
    private readonly runs: Runs,
  ) {}

  /** For a turn that has ended, the run has too. */
  of({ id, caller, status }: TurnRow): ActiveTurn {
    const active = this.#active.get(id) ?? { run: this.runs.start(caller) };
    if (status === "open") this.#active.set(id, active);
    else active.run.end();
    return active;
  }

  /** Records how the harness says that a turn ended. The first time counts. */
  finish(ending: Ending): void {
    const { turns } = this;
    const { operationId, status } = ending;
    const active = this.#active.get(operationId);
    this.#active.delete(operationId);
    active?.run.end();
    const turn = turns.get(operationId);
    if (turn?.status !== "open") return;
    const reason = (status === "unanswered" && ending.reason) || "";
    if (status === "done" && active?.isOutOfSteps) turns.end(turn, "failed", OUT_OF_STEPS);
    else if (status === "done") turns.end(turn, "completed");
    else if (reason === "aborted" || reason === "withdrawn") turns.end(turn, "cancelled");
    else turns.end(turn, "failed", turn.error ?? REASONS[reason] ?? reason);
    this.db.run(PRUNE_HARNESS);
  }
}
