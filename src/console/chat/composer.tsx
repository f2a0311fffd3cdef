import type { JSX } from "preact";
import { notify } from "../parts/dialogs.tsx";
import { Failure } from "../parts/layout.tsx";
import { useAction } from "../state/action.ts";
import { useDraft } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { reload } from "../state/server.ts";
import { startTurn } from "./turn.tsx";

export function Composer({ isAnswering, onSent }: { isAnswering: boolean; onSent: () => void }): JSX.Element {
  const { client } = useHere();
  const draft = useDraft<string>("chat message");
  const message = draft.value ?? "";
  const action = useAction();
  const isEmpty = message.trim() === "";
  const send = action.on(async () => {
    if (isEmpty) return;
    if (isAnswering) return notify("The model is still answering. Wait for it, or stop it.");
    // Emptied at once, since the next message may be begun while this one is on its way.
    draft.discard();
    try {
      await startTurn(client.chat.send({ message, stream: true }));
    } catch (error) {
      draft.update((next) => (next ? `${message}\n${next}` : message));
      throw error;
    }
    onSent();
    await reload();
  });
  return (
    <form onSubmit={send}>
      <Failure error={action.error} lead="It was not sent." />
      <div class="composer">
        <textarea
          class="prose"
          aria-label="Message"
          placeholder="Message"
          dir="auto"
          rows={1}
          value={message}
          onInput={({ currentTarget: { value } }) => draft.update(() => value || undefined)}
          onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && send(event)}
        />
        <button class="primary" aria-disabled={isEmpty || isAnswering || action.isBusy}>
          Send
        </button>
      </div>
    </form>
  );
}
