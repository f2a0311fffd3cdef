// Tells the supervisor of `whittle serve` whose work has the thread, so that it can name the culprit of a hang.
import { traceLine } from "../guest/protocol.ts";

/** Whom a hang or a memory bomb is held against. */
export type Suspect = { session: string } & (
  | { kind: "extension"; extension: string; version: number; digest: string }
  | { kind: "examples"; extension: string; digest: string }
  | { kind: "execution"; executionId: string }
);

export class Trace {
  /** `id` cannot be guessed, so one guest cannot sign another's name. It is undefined where there is no supervisor. */
  constructor(
    suspect: Suspect,
    readonly id: string | undefined,
  ) {
    if (id) console.log(traceLine("name", `${id} ${JSON.stringify(suspect)}`));
  }

  /** For host code that runs a guest's regular expression or walks its schema. */
  run(): void {
    if (this.id) console.log(traceLine("run", this.id));
  }

  idle(): void {
    if (this.id) console.log(traceLine("idle", this.id));
  }
}
