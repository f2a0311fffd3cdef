import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Client, Message } from "../../client/index.ts";
import { CONDUCTOR } from "../../contract/names.ts";
import { ActionButton } from "../parts/controls.tsx";
import { confirm } from "../parts/dialogs.tsx";
import { count, Empty, Header, Load } from "../parts/layout.tsx";
import { linkHere, replaceAddress, useParam } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { Composer } from "./composer.tsx";
import { MessageView } from "./message.tsx";
import { useFollowsEnd } from "./scroll.ts";
import { useLiveAnswer } from "./stream.ts";
import { AnswerAgain, Ending, MessageFoot, type Turn } from "./turn.tsx";

const PAGE = 40;

const WORDS = {
  chat: {
    title: "Chat",
    about: "The model has an agent's authority, whoever is typing.",
    invitation: "Ask for a tool",
    example: "Try “Write a tool that counts the words in a text, and use it.”",
  },
  conductor: {
    title: "Conductor",
    about: "It reads every session, but no secret. Each change that it proposes waits for you.",
    invitation: "Ask about your sessions",
    example: "Try “Which sessions were denied most this week?” or “Make refunds above 500 need two people.”",
  },
};

const wordsFor = (session: string): typeof WORDS.chat => (session === CONDUCTOR ? WORDS.conductor : WORDS.chat);

interface Conversation {
  /** Newest first. */
  turns: Turn[];
  /** Oldest first. */
  messages: Message[];
  hasEarlier: boolean;
  /** False for a branch that the next message would not follow. */
  isActive: boolean;
}

async function conversationOf(client: Client, limit: number, through: string | undefined): Promise<Conversation> {
  // The turns first: once one has ended, the messages that are read after that have all of its answer.
  const { turns } = await client.chat.turns({ limit });
  const newest: Message[] = [];
  for await (const message of client.all("messages.list", { order: "newest", limit: limit + 1, through }))
    if (newest.push(message) > limit) break;
  const [active] = through ? (await client.messages.list({ order: "newest", limit: 1 })).messages : newest;
  return {
    turns,
    messages: newest.slice(0, limit).reverse(),
    hasEarlier: newest.length > limit,
    isActive: active?.id === newest[0]?.id,
  };
}

function OtherBranch({ leafId }: { leafId: string }): JSX.Element {
  const { client, me } = useHere();
  const back = (): void => replaceAddress(linkHere({ branch: undefined }));
  const takeOver = async (): Promise<void> => {
    const detail = "The present branch is kept, but any call of it that waits for a person is withdrawn.";
    if (!(await confirm({ title: "Go on from this branch?", detail, verb: "Go on from here" }))) return;
    await client.fork({ fromMessageId: leafId });
    back();
  };
  return (
    <div class="card row apart">
      <p>You are reading another branch.</p>
      <div class="row">
        {may(me, "agent") && <ActionButton act={takeOver}>Go on from here…</ActionButton>}
        <button type="button" onClick={back}>
          Back to the present one
        </button>
      </div>
    </div>
  );
}

function Transcript({
  conversation: { turns, messages, isActive },
  running,
}: {
  conversation: Conversation;
  running?: Turn;
}): JSX.Element {
  const { me, session } = useHere();
  const live = useLiveAnswer(isActive ? running?.id : undefined);
  const started = turns.filter(({ askedId }) => askedId);
  const endOf = ({ messageId, askedId }: Turn): string | undefined => messageId ?? askedId;
  const last = messages.at(-1)?.id;
  const [newest] = started;
  const isCurrent =
    newest && (newest.messageId ? newest.messageId === last : messages.some(({ id }) => id === newest.askedId));
  const latest = isActive && !running && isCurrent ? newest : undefined;
  // An answer that is being written anew takes the place of what followed its question.
  const askedAt =
    running && isActive && !messages.some(({ id }) => id === running.messageId)
      ? messages.findIndex(({ id }) => id === running.askedId)
      : -1;
  const stored = askedAt === -1 ? messages : messages.slice(0, askedAt + 1);
  const questionAt = stored.findLastIndex(({ role }) => role === "user");
  const canAnswerAgain = !running && questionAt !== -1 && may(me, "agent");

  const views = stored.flatMap((message) => [
    <MessageView key={message.id} message={live?.id === message.id ? { ...message, parts: live.parts } : message}>
      {message.id !== running?.messageId && (
        <MessageFoot message={message} turn={started.find(({ messageId }) => messageId === message.id)}>
          {canAnswerAgain && message.id === last && message.role === "assistant" && (
            <AnswerAgain since={stored.slice(questionAt)} />
          )}
        </MessageFoot>
      )}
    </MessageView>,
    ...started
      .filter((turn) => turn !== latest && endOf(turn) === message.id)
      .reverse()
      .map((turn) => <Ending key={`end ${turn.id}`} turn={turn} isLatest={false} />),
  ]);
  if (live && !stored.some(({ id }) => id === live.id))
    views.push(<MessageView key={live.id} message={{ role: "assistant", parts: live.parts }} />);
  if (latest) views.push(<Ending key={`end ${latest.id}`} turn={latest} isLatest />);
  if (views.length > 0) return <>{views}</>;
  return (
    <Empty title={wordsFor(session).invitation}>
      <p>{wordsFor(session).example}</p>
    </Empty>
  );
}

export function Chat(): JSX.Element {
  const { client, me, session } = useHere();
  const [limit, setLimit] = useState(PAGE);
  const branch = useParam("branch");
  const loaded = useLoad(["conversation", limit, branch], (reader) => conversationOf(reader, limit, branch), {
    keepsPrevious: true,
  });
  const { turns = [], messages = [], isActive = true, hasEarlier } = loaded.value ?? {};
  const { box, toEnd } = useFollowsEnd(messages[0]?.id);
  const open = turns.filter(({ status }) => status === "running" || status === "queued");
  const running = open.at(-1);
  const onSent = (): void => {
    replaceAddress(linkHere({ branch: undefined }));
    toEnd();
  };
  return (
    <div class="chat">
      <Header title={wordsFor(session).title} about={wordsFor(session).about} />
      <div ref={box} class="stack messages" role="log" aria-label="Messages" aria-busy={!!running}>
        {hasEarlier && (
          <button type="button" onClick={() => setLimit(limit + PAGE)}>
            Show earlier messages
          </button>
        )}
        <Load of={loaded}>{(conversation) => <Transcript conversation={conversation} running={running} />}</Load>
      </div>
      <div class="dock">
        {/* Stop has a place of its own, where no second click on Send can reach it. */}
        <div class="row working">
          <span role="status">
            {running && `Answering…${open.length > 1 ? ` ${count(open.length - 1, "more turn")} will follow.` : ""}`}
          </span>
          {running && (
            <ActionButton key={running.id} act={() => client.chat.cancel({ turnId: running.id })}>
              Stop
            </ActionButton>
          )}
        </div>
        {!isActive && <OtherBranch leafId={messages.at(-1)!.id} />}
        {isActive && may(me, "agent") && <Composer isAnswering={!!running} onSent={onSent} />}
      </div>
    </div>
  );
}
