// Buttons that do something.
import { Copy, type IconNode } from "lucide";
import { type ComponentChildren, h, type JSX } from "preact";
import { useAction } from "../state/action.ts";
import { confirm, notify } from "./dialogs.tsx";

export function Icon({ of }: { of: IconNode }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      {of.map(([tag, attributes]) => h(tag, attributes))}
    </svg>
  );
}

const report = (error: Error): void => notify(error.message, { isBad: true });

/** Each has an action of its own, so one that is busy never holds up another. */
export function ActionButton({
  act,
  look,
  label,
  children,
}: {
  act: () => unknown;
  look?: string;
  label?: string;
  children: ComponentChildren;
}): JSX.Element {
  const action = useAction(report);
  return (
    <button
      type="button"
      class={look}
      aria-label={label}
      aria-disabled={action.isBusy}
      data-acts
      onClick={action.on(act)}
    >
      {children}
    </button>
  );
}

export function RemoveButton({
  verb,
  what,
  detail,
  remove,
}: {
  verb: string;
  what: string;
  detail: string | (() => Promise<string>);
  remove: () => Promise<unknown>;
}): JSX.Element {
  const act = async (): Promise<unknown> => {
    const question = { title: `${verb} ${what}?`, detail: typeof detail === "string" ? detail : await detail(), verb };
    return (await confirm(question)) && remove();
  };
  return (
    <ActionButton look="link" label={`${verb} ${what}`} act={act}>
      {verb}…
    </ActionButton>
  );
}

export function UploadButton({
  take,
  accept,
  isMultiple,
  look = "button",
  children,
}: {
  take: (files: File[]) => Promise<unknown>;
  accept?: string;
  isMultiple?: boolean;
  look?: string;
  children: ComponentChildren;
}): JSX.Element {
  const action = useAction(report);
  const onChange = ({ currentTarget: input }: { currentTarget: HTMLInputElement }): void => {
    const files = [...input.files!];
    // Or choosing the same file again would do nothing.
    input.value = "";
    if (files.length > 0) action.on(() => take(files))();
  };
  return (
    <label class={`${look} upload`}>
      {children}
      <input type="file" accept={accept} multiple={isMultiple} disabled={action.isBusy} onChange={onChange} />
    </label>
  );
}

export function CopyButton({ text, what }: { text: string; what: string }): JSX.Element | null {
  const copy = (): void => void navigator.clipboard.writeText(text).then(() => notify("Copied."), report);
  if (!isSecureContext) return null;
  return (
    <button type="button" class="link copy" aria-label={`Copy ${what}`} onClick={copy}>
      <Icon of={Copy} />
      Copy
    </button>
  );
}

export function DiscardButton({ discard }: { discard: () => void }): JSX.Element {
  const question = { title: "Discard what you have typed?", detail: "It cannot be brought back.", verb: "Discard" };
  return (
    <ActionButton look="link" act={async () => (await confirm(question)) && discard()}>
      Discard…
    </ActionButton>
  );
}

/** Marks a form whose draft differs from what the server has. */
export function Unsaved({ discard }: { discard: () => void }): JSX.Element {
  return (
    <>
      <span class="status warn">Unsaved</span>
      <DiscardButton discard={discard} />
    </>
  );
}
