// Edits an extension, checks it as it is typed, and deploys it. The draft knows which version it began from, so it
// outlives anyone else's deploy, and never replaces that unasked.
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { createClient, type Output } from "../../client/index.ts";
import { STARTER } from "../../client/starter.ts";
import { Unsaved } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { Diagnostics, Failure } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { useAction } from "../state/action.ts";
import { useGoOn } from "../state/address.ts";
import { useDraft } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { hasCode } from "../state/server.ts";
import { FileEditor } from "./file-editor.tsx";
import { areSame, type Files, filesOf, linkToDeployed, type Version } from "./source.ts";
import { Changes } from "./versions.tsx";

const EXAMPLE = { "index.ts": STARTER };
const CHECK_MS = 250;
const RECHECK_MS = 2000;

interface SourceDraft {
  files: Files;
  /** The version that was live when it began, or 0. */
  base: number;
  /** For a new extension. */
  name?: string;
}

export const draftNameOf = (name = "a new extension"): string => `source of ${name}`;

type CheckResult = Partial<Output<"extensions.check">> & { error?: Error };

/** Gives the last check, and whether that is of the source as it now stands. */
function useCheck(name: string, files: Files, isOff: boolean): [CheckResult | undefined, boolean] {
  const { client } = useHere();
  const [last, setLast] = useState<{ of: string; checked: CheckResult }>();
  const [tries, setTries] = useState(0);
  const source = JSON.stringify([name, files]);
  useEffect(() => {
    if (isOff) return;
    const stop = new AbortController();
    const check = (): void =>
      void createClient({ ...client.options, retries: 0 })
        .extensions.check({ name, files, examples: false }, { signal: stop.signal })
        .catch((error: Error) => ({ error }))
        .then((checked) => stop.signal.aborted || setLast({ of: source, checked }));
    const timer = setTimeout(check, CHECK_MS);
    return () => {
      clearTimeout(timer);
      stop.abort();
    };
  }, [source, tries]);
  useEffect(() => {
    if (!hasCode(last?.checked.error, "unavailable")) return;
    const timer = setTimeout(() => setTries(tries + 1), RECHECK_MS);
    return () => clearTimeout(timer);
  }, [last]);
  return [last?.checked, last?.of === source];
}

function Overtaken({ name, base, live }: { name: string; base: number; live?: Version }): JSX.Element {
  if (!live)
    return (
      <p class="notice">
        This extension was deleted while you were editing it. Your draft is kept, and deploying it makes the extension
        anew.
      </p>
    );
  return (
    <div class="notice" role="alert">
      <Text>{`${live.deployedBy.subject} made version ${live.version} live while you were editing version ${base}. Your draft is kept, and does not have their changes.`}</Text>
      <details>
        <summary>What they changed</summary>
        <Changes name={name} from={base} to={live.version} />
      </details>
    </div>
  );
}

/** With no `name`, it makes a new extension. */
export function Editor({
  name: fixed,
  live,
  isSuspended,
}: {
  name?: string;
  live?: Version;
  isSuspended?: boolean;
}): JSX.Element {
  const { client, session, me } = useHere();
  const goOn = useGoOn();
  const canEdit = may(me, "agent");
  const draft = useDraft<SourceDraft>(draftNameOf(fixed));
  const version = live?.version ?? 0;
  const fresh: SourceDraft = { files: live ? filesOf(live) : EXAMPLE, base: version };
  const { files, base, name = fixed ?? "hello" } = draft.value ?? fresh;
  const [checked, isCurrent] = useCheck(name, files, !canEdit);
  const action = useAction();

  // It has been typed back to what is live, or has been approved since it was sent.
  const isLive = !!live && areSame(files, fresh.files);
  useEffect(() => void (isLive && draft.value && draft.discard()), [isLive, !draft.value]);

  const edit = (change: (old: SourceDraft) => Partial<SourceDraft>): void => {
    action.clearError();
    draft.update((old = fresh) => ({ ...old, ...change(old) }));
  };
  const deploy = async (): Promise<void> => {
    const question = {
      title: `Replace version ${version}?`,
      detail: `Your draft began from version ${base}, so what has changed since then is undone.`,
      verb: "Deploy over it",
    };
    if (live && base !== version && !(await confirm(question))) return;
    const answer = await client.extensions.deploy({ name, files, expectedVersion: version }).catch((error: unknown) => {
      if (fixed || !hasCode(error, "version_conflict")) throw error;
      throw new Error(`There is an extension named ${name} already. Choose another name, or open that one to edit it.`);
    });
    if ("extension" in answer) {
      const { version: now } = answer.extension;
      // What was typed while it was on its way is a draft of the new version.
      draft.update((old) => (old && !areSame(old.files, files) ? { ...old, base: fixed ? now : 0 } : undefined));
      notify(answer.unchanged ? "That is live already." : `Version ${now} of ${name} is live.`);
    }
    goOn(linkToDeployed(session, answer));
  };
  const problems = [...(checked?.diagnostics ?? []), ...(checked?.warnings ?? [])];
  const isRefusedAlike = !!action.error && checked?.ok === false;

  return (
    <div class="stack">
      {!fixed && (
        <label class="narrow">
          Name
          <input value={name} required onInput={({ currentTarget: { value } }) => edit(() => ({ name: value }))} />
        </label>
      )}
      <FileEditor
        files={files}
        isExample={!live && areSame(files, EXAMPLE)}
        problems={problems}
        onChange={canEdit ? (change) => edit((old) => ({ files: change(old.files) })) : undefined}
      />
      {canEdit && (
        <div class="row">
          <button
            type="button"
            class="primary"
            data-acts
            aria-disabled={action.isBusy}
            disabled={isLive && !isSuspended}
            onClick={action.on(deploy)}
          >
            Deploy
          </button>
          {draft.value && !isLive && <Unsaved discard={draft.discard} />}
          <span class="quiet" role="status">
            {!isCurrent
              ? "Checking…"
              : checked?.ok &&
                !action.error &&
                `No errors. Tools: ${checked.tools?.map((tool) => tool.name).join(", ")}`}
          </span>
        </div>
      )}
      {fixed && base !== version && !isLive && <Overtaken name={fixed} base={base} live={live} />}
      {problems.length > 0 && !isRefusedAlike && (
        <div class={checked?.ok ? "notice" : "failure"}>
          <Diagnostics of={problems} />
        </div>
      )}
      <Failure error={action.error ?? checked?.error} lead={action.error && "It was not deployed."} />
    </div>
  );
}
