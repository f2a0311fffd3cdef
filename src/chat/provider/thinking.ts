// Claude binds each block of its thinking to all that came before it in the request, and refuses a request in which that
// has changed. So a block is stored with the digest of what it followed, and is sent only after the same.
import type { ReasoningUIPart, UIMessage } from "ai";
import { isSaid } from "../transcript/messages.ts";

type Parts = UIMessage["parts"];

const sealOf = ({ providerMetadata }: ReasoningUIPart): unknown =>
  providerMetadata?.anthropic?.signature ?? providerMetadata?.anthropic?.redactedData;

export function bindThinking(step: Parts, prefix: string): Parts {
  return step.map((part) =>
    part.type === "reasoning" && sealOf(part)
      ? { ...part, providerMetadata: { ...part.providerMetadata, whittle: { prefix } } }
      : part,
  );
}

/**
 * A name for the thinking of a step that follows `prefix`, if it may be sent. It goes whole or not at all. Other
 * providers' has no seal, and some of them want it back.
 */
export function sendableThinking(step: Parts, prefix: string, isBound: boolean): string | undefined {
  const blocks = step.filter((part) => part.type === "reasoning");
  if (blocks.length === 0) return undefined;
  if (!isBound) return blocks.some(sealOf) ? undefined : "reasoning";
  const isFresh = blocks.every((block) => sealOf(block) && block.providerMetadata?.whittle?.prefix === prefix);
  // A message may not end in thinking, and what comes before a block in its own message is bound too.
  const last = step.indexOf(blocks.at(-1)!);
  const isIntact =
    step.slice(last).some(isSaid) && step.slice(0, last).every((part) => part.type !== "text" || isSaid(part));
  return isFresh && isIntact ? `thinking ${String(sealOf(blocks[0]!))}` : undefined;
}
