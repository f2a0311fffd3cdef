// Edits a template. A field follows the server's until something is typed in it. Before it is saved, the person sees how
// it differs from what the server has at that moment, so they also see what they would undo.
import type { JSX } from "preact";
import type { Template } from "../../client/index.ts";
import { type Definition, definitionOf, templateDiff } from "../../client/templates.ts";
import { Unsaved } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { type Credential, ShownOnce } from "../parts/form.tsx";
import { count, Failure } from "../parts/layout.tsx";
import { Diff } from "../parts/text.tsx";
import { useAction } from "../state/action.ts";
import { useDraft, useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { listIn, parseJson } from "../state/input.ts";

const QUOTAS = {
  callsPerDay: "Calls a day",
  cpuMsPerDay: "CPU ms a day",
  requestsPerDay: "Requests a day",
  modelTokensPerDay: "Model tokens a day",
  storageBytes: "Bytes stored",
};
const QUOTA_NAMES = Object.keys(QUOTAS) as (keyof typeof QUOTAS)[];

const POLICY_HINT =
  '{ "calls": [{ "match": "tools.pay_refund", "when": "args.amount > 500", "action": "ask", "approvers": 2 }] }';

type Typed = Record<keyof typeof QUOTAS | "extensions" | "policy" | "payloadDays" | "library" | "events", string>;

function typedOf({ extensions, policy, quotas, retention, library, webhook }: Template): Typed {
  return {
    ...(Object.fromEntries(QUOTA_NAMES.map((name) => [name, String(quotas?.[name] ?? "")])) as typeof QUOTAS),
    extensions: extensions.join(", "),
    policy: policy ? JSON.stringify(policy, null, 2) : "",
    payloadDays: String(retention?.payloadDays ?? ""),
    library,
    events: webhook?.events?.join(", ") ?? "",
  };
}

function definitionFrom(typed: Typed, url: string, template: Template): Definition {
  const quotas = QUOTA_NAMES.flatMap((name) => (typed[name] === "" ? [] : [[name, Number(typed[name])] as const]));
  const events = listIn(typed.events);
  return {
    ...definitionOf(template),
    extensions: listIn(typed.extensions),
    policy: typed.policy.trim() ? (parseJson(typed.policy, "The policy") as Definition["policy"]) : undefined,
    quotas: quotas.length > 0 ? Object.fromEntries(quotas) : undefined,
    retention: typed.payloadDays === "" ? undefined : { payloadDays: Number(typed.payloadDays) },
    library: typed.library as Definition["library"],
    webhook: url.trim() ? { url: url.trim(), events: events.length > 0 ? events : undefined } : undefined,
  };
}

export function TemplateForm({ template }: { template: Template }): JSX.Element {
  const { client } = useHere();
  const { name } = template;
  const fields = useFields(`template ${name}`, typedOf(template));
  // A chat service's URL is itself a credential.
  const hook = useFields(`webhook of ${name}`, { url: template.webhook?.url ?? "" }, { isSecret: true });
  const signing = useDraft<Credential>(`signing secret of ${name}`, { isSecret: true });
  const action = useAction();
  const isChanged = fields.isChanged || hook.isChanged;
  const discard = (): void => {
    fields.discard();
    hook.discard();
  };
  const save = async (): Promise<void> => {
    const next = definitionFrom(fields.values, hook.values.url, template);
    const isShorter = (next.retention?.payloadDays ?? Infinity) < (template.retention?.payloadDays ?? Infinity);
    const question = {
      title: `Change ${name}, and its ${count(template.rollout.sessions, "session")}?`,
      detail: (
        <>
          {isShorter && (
            <p class="notice">Payloads that are older than the new retention are erased at once, for good.</p>
          )}
          <Diff text={templateDiff(name, definitionOf(template), next)} />
        </>
      ),
      verb: "Change it",
    };
    if (!(await confirm(question))) return;
    const { warnings = [], webhookSecret } = await client.templates.set({
      ...next,
      name,
      expectedVersion: template.version,
    });
    fields.discardSent(fields.values);
    hook.discardSent(hook.values);
    if (webhookSecret)
      signing.update(() => ({ about: "The secret that signs the webhook's messages", value: webhookSecret }));
    notify(`${name} is saved.`);
    for (const warning of warnings) notify(warning, { isBad: true });
  };
  if (signing.value) return <ShownOnce draft={signing} />;
  return (
    <form class="card stack" onSubmit={action.on(save)} onInput={action.clearError}>
      <label>
        Extensions, from the library
        <input {...fields.bind("extensions")} placeholder="orders@2, mail@1" spellcheck={false} />
      </label>
      <label>
        Policy, as JSON. A session's own can only be stricter
        <textarea {...fields.bind("policy")} rows={12} placeholder={POLICY_HINT} spellcheck={false} />
      </label>
      <h2>Quotas, for each session</h2>
      <div class="filters six">
        {QUOTA_NAMES.map((quota) => (
          <label>
            {QUOTAS[quota]}
            <input {...fields.bind(quota)} type="number" min={0} placeholder="No limit" />
          </label>
        ))}
      </div>
      <h2>Retention, library and webhook</h2>
      <div class="filters fill">
        <label>
          Days to keep payloads
          <input {...fields.bind("payloadDays")} type="number" min={0} step="any" placeholder="For ever" />
        </label>
        <label>
          The library
          <select {...fields.bind("library")}>
            <option value="none">Closed to its sessions</option>
            <option value="shared">Shared: they can read every entry's source</option>
          </select>
        </label>
        <label>
          Webhook
          <input {...hook.bind("url")} type="url" placeholder="None" autocomplete="off" />
        </label>
        <label>
          The webhook's events
          <input {...fields.bind("events")} placeholder="approval.requested" spellcheck={false} />
        </label>
      </div>
      <div class="row">
        <button class="primary" aria-disabled={action.isBusy} disabled={!isChanged}>
          Save…
        </button>
        {isChanged && <Unsaved discard={discard} />}
      </div>
      <Failure error={action.error} lead="It was not saved." />
    </form>
  );
}
