// The only user of ThinkHarness, which supplies the durable queue of turns, the loop and its recovery. It is given our
// transcript in place of its own, whose branches end at 10,000 messages and are read whole for each model call.
import { classifyContextOverflow, ThinkHarness, type ThinkHarnessHooks } from "agents/harness/think";
import type { ToolSet, UIMessage } from "ai";
import { LIMITS } from "../../capabilities/limits.ts";
import { wasDropped } from "./models.ts";

export type {
  ThinkHarness as Harness,
  ThinkOperationResult as Ending,
  ThinkSession as Conversation,
} from "agents/harness/think";

/** One conversation's messages, as the loop reads and writes them. */
export interface Store {
  get(id: string): UIMessage | undefined;
  latest(): UIMessage | undefined;
  window(leafId?: string): UIMessage[];
  /** Runs inside the loop's transaction. */
  put(message: UIMessage, parentId?: string): void;
  halve(): void;
}

type Hooks = Required<Pick<ThinkHarnessHooks, "beforeTurn" | "onStepFinish" | "onError" | "onTurnEnd">>;

export interface LoopCallbacks extends Hooks {
  store(conversation: string): Store;
  tools(conversation: string): ToolSet;
}

/** The harness must exist before its object starts, and the loop only once that is awake. */
export function createHarness(awake: () => Promise<LoopCallbacks>): ThinkHarness {
  let loop: LoopCallbacks | undefined;
  const ready = async (): Promise<LoopCallbacks> => (loop ??= await awake());
  class Woken extends ThinkHarness {
    // The two ways in which work starts. Its writes are synchronous, so they cannot wait for the loop themselves.
    override async enqueue(...args: Parameters<ThinkHarness["enqueue"]>): ReturnType<ThinkHarness["enqueue"]> {
      await ready();
      return super.enqueue(...args);
    }

    override async onJob(...args: Parameters<ThinkHarness["onJob"]>): ReturnType<ThinkHarness["onJob"]> {
      await ready();
      return super.onJob(...args);
    }
  }
  return new Woken({
    model: () => Promise.reject(new Error("beforeTurn names the model.")),
    tools: async ({ session }) => (await ready()).tools(session),
    maxSteps: LIMITS.chatSteps,
    recovery: { maxAttempts: LIMITS.chatRetries },
    hooks: {
      beforeTurn: async (context) => (await ready()).beforeTurn(context),
      onStepFinish: async (context) => (await ready()).onStepFinish(context),
      onError: async (error, context) => (await ready()).onError(error, context),
      onTurnEnd: async (context) => (await ready()).onTurnEnd(context),
      classifyError: (error) => (wasDropped(error) ? "retry" : classifyContextOverflow(error)),
    },
    configureSession(handle, conversation) {
      const store = async (): Promise<Store> => (await ready()).store(conversation);
      Object.assign(handle, {
        getMessage: async (id: string) => (await store()).get(id) ?? null,
        getLatestLeaf: async () => (await store()).latest() ?? null,
        getHistory: async ({ leafId }: { leafId?: string } = {}) => (await store()).window(leafId),
        compact: async () => (await store()).halve(),
        __DO_NOT_USE_WILL_BREAK__sync: () => ({
          abandon: () => undefined,
          upsert(message: UIMessage, { parentId }: { parentId?: string }) {
            loop!.store(conversation).put(message, parentId);
            return { after: () => undefined };
          },
        }),
      });
    },
  });
}

/** The harness keeps every turn that has ended. Ours are the record, so only the latest stay. */
export const PRUNE_HARNESS = `DELETE FROM cf_think_harness_store_operations WHERE status IN ('done', 'unanswered')
  AND seq < (SELECT max(seq) FROM cf_think_harness_store_operations) - ${2 * LIMITS.queuedTurns}`;
