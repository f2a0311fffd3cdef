// A click goes to what the person saw, and not to what has come under the pointer since.
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { Store } from "./store.ts";

/** About as long as it takes to notice that something has moved. */
const SETTLE_MS = 600;
/** A list holds still for this long after the pointer last moved over it. */
const HOLD_MS = 1500;

const controlAt = ({ target }: Event): HTMLElement | null =>
  target instanceof Element ? target.closest("button, a, summary, label") : null;

/** A double click is one gesture. Its second half counts only on the very control that the first did, and never on one that acts. */
export function guardRepeats(): void {
  let first: { control: HTMLElement | null; text?: string } | undefined;
  const onClick = (event: MouseEvent): void => {
    const control = controlAt(event);
    if (event.detail === 1) first = { control, text: control?.textContent };
    if (event.detail < 2 || !control) return;
    const acts = control instanceof HTMLButtonElement && (control.type === "submit" || "acts" in control.dataset);
    if (!acts && control === first?.control && control.textContent === first.text) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", onClick, { capture: true });
  addEventListener(
    "keydown",
    (event) => {
      const isTyping = event.target instanceof HTMLElement && event.target.matches("textarea, [contenteditable]");
      if (event.repeat && event.key === "Enter" && !isTyping) event.preventDefault();
    },
    { capture: true },
  );
}

/** For code that scrolls the page by itself. */
export const selfScrolls = new Store(0);

/** False for a moment after the element appears, moves on the page, or `keys` change. */
export function useIsSettled(element: RefObject<HTMLElement | null>, keys: unknown[] = []): boolean {
  const [isSettled, setSettled] = useState(false);
  useLayoutEffect(() => {
    let timer: ReturnType<typeof setTimeout>;
    const unsettle = (): void => {
      setSettled(false);
      clearTimeout(timer);
      timer = setTimeout(() => setSettled(true), SETTLE_MS);
    };
    const place = (): number => (element.current?.getBoundingClientRect().top ?? 0) + scrollY;
    let top = place();
    const observer = new ResizeObserver(() => {
      if (Math.abs(place() - top) > 4) unsettle();
      top = place();
    });
    observer.observe(element.current?.closest(".content") ?? document.body);
    const stopListening = selfScrolls.subscribe(unsettle);
    unsettle();
    return () => {
      clearTimeout(timer);
      observer.disconnect();
      stopListening();
    };
  }, keys);
  return isSettled;
}

/** Whether the pointer is on its way to something in the element. */
export function useIsAimedAt(element: RefObject<HTMLElement | null>): boolean {
  const [isAimedAt, setAimedAt] = useState(false);
  useEffect(() => {
    const stop = new AbortController();
    let timer: ReturnType<typeof setTimeout>;
    const onMove = (): void => {
      setAimedAt(true);
      clearTimeout(timer);
      timer = setTimeout(() => setAimedAt(false), HOLD_MS);
    };
    element.current?.addEventListener("pointermove", onMove, stop);
    for (const name of ["pointerleave", "click"])
      element.current?.addEventListener(name, () => setAimedAt(false), stop);
    return () => {
      clearTimeout(timer);
      stop.abort();
    };
  }, []);
  return isAimedAt;
}
