// An extension's files, one open at a time.
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Diagnostic } from "../../client/index.ts";
import { ActionButton, UploadButton } from "../parts/controls.tsx";
import { confirm, confirmReplacingFiles, Dialog } from "../parts/dialogs.tsx";
import { Failure, Switch } from "../parts/layout.tsx";
import { focusOnce } from "../state/focus.ts";
import { textOfFile } from "../state/input.ts";
import type { Mounted } from "./codemirror.ts";
import type { Files } from "./source.ts";

const ENTRY = "index.ts";

interface BoxProps {
  text: string;
  label: string;
  diagnostics: Diagnostic[];
  onChange?: (text: string) => void;
}

function CodeBox(props: BoxProps): JSX.Element {
  const { text, label, diagnostics } = props;
  const box = useRef<HTMLDivElement>(null);
  const [editor, setEditor] = useState<Mounted>();
  const [error, setError] = useState<Error>();
  const latest = useRef(props);
  latest.current = props;
  useEffect(() => {
    const onChange = props.onChange && ((typed: string): void => latest.current.onChange?.(typed));
    const mounting = import("./codemirror.ts").then(
      ({ mount }) => box.current && mount(box.current, latest.current.text, label, onChange),
      () => setError(new Error("The editor could not be loaded. Reload the page: your draft is kept.")),
    );
    void mounting.then((mounted) => mounted && setEditor(mounted));
    return () => void mounting.then((mounted) => mounted?.destroy());
  }, []);
  useLayoutEffect(() => editor?.setText(text), [editor, text]);
  useEffect(() => editor?.show(diagnostics), [editor, JSON.stringify(diagnostics)]);
  return error ? <Failure error={error} /> : <div class="editor" ref={box} />;
}

function NameDialog({ onName, onClose }: { onName: (name: string) => void; onClose: () => void }): JSX.Element {
  const [name, setName] = useState("");
  const submit = (event: Event): void => {
    event.preventDefault();
    if (name.trim()) onName(name.trim());
  };
  return (
    <Dialog title="Add a file" isNarrow onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <label>
          Its name
          <input
            ref={focusOnce}
            required
            placeholder="util.ts or package.json"
            value={name}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
        <div class="row end">
          <button type="button" onClick={onClose}>
            Go back
          </button>
          <button class="primary">Add</button>
        </div>
      </form>
    </Dialog>
  );
}

export function FileEditor({
  files,
  isExample,
  problems,
  onChange,
}: {
  files: Files;
  /** They are the example that a new extension starts from, untouched. */
  isExample: boolean;
  problems: Diagnostic[];
  /** Absent for someone who may only read. */
  onChange?: (change: (files: Files) => Files) => void;
}): JSX.Element {
  const [chosen, choose] = useState(ENTRY);
  const [isNaming, setNaming] = useState(false);
  const file = Object.hasOwn(files, chosen) ? chosen : ENTRY;
  const opened = useRef(new Set<string>()).current.add(file);

  const upload = async (given: File[]): Promise<void> => {
    // One script in place of the untouched example is the extension. Any other file keeps its name.
    const replacesExample = isExample && given.length === 1 && given[0]!.name.endsWith(".ts");
    const read = async (each: File): Promise<[string, string]> => [
      replacesExample ? ENTRY : each.name,
      await textOfFile(each),
    ];
    const added = await Promise.all(given.map(read));
    const replaced = added
      .filter(([name, text]) => !isExample && Object.hasOwn(files, name) && files[name] !== text)
      .map(([name]) => name);
    if (!(await confirmReplacingFiles(replaced))) return;
    onChange!((old) => ({ ...old, ...Object.fromEntries(added) }));
    choose(added[0]![0]);
  };
  const add = (name: string): void => {
    onChange!((old) => ({ [name]: name.endsWith(".json") ? "{}\n" : "", ...old }));
    choose(name);
    setNaming(false);
  };
  const remove = async (): Promise<void> => {
    if (
      await confirm({
        title: `Remove ${file}?`,
        detail: "Any change that you have made to it is lost.",
        verb: "Remove",
      })
    )
      onChange!(({ [file]: _, ...rest }) => rest);
  };

  return (
    <div class="card flush">
      <div class="row files">
        <Switch names={Object.keys(files).sort()} chosen={file} choose={choose} />
        {onChange && (
          <div class="row">
            {file !== ENTRY && (
              <ActionButton look="link" act={remove}>
                Remove…
              </ActionButton>
            )}
            <button type="button" class="link" onClick={() => setNaming(true)}>
              Add a file
            </button>
            <UploadButton look="link" accept=".ts,.js,.json" isMultiple take={upload}>
              Upload
            </UploadButton>
          </div>
        )}
      </div>
      {/* Those that have been open stay, each with its history of edits. */}
      {[...opened]
        .filter((name) => Object.hasOwn(files, name))
        .map((name) => (
          <div key={name} hidden={name !== file}>
            <CodeBox
              text={files[name]!}
              label={name}
              diagnostics={problems.filter((each) => each.file === name)}
              onChange={onChange && ((text) => onChange((old) => ({ ...old, [name]: text })))}
            />
          </div>
        ))}
      {isNaming && <NameDialog onName={add} onClose={() => setNaming(false)} />}
    </div>
  );
}
