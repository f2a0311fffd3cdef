// One step of a turn: a call of the model, made again while there is a cure for its failure, and stored however it ends.
import { getToolName, isToolUIPart, type UIMessage, type UIMessageChunk } from "ai";
import { LIMITS } from "../../../capabilities/limits.ts";
import type { ActiveTurn, ActiveTurns } from "../active-turns.ts";
import type { ChatHooks } from "../hooks.ts";
import { callModel, type Reply } from "../provider/call.ts";
import { isOverflow, isPassing } from "../provider/errors.ts";
import type { Model } from "../provider/model.ts";
import { type Refusals, suspectsOf } from "../provider/refusals.ts";
import { type ModelRequest, requestOf } from "../provider/request.ts";
import { bindThinking } from "../provider/thinking.ts";
import { Compactor, type CompactorDependencies } from "../transcript/compactor.ts";
import { isSaid, textOf } from "../transcript/messages.ts";
import type { Ending, Progress } from "../turns.ts";
import type { Answer } from "./answer.ts";
import { ChunkLog, partsFrom } from "./chunks.ts";
import type { Requests } from "./requests.ts";

export interface StepDependencies extends CompactorDependencies {
  active: ActiveTurns;
  requests: Requests;
  refusals: Refusals;
  hooks: ChatHooks;
}

type Parts = UIMessage["parts"];

const FIRST_WAIT_MS = 250;

const CUT_OFF = "The model's answer was cut off several times over. Send a message to have it go on.";
const TOO_LONG =
  "The model kept reaching its limit on output. Send a message to have it go on, or raise WHITTLE_MODEL_MAX_TOKENS.";
const REFUSED =
  "The model refused, or its provider's filter stopped the answer. Put the request another way, or regenerate from an earlier message.";
const EMPTY = "The model gave an empty answer. Regenerate it, or send another message.";
const NO_ROOM =
  "Nothing more can be left out of the conversation. Send a shorter message, put long text into a file, shorten the context blocks, or lower WHITTLE_MODEL_MAX_TOKENS.";
const CALL_CUT_OFF = "This call was cut off by the limit on your output, and did not run. Send less at once.";

const failure = (error: string, said?: string): Ending => ({ status: "failed", error, said });

function refusalOf(model: Model): Ending | undefined {
  try {
    model.checkQuota();
    return undefined;
  } catch (error) {
    return failure((error as Error).message);
  }
}

function withCutOffCalls(parts: Parts): Parts {
  return parts.map((part) =>
    isToolUIPart(part) && part.state === "output-error" ? { ...part, errorText: CALL_CUT_OFF } : part,
  );
}

export class Steps {
  constructor(private readonly deps: StepDependencies) {}

  /** Keeps what a crash cut short. It counts as an interruption, so that a turn which crashes its session ends. */
  async recover(active: ActiveTurn, answer: Answer): Promise<Ending | undefined> {
    const log = new ChunkLog(this.deps.db, active.turn.id);
    const parts = await partsFrom(log.read());
    const interruptions = answer.progress.interruptions + 1;
    this.deps.db.transaction(() => {
      log.clear();
      answer.addStep(parts, { interruptions });
    });
    return interruptions > LIMITS.chatRetries ? failure(CUT_OFF) : undefined;
  }

  /** Gives the turn's ending, if it cannot go on. */
  async take(active: ActiveTurn, answer: Answer): Promise<Ending | undefined> {
    const { db, model, refusals } = this.deps;
    const { turn, run } = active;
    const log = new ChunkLog(db, turn.id);
    const compactor = new Compactor(this.deps, answer.node ?? answer.asked, active);
    // What is left out on suspicion. It is blamed for good only if the request then passes.
    const suspects = new Set<string>();
    await compactor.ifFull();
    while (!run.isStopped) {
      const refusal = refusalOf(model);
      if (refusal) return refusal;
      const conversation = await this.deps.requests.next(active, answer, compactor.window);
      const request = requestOf(conversation, model, (thing) => suspects.has(thing) || refusals.has(thing));
      if (request.isCrowded && (await compactor.halve({ keepsLast: true }))) continue;

      const reply = await callModel(model, request, run.signal, (chunk) => this.#hear(active, answer, log, chunk));
      const parts = bindThinking(await partsFrom(active.chunks), request.prefix);
      const { error } = reply;
      if (reply.finish || parts.length > 0) model.charge(reply.usage, [request.system, request.messages, parts]);
      if (reply.finish === "stop" || parts.length > 0) {
        refusals.add(suspects);
        compactor.keep();
      }
      if (error === undefined || parts.length > 0) return this.#conclude(active, answer, log, reply, parts);

      active.chunks = [];
      log.clear();
      if (isOverflow(error)) {
        if (await compactor.halve({ keepsLast: false })) continue;
        return failure(`${model.explain(error)} ${NO_ROOM}`);
      }
      if (!this.#suspect(error, request, suspects)) return this.#conclude(active, answer, log, reply, parts);
    }
    return undefined;
  }

  #hear(active: ActiveTurn, answer: Answer, log: ChunkLog, chunk: UIMessageChunk): void {
    // Not before the provider has answered, or a refusal would leave followers an empty message.
    if (active.chunks.length === 0 && chunk.type !== "start")
      this.#hear(active, answer, log, { type: "start", messageId: answer.id });
    active.chunks.push(chunk);
    log.add(chunk);
    this.deps.active.emit({ type: "chunk", turn: active.turn, chunk });
  }

  /** Gives whether the refusal points at anything more that can be left out. */
  #suspect(error: unknown, request: ModelRequest, suspects: Set<string>): boolean {
    const before = suspects.size;
    for (const thing of suspectsOf(error, request)) suspects.add(thing);
    return suspects.size > before;
  }

  async #conclude(
    active: ActiveTurn,
    answer: Answer,
    log: ChunkLog,
    reply: Reply,
    parts: Parts,
  ): Promise<Ending | undefined> {
    const { db, turns, model, hooks } = this.deps;
    const { turn, run } = active;
    const { error, finish, usage } = reply;
    const store = (change: Partial<Progress>, step = parts): void => {
      db.transaction(() => {
        log.clear();
        answer.addStep(step, change);
        if (finish || parts.length > 0) turns.addUsage(turn.id, usage);
      });
      active.chunks = [];
    };
    const { steps } = answer.progress;
    const interruptions = answer.progress.interruptions + 1;

    if (error !== undefined || !finish) {
      store({ interruptions });
      if (run.isStopped) return undefined;
      if (error === undefined && interruptions > LIMITS.chatRetries) return failure(CUT_OFF);
      if (error !== undefined && (interruptions > LIMITS.chatRetries || !isPassing(error, parts.length > 0)))
        return failure(model.explain(error), model.quote(error));
      await scheduler.wait(FIRST_WAIT_MS * 3 ** (interruptions - 1), { signal: run.signal });
      return undefined;
    }

    const calls = parts.filter(isToolUIPart);
    if (finish === "length") {
      const error = interruptions > LIMITS.chatRetries ? TOO_LONG : undefined;
      store({ steps: steps + 1, interruptions, error }, withCutOffCalls(parts));
    } else {
      const isEmpty = !parts.some(isSaid) && !answer.parts.some(isSaid);
      const error = finish === "refusal" ? REFUSED : isEmpty ? EMPTY : undefined;
      store({ steps: steps + 1, interruptions: 0, isAnswered: calls.length === 0, error });
    }
    await hooks.tell("afterStep", { step: steps, text: textOf({ parts }), tools: calls.map(getToolName) }, run);
    return undefined;
  }
}
