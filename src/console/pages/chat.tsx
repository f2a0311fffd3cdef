import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { type Message, serverEvents, type Turn } from "../../client/index.ts";
import { Empty, Failure, Header, Load } from "../parts/layout.tsx";
import { MessageView, type Part } from "../parts/message.tsx";
import { collect, may, useAction, useHere, useLoad } from "../session.ts";

const PAGE = 50;

type Usage = NonNullable<Turn["usage"]>;

function usageLine({ modelCalls, unreportedCalls, inputTokens, cacheReadTokens, outputTokens }: Usage): string {
  if (unreportedCalls === modelCalls) return "The provider did not say how many tokens the last answer used.";
  const [read, cached, written] = [inputTokens, cacheReadTokens, outputTokens].map((count) => count.toLocaleString());
  const atLeast = unreportedCalls ? "at least " : "";
  return `The last answer read ${atLeast}${read} tokens (${cached} from the cache) and wrote ${atLeast}${written}.`;
}

/** Builds the answer from its stream, calling `show` as it grows. Gives what it used. */
async function follow(
  stream: ReadableStream<Uint8Array>,
  show: (message: Pick<Message, "id" | "role"> & { parts: Part[] }) => void,
): Promise<Usage | undefined> {
  let usage: Usage | undefined;
  const message = { id: "", role: "assistant" as const, parts: [] as Part[] };
  for await (const { data } of serverEvents(stream)) {
    if (data === "[DONE]") break;
    const { type, messageId, delta, toolName, messageMetadata, ...fields } = JSON.parse(data) as Part & {
      messageId?: string;
      delta?: string;
      toolName?: string;
      messageMetadata?: { usage?: Usage };
    };
    if (type === "error") throw new Error(fields.errorText);
    if (type === "finish") usage = messageMetadata?.usage;
    if (type === "start") message.id = messageId ?? "";
    if (type === "text-start") message.parts.push({ type: "text", text: "" });
    if (type === "text-delta") message.parts.findLast((part) => part.type === "text")!.text! += delta;
    if (type === "tool-input-available") message.parts.push({ ...fields, type: `tool-${toolName}` });
    if (type.startsWith("tool-output"))
      Object.assign(message.parts.find((part) => part.toolCallId === fields.toolCallId) ?? {}, fields);
    show({ ...message });
  }
  return usage;
}

export function Chat(): JSX.Element {
  const { client, me, refresh } = useHere();
  const [count, setCount] = useState(PAGE);
  const [draft, setDraft] = useState("");
  const [live, setLive] = useState<Parameters<Parameters<typeof follow>[1]>[0]>();
  const [usage, setUsage] = useState<Usage>();
  const loaded = useLoad(
    async () => (await collect(client.all("messages.list", { order: "newest", limit: count }), count)).reverse(),
    [count],
  );
  const action = useAction();
  const end = useRef<HTMLFormElement>(null);
  const stored = loaded.value ?? [];
  useEffect(() => void (action.busy || setLive(undefined)), [loaded.value]);
  useEffect(() => end.current?.scrollIntoView({ block: "end" }), [stored.at(-1)?.id, live?.parts.length]);

  const watch = async (stream: ReadableStream<Uint8Array>): Promise<void> => {
    refresh();
    setUsage(undefined);
    setUsage(await follow(stream, setLive));
  };
  const send = action.on(async () => {
    const stream = await client.chat.send({ message: draft, stream: true });
    setDraft("");
    await watch(stream);
  });
  const messages = live ? [...stored.filter(({ id }) => id !== live.id), live] : stored;

  return (
    <>
      <Header title="Chat" about="The model has an agent's authority, whoever is typing." />
      <div class="stack messages" role="log">
        {stored.length === count && <button onClick={() => setCount(count * 2)}>Show earlier messages</button>}
        <Load of={loaded}>
          {() =>
            messages.length === 0 && (
              <Empty title="Ask for a tool">
                <p>Try “Write a tool that counts the words in a text, and use it.”</p>
              </Empty>
            )
          }
        </Load>
        {messages.map((message) => (
          <MessageView key={message.id} {...message} />
        ))}
        {usage && <p class="quiet">{usageLine(usage)}</p>}
        <Failure error={action.error} />
      </div>
      {may(me, "agent") && (
        <form class="composer" ref={end} onSubmit={send}>
          <textarea
            class="prose"
            aria-label="Message"
            placeholder="Message"
            rows={2}
            required
            value={draft}
            onInput={({ currentTarget }) => setDraft(currentTarget.value)}
            onKeyDown={(event) =>
              event.key === "Enter" && !event.shiftKey && !event.isComposing && draft.trim() !== "" && send(event)
            }
          />
          <div class="row">
            {action.busy ? (
              <button key="stop" type="button" onClick={() => void client.chat.cancel()}>
                Stop
              </button>
            ) : (
              <button class="primary">Send</button>
            )}
            {!action.busy && stored.length > 0 && (
              <button
                type="button"
                onClick={action.on(async () => watch(await client.chat.regenerate({ stream: true })))}
              >
                Answer again
              </button>
            )}
          </div>
        </form>
      )}
    </>
  );
}
