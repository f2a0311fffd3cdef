// The message that a turn writes, with how far the turn has got. Each change commits both together.
import { isToolUIPart, type UIMessage } from "ai";
import { isFailure, type ModelResult, modelText } from "../../contract/model-result.ts";
import type { Database } from "../../storage/database.ts";
import { type CallPart, lastStepOf, type Messages, type Node } from "../transcript/messages.ts";
import type { CallResult, Progress, TurnRow, Turns } from "../turns.ts";

type Parts = UIMessage["parts"];

/** An output is marked, so that a client tool's is never read as one of ours. */
export function resultOf(result: ModelResult): CallResult {
  return isFailure(result) ? { error: modelText(result) } : { output: { ...result, whittle: true } };
}

/** The calls of the latest step that have no result. */
export function openCallsIn(parts: Parts): CallPart[] {
  return lastStepOf(parts)
    .filter(isToolUIPart)
    .filter(({ state }) => state === "input-available");
}

export function withResult(parts: Parts, call: CallPart, result: CallResult): Parts {
  const settled =
    "error" in result
      ? { state: "output-error", errorText: result.error, output: undefined }
      : { state: "output-available", output: result.output, errorText: undefined };
  return parts.map((part) => (part === call ? ({ ...call, ...settled } as CallPart) : part));
}

export class Answer {
  #parts: Parts;
  #progress: Progress;

  constructor(
    private readonly db: Database,
    private readonly turns: Turns,
    private readonly messages: Messages,
    private readonly turn: TurnRow,
    progress: Progress,
  ) {
    this.#progress = progress;
    const { node } = this;
    this.#parts = node ? messages.read(node).parts : [];
  }

  get id(): string {
    return this.#progress.answerId;
  }

  get progress(): Readonly<Progress> {
    return this.#progress;
  }

  get parts(): Parts {
    return this.#parts;
  }

  /** Undefined until any of it is stored. */
  get node(): Node | undefined {
    return this.messages.find(this.id);
  }

  /** The message that it answers. */
  get asked(): Node {
    return this.messages.at(this.node?.parent) ?? this.messages.get(this.#progress.askedId, this.turn.conversation);
  }

  save(change: Partial<Progress>, parts = this.#parts): void {
    const { db, turns, messages, turn, id } = this;
    const progress = { ...this.#progress, ...change };
    db.transaction(() => {
      turns.setProgress(turn.id, progress);
      if (parts === this.#parts) return;
      const { node } = this;
      if (node) messages.update(node, parts);
      else messages.append(turn.conversation, { id, role: "assistant", parts }, this.asked);
      turns.setAnswer(turn.id, id);
    });
    this.#progress = progress;
    this.#parts = parts;
  }

  addStep(step: Parts, change: Partial<Progress>): void {
    this.save(change, step.length > 0 ? [...this.#parts, { type: "step-start" }, ...step] : this.#parts);
  }

  settle(call: CallPart, result: CallResult): void {
    const started = this.#progress.started.filter((id) => id !== call.toolCallId);
    this.save({ started }, withResult(this.#parts, call, result));
  }
}
