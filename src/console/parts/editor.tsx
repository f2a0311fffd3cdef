// Edits an extension's files, checks them as they are typed, and deploys them.
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { createClient, type Diagnostic, type Output } from "../../client/index.ts";
import { decodeText } from "../../contract/text.ts";
import { linkTo, may, useAction, useHere } from "../session.ts";
import type { Mounted } from "./codemirror.ts";
import { Diagnostics, Failure, Tabs } from "./layout.tsx";

type Files = Record<string, string>;

function CodeBox({
  text,
  label,
  diagnostics,
  onChange,
}: {
  text: string;
  label: string;
  diagnostics: Diagnostic[];
  onChange?: (text: string) => void;
}): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const [editor, setEditor] = useState<Mounted>();
  useEffect(() => {
    const mounting = import("./codemirror.ts").then(
      ({ mount }) => box.current && mount(box.current, text, label, onChange),
    );
    void mounting.then((mounted) => mounted && setEditor(mounted));
    return () => void mounting.then((mounted) => mounted?.destroy());
  }, []);
  useEffect(() => editor?.show(diagnostics), [editor, JSON.stringify(diagnostics)]);
  return <div class="editor" ref={box} />;
}

/** Unsaved work outlives a reload or a look at another page. */
function useDraft(key: string, initial: Files): [Files, (change: (files: Files) => Files) => void] {
  const [files, setFiles] = useState(
    () => (JSON.parse(sessionStorage.getItem(key) ?? "null") as Files | null) ?? initial,
  );
  useEffect(
    () => (files === initial ? sessionStorage.removeItem(key) : sessionStorage.setItem(key, JSON.stringify(files))),
    [files],
  );
  return [files, setFiles];
}

export function Editor({
  name: fixed,
  version,
  initial,
  dependencies,
}: {
  name?: string;
  version: number;
  initial: Files;
  /** Those that were sent beside the files. */
  dependencies?: Files;
}): JSX.Element {
  const { client, session, me } = useHere();
  const canEdit = may(me, "agent");
  const draftKey = `whittle.draft/${session}/${fixed}/${version}`;
  const [files, setFiles] = useDraft(draftKey, initial);
  const [name, setName] = useState(fixed ?? "hello");
  const [file, setFile] = useState("index.ts");
  const [generation, setGeneration] = useState(0);
  const [checked, setChecked] = useState<Partial<Output<"extensions.check">> & { error?: Error }>();
  const action = useAction();

  useEffect(() => {
    if (!canEdit) return;
    const stop = new AbortController();
    const check = (): void =>
      void createClient({ ...client.options, retries: 0 })
        .extensions.check({ name, files, dependencies, examples: false }, { signal: stop.signal })
        .then(setChecked, (error: Error) => stop.signal.aborted || setChecked({ error }));
    const timer = setTimeout(check, 250);
    return () => (clearTimeout(timer), stop.abort());
  }, [files, name]);

  const deploy = async (): Promise<void> => {
    const answer = await client.extensions.deploy({ name, files, dependencies, expectedVersion: version });
    if ("extension" in answer) sessionStorage.removeItem(draftKey);
    location.hash =
      "approval" in answer ? linkTo(session, "approvals", answer.approval.id) : linkTo(session, "extensions", name);
  };
  const upload = async (chosen: File[]): Promise<void> => {
    const read = async (each: File): Promise<[string, string]> => [
      chosen.length === 1 && each.name.endsWith(".ts") && !(each.name in files) ? "index.ts" : each.name,
      decodeText(new Uint8Array(await each.arrayBuffer()), each.name, undefined, "Save it as UTF-8"),
    ];
    const added = Object.fromEntries(await Promise.all(chosen.map(read)));
    setFiles((old) => ({ ...old, ...added }));
    setGeneration(generation + 1);
  };
  const addFile = (): void => {
    const added = prompt("The new file's name, such as util.ts or package.json")?.trim();
    if (!added) return;
    setFiles((old) => ({ [added]: added.endsWith(".json") ? "{}\n" : "", ...old }));
    setFile(added);
  };
  const removeFile = (): void => {
    setFiles(({ [file]: _, ...rest }) => rest);
    setFile("index.ts");
  };
  const problems = [...(checked?.diagnostics ?? []), ...(checked?.warnings ?? [])];

  return (
    <form class="stack" onSubmit={action.on(deploy)}>
      {!fixed && (
        <label class="narrow">
          Name
          <input value={name} required onInput={(event) => setName(event.currentTarget.value)} />
        </label>
      )}
      <div class="card flush">
        <div class="row files">
          <Tabs names={Object.keys(files).sort()} chosen={file} choose={setFile} />
          {canEdit && (
            <div class="row">
              {file !== "index.ts" && (
                <button type="button" class="link" onClick={removeFile}>
                  Remove
                </button>
              )}
              <button type="button" class="link" onClick={addFile}>
                Add a file
              </button>
              <label class="link upload">
                Upload
                <input
                  type="file"
                  multiple
                  accept=".ts,.js,.json"
                  onChange={({ currentTarget }) => action.on(() => upload([...currentTarget.files!]))()}
                />
              </label>
            </div>
          )}
        </div>
        <CodeBox
          key={`${file}/${generation}`}
          text={files[file] ?? ""}
          label={file}
          diagnostics={problems.filter((each) => each.file === file)}
          onChange={canEdit ? (text) => setFiles((old) => ({ ...old, [file]: text })) : undefined}
        />
      </div>
      {problems.length > 0 && (
        <div class={checked?.ok ? "notice" : "failure"}>
          <Diagnostics of={problems} />
        </div>
      )}
      <Failure error={action.error ?? checked?.error} />
      {canEdit && (
        <div class="row">
          <button class="primary" disabled={action.busy}>
            Deploy
          </button>
          <span class="quiet" role="status">
            {checked?.ok && `No errors. Tools: ${checked.tools?.map((tool) => tool.name).join(", ")}`}
          </span>
        </div>
      )}
    </form>
  );
}
