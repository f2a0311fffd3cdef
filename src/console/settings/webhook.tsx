import type { JSX } from "preact";
import type { Output } from "../../client/index.ts";
import { RemoveButton } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { AddForm, type Credential, ShownOnce } from "../parts/form.tsx";
import { Load } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { useDraft, useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { listIn } from "../state/input.ts";
import { useLoad } from "../state/server.ts";

function WebhookForm({ url, events = [] }: Output<"webhook.get">): JSX.Element {
  const { client } = useHere();
  // The URL of a webhook is often a credential itself.
  const fields = useFields("webhook", { url: url ?? "", events: events.join(", "), secret: "" }, { isSecret: true });
  const made = useDraft<Credential>("webhook secret to copy", { isSecret: true });
  const set = async (): Promise<void> => {
    const wanted = listIn(fields.values.events.replaceAll(" ", ","));
    const sent = {
      url: fields.values.url.trim(),
      events: wanted.length > 0 ? wanted : undefined,
      secret: fields.values.secret.trim() || undefined,
    };
    const { url: old } = await client.webhook.get();
    const changes = [old !== sent.url && `stop going to ${old}`, !sent.secret && "are signed with a new secret"];
    const detail = changes.filter(Boolean).join(", and ");
    const question = { title: "Replace the webhook?", detail: `Messages ${detail}.`, verb: "Replace it" };
    if (old && detail && !(await confirm(question))) return;
    const { secret } = await client.webhook.set(sent);
    if (sent.secret) notify("The webhook is set.");
    else made.update(() => ({ about: "The secret that signs its messages", value: secret }));
    fields.discard();
  };
  if (made.value) return <ShownOnce draft={made} />;
  return (
    <AddForm title="Set the webhook" button="Set the webhook" add={set}>
      <label>
        URL
        <input {...fields.bind("url")} type="url" required placeholder="https://example.com/whittle" />
      </label>
      <label>
        Events, if not only new approvals
        <input {...fields.bind("events")} spellcheck={false} placeholder="approval.*, fiber.failed" />
      </label>
      <label>
        Secret, if not a new one
        <input {...fields.bind("secret")} type="password" autocomplete="new-password" placeholder="whsec_…" />
      </label>
    </AddForm>
  );
}

export function Webhook(): JSX.Element {
  const { client } = useHere();
  const loaded = useLoad(["webhook"], (reader) => reader.webhook.get());
  return (
    <>
      <p class="quiet">The webhook is told of each new approval, with a link to it, or of the events that you name.</p>
      <Load of={loaded}>
        {({ url, events = ["approval.requested"] }) => (
          <div class="card row apart">
            <p>
              <Text>{url ? `Messages go to ${url} for ${events.join(", ")}` : "No webhook is set."}</Text>
            </p>
            {url && (
              <RemoveButton
                verb="Remove"
                what="the webhook"
                detail="Messages that wait for it are dropped."
                remove={() => client.webhook.delete()}
              />
            )}
          </div>
        )}
      </Load>
      {loaded.value && <WebhookForm {...loaded.value} />}
    </>
  );
}
