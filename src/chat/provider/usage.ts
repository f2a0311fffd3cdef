import type { LanguageModelUsage } from "ai";
import type { Usage } from "../../contract/operations/chat.ts";

const plus = (sum = 0, more = 0): number => sum + (Number.isFinite(more) && more > 0 ? Math.round(more) : 0);

/** The sum with one more call, whose provider may have reported nothing. */
export function addUsage(sum: Usage | undefined, call: LanguageModelUsage | undefined): Usage {
  return {
    modelCalls: plus(sum?.modelCalls, 1),
    unreportedCalls: plus(sum?.unreportedCalls, call?.inputTokens || call?.outputTokens ? 0 : 1),
    inputTokens: plus(sum?.inputTokens, call?.inputTokens),
    cacheReadTokens: plus(sum?.cacheReadTokens, call?.inputTokenDetails.cacheReadTokens),
    cacheWriteTokens: plus(sum?.cacheWriteTokens, call?.inputTokenDetails.cacheWriteTokens),
    outputTokens: plus(sum?.outputTokens, call?.outputTokens),
    reasoningTokens: plus(sum?.reasoningTokens, call?.outputTokenDetails.reasoningTokens),
  };
}
