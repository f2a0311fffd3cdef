// A turn as the AI SDK's UI message stream, from its start, whenever the reader joins.
import { getToolName, isToolUIPart, type UIMessage, type UIMessageChunk } from "ai";
import type { Turn } from "../contract/operations/chat.ts";
import type { ActiveTurns } from "./active-turns.ts";
import type { TurnRow } from "./turns.ts";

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

/** An answer from its start: what is stored of it, and then the step that the model is still writing. */
export function chunksSoFar(stored: UIMessage | undefined, writing: UIMessageChunk[] = []): UIMessageChunk[] {
  if (!stored) return writing;
  const rest = writing.filter(({ type }) => type !== "start");
  return [{ type: "start", messageId: stored.id }, ...chunksOf(stored.parts), ...rest];
}

export interface Followed {
  turn: TurnRow;
  active: ActiveTurns;
  soFar: UIMessageChunk[];
  ended: Promise<Turn>;
}

export function streamTurn({ turn, active, soFar, ended }: Followed): ReadableStream<Uint8Array> {
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  const encoder = new TextEncoder();
  // A reader that leaves does not stop the turn.
  const write = (text: string): void => void writer.write(encoder.encode(text)).catch(() => undefined);
  const send = (chunk: UIMessageChunk): void => write(`data: ${JSON.stringify(chunk)}\n\n`);
  let started = false;
  // Each model call starts a message. The reader gets one.
  const forward = (chunk: UIMessageChunk): void => {
    if (chunk.type === "start" && started) return;
    started = true;
    send(chunk);
  };

  soFar.forEach(forward);
  const unsubscribe = active.subscribe(
    (event) => event.type === "chunk" && event.turn.id === turn.id && forward(event.chunk),
  );
  const timer = setInterval(() => write(": waiting\n\n"), KEEP_ALIVE_MS);
  void ended
    .then(({ id, status, error, approvals, usage }) => {
      forward({ type: "start" });
      if (error) send({ type: "error", errorText: error.message });
      else if (status === "cancelled") send({ type: "abort" });
      else send({ type: "finish", messageMetadata: { turnId: id, status, approvals, usage } });
      write("data: [DONE]\n\n");
    }, console.error)
    .finally(() => {
      unsubscribe();
      clearInterval(timer);
      writer.close().catch(() => undefined);
    });
  return readable;
}
