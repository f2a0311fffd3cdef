import type { JSX } from "preact";
import { Unsaved } from "../parts/controls.tsx";
import { ToolSuggestions } from "../parts/form.tsx";
import { Failure, Header, Switch } from "../parts/layout.tsx";
import { useAction } from "../state/action.ts";
import { linkTo, useGoOn } from "../state/address.ts";
import { useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { parseJson } from "../state/input.ts";

const WORK = ["A tool", "Code"];
const TIMES = ["On a schedule", "Once", "When asked"];

export function NewFiber(): JSX.Element {
  const { client, session } = useHere();
  const goOn = useGoOn();
  const fields = useFields("new fiber", {
    key: "",
    work: "A tool",
    tool: "",
    code: "",
    input: "",
    time: "On a schedule",
    cron: "",
    timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    runAt: "",
    retries: "0",
  });
  const { key, work, tool, code, input, time, cron, timezone, runAt, retries } = fields.values;
  const action = useAction();
  const create = async (): Promise<void> => {
    if (time === "Once" && Date.parse(runAt) < Date.now() - 60_000)
      throw new Error("That time has passed. Choose a later one, or choose “When asked” and then “Run now”.");
    const { fiber, reused } = await client.fibers.create({
      idempotencyKey: key.trim(),
      ...(work === "Code" ? { code } : { tool: tool.trim() }),
      input: input.trim() ? parseJson(input, "The input") : undefined,
      ...(time === "On a schedule" && { cron, timezone: timezone.trim() }),
      runAt: time === "Once" ? new Date(runAt).toISOString() : undefined,
      retries: Number(retries),
    });
    if (reused)
      throw new Error(`A fiber with the key "${key.trim()}" exists already, so nothing was made. Choose another key.`);
    fields.discard();
    goOn(linkTo(session, "fibers", fiber.id));
  };
  return (
    <>
      <Header
        title="New fiber"
        back={[linkTo(session, "fibers"), "Fibers"]}
        about="It runs with your authority, for as long as your token lasts, unless a person adopts it."
      />
      <form class="card stack" onSubmit={action.on(create)} onInput={action.clearError}>
        <label class="narrow">
          Key, which no other fiber has
          <input {...fields.bind("key")} required placeholder="nightly-report" />
        </label>
        <h2>What it runs</h2>
        <Switch names={WORK} chosen={work} choose={(name) => fields.set("work", name)} />
        {work === "Code" ? (
          <label>
            Code
            <textarea {...fields.bind("code")} rows={4} required spellcheck={false} />
          </label>
        ) : (
          <label class="narrow">
            Tool
            <input {...fields.bind("tool")} list="tools" required autocomplete="off" />
          </label>
        )}
        <ToolSuggestions />
        <label>
          Input (JSON, optional)
          <textarea {...fields.bind("input")} rows={2} spellcheck={false} placeholder="{}" />
        </label>
        <h2>When</h2>
        <Switch names={TIMES} chosen={time} choose={(name) => fields.set("time", name)} />
        <div class="filters">
          {time === "On a schedule" && (
            <>
              <label>
                Cron
                <input {...fields.bind("cron")} class="mono" required placeholder="0 9 * * MON-FRI" />
              </label>
              <label>
                Time zone
                <input {...fields.bind("timezone")} required />
              </label>
            </>
          )}
          {time === "Once" && (
            <label>
              At, in your time zone
              <input {...fields.bind("runAt")} type="datetime-local" required />
            </label>
          )}
          <label>
            Retries
            <input {...fields.bind("retries")} type="number" min={0} required />
          </label>
        </div>
        <div class="row">
          <button class="primary" aria-disabled={action.isBusy}>
            Make the fiber
          </button>
          {fields.isChanged && <Unsaved discard={fields.discard} />}
        </div>
        <Failure error={action.error} />
      </form>
    </>
  );
}
