// What stands under a message: how its turn ended, its other branches, and what can be done with it.
import type { JSX } from "preact";
import type { Item, Message } from "../../client/index.ts";
import { ActionButton, CopyButton } from "../parts/controls.tsx";
import { confirm } from "../parts/dialogs.tsx";
import { Text } from "../parts/text.tsx";
import { linkHere, replaceAddress } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";

export type Turn = Item<"chat.turns">;

/** The page follows the turn by itself, so the stream that starting it gives is let go. */
export async function startTurn(started: Promise<ReadableStream<Uint8Array>>): Promise<void> {
  await (await started).cancel();
}

function usageLine({
  modelCalls,
  unreportedCalls,
  inputTokens,
  cacheReadTokens,
  outputTokens,
}: NonNullable<Turn["usage"]>): string {
  if (unreportedCalls === modelCalls) return "";
  const [read, cached, written] = [inputTokens, cacheReadTokens, outputTokens].map((count) =>
    count.toLocaleString("en"),
  );
  return `${unreportedCalls ? "At least " : ""}${read} tokens read (${cached} cached), ${written} written`;
}

export function Ending({
  turn: { id, status, error },
  isLatest,
}: {
  turn: Turn;
  isLatest: boolean;
}): JSX.Element | null {
  const { client, me } = useHere();
  if (status !== "failed" && status !== "cancelled") return null;
  const text = error ? `The answer failed. ${error.message}` : "The answer was stopped.";
  return (
    <div class={`ending ${!isLatest ? "quiet" : error ? "failure" : "notice"}`}>
      <p role={isLatest ? "alert" : undefined}>
        <Text>{text}</Text>
      </p>
      {isLatest && may(me, "agent") && (
        <ActionButton act={() => startTurn(client.chat.retry({ of: id, stream: true }))}>
          {error ? "Retry" : "Go on"}
        </ActionButton>
      )}
    </div>
  );
}

function Branches({ id, branches = [] }: Pick<Message, "id" | "branches">): JSX.Element {
  const index = branches.indexOf(id);
  const step = (by: number, label: string, sign: string): JSX.Element => (
    <button
      type="button"
      class="link"
      aria-label={label}
      disabled={!branches[index + by]}
      onClick={() => replaceAddress(linkHere({ branch: branches[index + by] }))}
    >
      {sign}
    </button>
  );
  return (
    <span class="branches">
      {step(-1, "Earlier branch", "‹")}
      {index + 1} / {branches.length}
      {step(1, "Later branch", "›")}
    </span>
  );
}

/** `since` is the last user message, and all that has followed it. */
export function AnswerAgain({ since: [asked, ...answers] }: { since: Message[] }): JSX.Element {
  const { client } = useHere();
  const act = async (): Promise<void> => {
    const hasCalls = answers.some(({ parts }) => parts.some(({ toolCallId }) => toolCallId));
    const detail =
      "This answer has called tools. What they did stands, and the new answer may call them again. Any call of it that waits for a person is withdrawn.";
    if (hasCalls && !(await confirm({ title: "Start this answer over?", detail, verb: "Answer again" }))) return;
    await startTurn(client.chat.regenerate({ messageId: asked!.id, stream: true }));
    replaceAddress(linkHere({ branch: undefined }));
  };
  return (
    <ActionButton look="link" act={act}>
      Answer again
    </ActionButton>
  );
}

export function MessageFoot({
  message,
  turn,
  children,
}: {
  message: Message;
  turn?: Turn;
  children?: JSX.Element | false;
}): JSX.Element | null {
  const { id, role, content, branches } = message;
  if (role !== "assistant" && !branches) return null;
  return (
    <div class="row under">
      {branches && <Branches id={id} branches={branches} />}
      {role === "assistant" && content && <CopyButton text={content} what="the answer" />}
      {children}
      {turn?.usage && <span>{usageLine(turn.usage)}</span>}
    </div>
  );
}
