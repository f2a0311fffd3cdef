// What has been typed and not yet sent. It outlives a reload and a closed tab, and is the same in every tab.
import { useHere } from "./here.ts";
import { Store, useStore } from "./store.ts";

const PREFIX = "whittle.draft/";

/** Secrets, and whatever the browser had no room for. The tab asks before it closes on these. */
const inMemory = new Map<string, string>();
const changes = new Store(0);
const announce = (): void => changes.set(changes.value + 1);

addEventListener("storage", ({ key }) => (key === null || key.startsWith(PREFIX)) && announce());
addEventListener("beforeunload", (event) => inMemory.size > 0 && event.preventDefault());

function write(key: string, json: string | undefined, isSecret: boolean): void {
  inMemory.delete(key);
  try {
    if (json === undefined) localStorage.removeItem(key);
    else if (isSecret) inMemory.set(key, json);
    else localStorage.setItem(key, json);
  } catch {
    inMemory.set(key, json!);
  }
  announce();
}

function read<T>(key: string): T | undefined {
  const json = inMemory.get(key) ?? localStorage.getItem(key);
  return json === null ? undefined : (JSON.parse(json) as T);
}

const prefixOf = (subject: string): string => `${PREFIX}${encodeURIComponent(subject)}/`;

function keysOf(subject: string): string[] {
  return [...new Set([...Object.keys(localStorage), ...inMemory.keys()])].filter((key) =>
    key.startsWith(prefixOf(subject)),
  );
}

/** As "session/name". */
export const draftNames = (subject: string): string[] =>
  keysOf(subject).map((key) => key.slice(prefixOf(subject).length));

export function discardDrafts(subject: string, session?: string): void {
  const start = `${prefixOf(subject)}${session ? `${session}/` : ""}`;
  for (const key of keysOf(subject).filter((each) => each.startsWith(start))) write(key, undefined, false);
}

export function useDraftNames(): string[] {
  useStore(changes);
  return draftNames(useHere().me.subject);
}

export interface Draft<T> {
  value: T | undefined;
  /** `change` is given what is stored at that moment. Undefined discards the draft. */
  update: (change: (value: T | undefined) => T | undefined) => void;
  discard: () => void;
}

export function useDraft<T>(name: string, { isSecret = false } = {}): Draft<T> {
  const { me, session } = useHere();
  useStore(changes);
  const key = `${prefixOf(me.subject)}${session}/${name}`;
  return {
    value: read<T>(key),
    update: (change) => write(key, JSON.stringify(change(read<T>(key))), isSecret),
    discard: () => write(key, undefined, isSecret),
  };
}

type Control = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;

export interface Fields<Name extends string> {
  values: Record<Name, string>;
  isChanged: boolean;
  set: (name: Name, value: string) => void;
  /** The properties of a field's control. */
  bind: (name: Name) => { name: Name; value: string; onInput: (event: { currentTarget: Control }) => void };
  discard: () => void;
  /** Discards the draft, unless more has been typed while `sent` was on its way. */
  discardSent: (sent: Record<Name, string>) => void;
}

/** A form's fields, as a draft. Those that are as they began are not stored. */
export function useFields<Name extends string>(
  name: string,
  initial: Record<Name, string>,
  options?: { isSecret: boolean },
): Fields<Name> {
  const draft = useDraft<Record<string, string>>(name, options);
  const values = { ...initial, ...draft.value };
  const set = (field: Name, value: string): void =>
    draft.update((typed) => {
      const changed = Object.entries({ ...typed, [field]: value }).filter(
        ([each, text]) => text !== initial[each as Name],
      );
      return changed.length > 0 ? Object.fromEntries(changed) : undefined;
    });
  return {
    values,
    isChanged: draft.value !== undefined,
    set,
    bind: (field) => ({ name: field, value: values[field], onInput: (event) => set(field, event.currentTarget.value) }),
    discard: draft.discard,
    discardSent: (sent) =>
      draft.update((typed = {}) =>
        Object.entries(typed).some(([each, text]) => text !== sent[each as Name]) ? typed : undefined,
      ),
  };
}
