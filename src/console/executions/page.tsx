import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Preview } from "../../client/index.ts";
import { Unsaved } from "../parts/controls.tsx";
import { Empty, Failure, Header } from "../parts/layout.tsx";
import { useAction } from "../state/action.ts";
import { linkTo, useGoOn } from "../state/address.ts";
import { useFields } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { ExecutionList } from "./list.tsx";
import { OneExecution } from "./one.tsx";
import { PreviewView } from "./preview.tsx";

function RunCode(): JSX.Element {
  const { client, session } = useHere();
  const goOn = useGoOn();
  const fields = useFields("code to run", { code: "" });
  const { code } = fields.values;
  const [isOpen] = useState(fields.isChanged);
  const [dryRun, setDryRun] = useState<{ code: string; preview: Preview }>();
  const action = useAction();
  const run = async (): Promise<void> => {
    const { execution } = await client.executions.start({ code });
    // Code that failed is likely to be mended and run again.
    if (execution.status !== "failed") fields.discardSent({ code });
    goOn(linkTo(session, "executions", execution.id));
  };
  const tryOut = async (): Promise<void> =>
    setDryRun({ code, ...(await client.executions.start({ code, dryRun: true })) });
  return (
    <details class="card" open={isOpen}>
      <summary>Run code</summary>
      <form class="stack" onSubmit={action.on(run)} onInput={action.clearError}>
        <textarea
          {...fields.bind("code")}
          aria-label="Code"
          rows={4}
          required
          spellcheck={false}
          placeholder={'return state.glob({ pattern: "/**" });'}
        />
        <div class="row">
          <button class="primary" aria-disabled={action.isBusy}>
            Run
          </button>
          <button type="button" aria-disabled={action.isBusy} onClick={action.on(tryOut)}>
            Dry run
          </button>
          {fields.isChanged && <Unsaved discard={fields.discard} />}
        </div>
        <Failure error={action.error} />
        {dryRun?.code === code && <PreviewView preview={dryRun.preview} />}
      </form>
    </details>
  );
}

export function Executions({ id }: { id?: string }): JSX.Element {
  const { me } = useHere();
  if (id) return <OneExecution id={id} />;
  return (
    <>
      <Header title="Executions" about="Code that ran over the workspace, the tools and the browser." />
      {may(me, "agent") && <RunCode />}
      <ExecutionList
        empty={
          <Empty title="Nothing has run yet">
            <p>Each use of execute is kept here, with its calls and its result.</p>
          </Empty>
        }
      />
    </>
  );
}
