// What lies over the page, and so moves nothing in it: questions, and word of what an action came to.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useId, useLayoutEffect, useRef } from "preact/hooks";
import { Store, useStore } from "../state/store.ts";
import { count } from "./layout.tsx";
import { Block, Text } from "./text.tsx";

const GOOD_NEWS_MS = 5000;

export function Dialog({
  title,
  isNarrow,
  onClose,
  children,
}: {
  title: string;
  isNarrow?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class={isNarrow ? "question" : ""} onClose={onClose} aria-labelledby={id}>
      <div class="stack">
        <div class="row apart">
          <h2 id={id}>
            <Text>{title}</Text>
          </h2>
          {!isNarrow && (
            <button type="button" onClick={onClose}>
              Close
            </button>
          )}
        </div>
        {children}
      </div>
    </dialog>
  );
}

interface Question {
  title: string;
  /** What it replaces or destroys. */
  detail?: ComponentChildren;
  verb: string;
}

const question = new Store<(Question & { answer: (isYes: boolean) => void }) | undefined>(undefined);

/** Whatever replaces or destroys something asks this first. */
export function confirm(asked: Question): Promise<boolean> {
  question.value?.answer(false);
  return new Promise((resolve) => {
    const answer = (isYes: boolean): void => {
      question.set(undefined);
      resolve(isYes);
    };
    question.set({ ...asked, answer });
  });
}

/** For an upload. With no `names` there is nothing to ask. */
export async function confirmReplacingFiles(names: string[]): Promise<boolean> {
  if (names.length === 0) return true;
  return confirm({
    title: `Replace ${count(names.length, "file")}?`,
    detail: <Block text={names.join("\n")} />,
    verb: "Replace",
  });
}

addEventListener("hashchange", () => question.value?.answer(false));

interface Notice {
  text: string;
  isBad: boolean;
}

const notices = new Store<Notice[]>([]);
const dismiss = (notice: Notice): void => notices.set(notices.value.filter((each) => each !== notice));

/** Bad news stays until it is dismissed. */
export function notify(text: string, { isBad = false } = {}): void {
  const notice = { text, isBad };
  notices.set([...notices.value.filter((each) => each.text !== text).slice(-3), notice]);
  if (!isBad) setTimeout(() => dismiss(notice), GOOD_NEWS_MS);
}

export function Overlays(): JSX.Element {
  const asked = useStore(question);
  useEffect(
    () => () => {
      question.value?.answer(false);
      notices.set([]);
    },
    [],
  );
  return (
    <>
      {asked && (
        <Dialog key={asked.title} title={asked.title} isNarrow onClose={() => asked.answer(false)}>
          {typeof asked.detail === "string" ? (
            <p>
              <Text>{asked.detail}</Text>
            </p>
          ) : (
            asked.detail
          )}
          <div class="row end">
            <button type="button" autofocus onClick={() => asked.answer(false)}>
              Go back
            </button>
            <button type="button" class="danger" data-acts onClick={() => asked.answer(true)}>
              {asked.verb}
            </button>
          </div>
        </Dialog>
      )}
      <div class="toasts" aria-live="polite">
        {useStore(notices).map((notice) => (
          <div key={notice.text} class={notice.isBad ? "toast bad" : "toast"}>
            <p>
              <Text>{notice.text}</Text>
            </p>
            {notice.isBad && (
              <button type="button" class="link" onClick={() => dismiss(notice)}>
                Dismiss
              </button>
            )}
          </div>
        ))}
      </div>
    </>
  );
}
