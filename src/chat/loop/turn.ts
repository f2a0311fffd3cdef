// A turn, from its opening to its end: the model is called, its tool calls are run, and so on until it has answered.
// What comes next is always read from what is stored, so a turn that a crash cut short enters the same loop.
import { getToolName, type UIMessage } from "ai";
import { LIMITS } from "../../../capabilities/limits.ts";
import type { Database } from "../../storage/database.ts";
import type { ActiveTurn, ActiveTurns } from "../active-turns.ts";
import type { Messages, Node } from "../transcript/messages.ts";
import type { Windows } from "../transcript/window.ts";
import type { ClientResult, Ending, Progress, TurnRow, Turns } from "../turns.ts";
import { Answer, openCallsIn, withResult } from "./answer.ts";
import type { ToolCalls } from "./calls.ts";
import type { Requests } from "./requests.ts";
import type { Steps } from "./step.ts";

export interface TurnLoopDependencies {
  db: Database;
  turns: Turns;
  active: ActiveTurns;
  messages: Messages;
  windows: Windows;
  requests: Requests;
  steps: Steps;
  calls: ToolCalls;
}

const failure = (error: string): Ending => ({ status: "failed", error });

export const NOT_WAITING = failure("No client tool call with that id is waiting.");
const OUT_OF_STEPS = failure(
  `The turn was stopped after ${LIMITS.chatSteps} model calls. Send a message to have it go on.`,
);

const progressFrom = (askedId: string, answerId: string = crypto.randomUUID()): Progress => ({
  askedId,
  answerId,
  steps: 0,
  interruptions: 0,
  isAnswered: false,
  started: [],
});

export class TurnLoop {
  constructor(private readonly deps: TurnLoopDependencies) {}

  async run(active: ActiveTurn): Promise<Ending> {
    const { db, turns, messages, steps, calls } = this.deps;
    const { turn, run } = active;
    const stored = turns.progress(turn.id);
    const opened = stored ?? db.transaction(() => this.#open(turn));
    if ("status" in opened) return opened;

    const answer = new Answer(db, turns, messages, turn, opened);
    const lost = stored && (await steps.recover(active, answer));
    this.deps.active.emit({ type: "started", turn, isContinuation: !!answer.node });
    const ending =
      lost ??
      (await this.#loop(active, answer).catch((error: unknown): Ending => {
        if (!run.isStopped) throw error;
        return { status: "cancelled" };
      }));
    if (ending.status === "completed") return ending;
    const error = `The turn ${ending.status === "failed" ? "failed" : "was cancelled"} before this call had a result.`;
    for (const call of openCallsIn(answer.parts)) calls.settle(active, answer, call, { error });
    return ending;
  }

  async #loop(active: ActiveTurn, answer: Answer): Promise<Ending> {
    const { requests, steps, calls } = this.deps;
    while (!active.run.isStopped) {
      if (answer.progress.error) return failure(answer.progress.error);
      const open = openCallsIn(answer.parts);
      const clients = open.length > 0 ? requests.clientToolsOf(active.turn.conversation) : [];
      const own = open.filter((call) => !clients.some(({ name }) => name === getToolName(call)));
      if (own.length > 0) await calls.run(active, answer, own);
      else if (open.length > 0 || answer.progress.isAnswered) return { status: "completed" };
      else if (answer.progress.steps >= LIMITS.chatSteps) return OUT_OF_STEPS;
      else {
        const ending = await steps.take(active, answer);
        if (ending) return ending;
      }
    }
    return { status: "cancelled" };
  }

  /** Puts what the turn starts from into the transcript. Gives its ending if that leaves the model nothing to do. */
  #open({ id, conversation }: TurnRow): Progress | Ending {
    const { turns, messages, windows } = this.deps;
    const opening = turns.takeOpening(id);
    if (!opening) return failure("The server stopped before this turn began. Send it again.");
    if ("role" in opening && messages.find(opening.id))
      return failure("That message was already sent. Give a new one a new id.");
    const again = "askedId" in opening && messages.find(opening.askedId);
    if (again) windows.uncut(again);
    const opened =
      "toolCallId" in opening
        ? this.#takeResult(id, conversation, opening)
        : progressFrom("role" in opening ? this.#append(conversation, opening).id : opening.askedId);
    if (!("status" in opened)) turns.setProgress(id, opened);
    return opened;
  }

  #append(conversation: string, message: UIMessage): Node {
    const { messages } = this.deps;
    return messages.append(conversation, message, messages.leaf(conversation));
  }

  #takeResult(id: string, conversation: string, { toolCallId, result, goesOn }: ClientResult): Progress | Ending {
    const { turns, messages, windows } = this.deps;
    const leaf = messages.leaf(conversation);
    for (const node of windows.recent(leaf).toReversed()) {
      const { parts } = messages.read(node);
      const open = openCallsIn(parts);
      const call = open.find((each) => each.toolCallId === toolCallId);
      if (!call) continue;
      messages.update(node, withResult(parts, call, result));
      turns.setAnswer(id, node.id);
      if (!goesOn || open.length > 1 || node.seq !== leaf?.seq) return { status: "completed" };
      return progressFrom(messages.at(node.parent)?.id ?? "", node.id);
    }
    return NOT_WAITING;
  }
}
