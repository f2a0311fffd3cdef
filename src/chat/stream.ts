// A turn as the AI SDK's UI message stream, from its start, whenever the reader joins.
import { getToolName, isToolUIPart, type UIMessage, type UIMessageChunk } from "ai";
import type { Turn } from "../contract/operations/chat.ts";
import type { Conversation } from "./engine.ts";

const KEEP_ALIVE_MS = 15_000;

/** The chunks that would build these parts. */
function chunksOf(parts: UIMessage["parts"]): UIMessageChunk[] {
  return parts.flatMap((part, index): UIMessageChunk[] => {
    const id = `stored-${index}`;
    if (part.type === "step-start") return [{ type: "start-step" }];
    if (part.type === "text" || part.type === "reasoning")
      return [
        { type: `${part.type}-start`, id },
        { type: `${part.type}-delta`, id, delta: part.text },
        { type: `${part.type}-end`, id },
      ];
    if (!isToolUIPart(part)) return [];
    const { toolCallId, input } = part;
    const called: UIMessageChunk = { type: "tool-input-available", toolCallId, toolName: getToolName(part), input };
    if (part.state === "output-available")
      return [called, { type: "tool-output-available", toolCallId, output: part.output }];
    return part.state === "output-error"
      ? [called, { type: "tool-output-error", toolCallId, errorText: part.errorText }]
      : [called];
  });
}

export interface Followed {
  id: string;
  conversation: Conversation;
  /** The turn's answer as it is stored now. */
  stored: () => UIMessage | undefined;
  ended: Promise<Turn>;
}

export async function streamTurn({ id, conversation, stored, ended }: Followed): Promise<ReadableStream<Uint8Array>> {
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  const encoder = new TextEncoder();
  // A reader that leaves does not stop the turn.
  const write = (text: string): void => void writer.write(encoder.encode(text)).catch(() => undefined);
  const send = (chunk: UIMessageChunk): void => write(`data: ${JSON.stringify(chunk)}\n\n`);
  let started = false;
  // The loop frames each model call as a message, and may try again after an error. The reader gets one message.
  const forward = (chunk: UIMessageChunk): void => {
    if (
      chunk.type === "finish" ||
      chunk.type === "error" ||
      chunk.type === "abort" ||
      (chunk.type === "start" && started)
    )
      return;
    started = true;
    send(chunk);
  };

  const inFlight = await conversation.inFlight();
  const message = stored();
  if (message) [{ type: "start", messageId: message.id } as const, ...chunksOf(message.parts)].forEach(forward);
  if (inFlight?.operationId === id) inFlight.chunks.forEach(forward);
  const unsubscribe = conversation.subscribe(
    (event) => event.type === "chunk" && event.operationId === id && forward(event.chunk),
  );
  const timer = setInterval(() => write(": waiting\n\n"), KEEP_ALIVE_MS);
  void ended
    .then(({ status, error, approvals }) => {
      forward({ type: "start" });
      if (error) send({ type: "error", errorText: error.message });
      else if (status === "cancelled") send({ type: "abort" });
      else send({ type: "finish", messageMetadata: { turnId: id, status, approvals } });
      write("data: [DONE]\n\n");
    }, console.error)
    .finally(() => {
      unsubscribe();
      clearInterval(timer);
      writer.close().catch(() => undefined);
    });
  return readable;
}
