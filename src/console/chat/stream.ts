// Follows whatever turn is running, whoever started it, and from its start after a reload or a lost connection.
import { useEffect, useState } from "preact/hooks";
import { type Client, createClient, serverEvents } from "../../client/index.ts";
import type { ModelResult } from "../../contract/model-result.ts";
import { useHere } from "../state/here.ts";
import { isVisible, reload } from "../state/server.ts";
import { useStore } from "../state/store.ts";

const RECONNECT_MS = 1000;

/** What the console reads of a part of the AI SDK's UIMessage. */
export interface Part {
  type: string;
  text?: string;
  filename?: string;
  url?: string;
  toolName?: string;
  toolCallId?: string;
  input?: unknown;
  output?: ModelResult;
  errorText?: string;
}

export interface LiveAnswer {
  turnId: string;
  id: string;
  parts: Part[];
}

type Chunk = Part & { messageId?: string; delta?: string };

function withChunk(answer: LiveAnswer, { type, messageId, delta = "", ...fields }: Chunk): LiveAnswer {
  const { parts } = answer;
  const [kind = "", step] = type.split("-");
  const change = (index: number, to: Partial<Part>): LiveAnswer =>
    index === -1 ? answer : { ...answer, parts: parts.with(index, { ...parts[index]!, ...to }) };
  if (type === "start") return { ...answer, id: messageId ?? "" };
  if (kind === "text" || kind === "reasoning") {
    if (step === "start") return { ...answer, parts: [...parts, { type: kind, text: "" }] };
    const index = parts.findLastIndex((part) => part.type === kind);
    return change(index, { text: `${parts[index]?.text}${delta}` });
  }
  if (kind !== "tool") return answer;
  const index = parts.findLastIndex(({ toolCallId }) => toolCallId === fields.toolCallId);
  return index === -1 ? { ...answer, parts: [...parts, { ...fields, type: "dynamic-tool" }] } : change(index, fields);
}

/** Resolves with whether it saw the turn's end. */
async function follow(
  client: Client,
  turnId: string,
  signal: AbortSignal,
  show: (answer: LiveAnswer) => void,
): Promise<boolean> {
  const stream = await createClient({ ...client.options, retries: 0 }).chat.follow(
    { turnId, stream: true },
    { signal },
  );
  let answer: LiveAnswer = { turnId, id: "", parts: [] };
  for await (const { data } of serverEvents(stream)) {
    if (data === "[DONE]") return true;
    answer = withChunk(answer, JSON.parse(data) as Chunk);
    if (answer.parts.length > 0) show(answer);
  }
  return false;
}

export function useLiveAnswer(turnId: string | undefined): LiveAnswer | undefined {
  const { client } = useHere();
  const [answer, setAnswer] = useState<LiveAnswer>();
  const isListening = useStore(isVisible);
  useEffect(() => {
    if (!turnId || !isListening) return;
    const stop = new AbortController();
    const keepFollowing = async (): Promise<void> => {
      // The page's own requests say what is wrong with the connection or the token.
      while (!stop.signal.aborted && !(await follow(client, turnId, stop.signal, setAnswer).catch(() => false)))
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      if (!stop.signal.aborted) await reload();
    };
    void keepFollowing();
    return () => stop.abort();
  }, [client, turnId, isListening]);
  return answer?.turnId === turnId ? answer : undefined;
}
