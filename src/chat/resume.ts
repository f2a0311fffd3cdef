// Goes on with each idle conversation whose paused calls have an outcome.
import pLimit from "p-limit";
import type { Tokens } from "../kernel/tokens.ts";
import type { Database } from "../storage/database.ts";
import type { Cancellation } from "./cancel.ts";
import type { Chat } from "./chat.ts";
import type { Outcomes } from "./outcomes.ts";
import { noteToModel } from "./transcript/messages.ts";
import type { Turns } from "./turns.ts";
import type { Wait, Waits } from "./waits.ts";

export interface ResumerDependencies {
  db: Database;
  tokens: Tokens;
  turns: Turns;
  waits: Waits;
  outcomes: Outcomes;
  chat: Chat;
  cancellation: Cancellation;
}

export class Resumer {
  readonly #oneAtATime = pLimit(1);

  constructor(private readonly deps: ResumerDependencies) {}

  /** Never rejects. */
  resumeDue(): Promise<void> {
    return this.#oneAtATime(() => {
      for (const [conversation, waiting] of Map.groupBy(this.deps.waits.all(), (wait) => wait.conversation))
        this.#resume(conversation, waiting);
    }).catch(console.error);
  }

  #resume(conversation: string, waiting: Wait[]): void {
    const { db, tokens, turns, waits, outcomes, chat, cancellation } = this.deps;
    // The loop rewrites the message that it is working on, so that is left alone until its turn ends.
    if (turns.open(conversation).length > 0) return;
    const left = waiting.filter((wait) => !waits.isOnActiveBranch(wait));
    for (const { target, caller } of left)
      cancellation.withdraw(target, caller, "The conversation has left the branch that asked for it.");
    if (chat.awaitedCalls(conversation).length > 0) return;

    db.transaction(() => {
      const settled = waiting.filter(({ target, caller }) => outcomes.isSettled(target, caller));
      for (const wait of settled) waits.settle(wait, outcomes.of(wait.target, wait.caller));
      const news = settled.filter((wait) => !wait.told && !left.includes(wait));
      const caller = news.map((wait) => wait.caller).findLast((each) => !tokens.hasEnded(each));
      if (!caller) return;
      const text = news.map(({ toolCallId }) => `The call ${toolCallId} waits no longer. Go on from its outcome.`);
      const note = noteToModel(text.join("\n\n"));
      turns.add(note.id, conversation, caller, note);
    });
  }
}
