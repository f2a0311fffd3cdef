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

const acts = (control: HTMLElement): boolean =>
  control instanceof HTMLButtonElement && (control.type === "submit" || "acts" in control.dataset);

/**
 * A double click is one gesture, and so is Enter pressed twice in a moment, or held. The second half never reaches a
 * control that acts, and a second click counts only on the very control that the first did.
 */
export function guardRepeats(): void {
  let first: { control: HTMLElement | null; text?: string } | undefined;
  let pressedAt = -Infinity;
  const isRepeat = ({ detail, timeStamp }: MouseEvent, control: HTMLElement): boolean => {
    if (detail === 0) {
      const isSoon = timeStamp - pressedAt < SETTLE_MS;
      if (control instanceof HTMLButtonElement) pressedAt = timeStamp;
      return isSoon && acts(control);
    }
    if (detail === 1) first = { control, text: control.textContent };
    return detail > 1 && (acts(control) || control !== first?.control || control.textContent !== first.text);
  };
  const onClick = (event: MouseEvent): void => {
    const control = controlAt(event);
    if (!control && event.detail === 1) first = undefined;
    if (!control || !isRepeat(event, control)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  const onKey = (event: KeyboardEvent): void => {
    const isTyping = event.target instanceof HTMLElement && event.target.matches("textarea, [contenteditable]");
    if (event.key !== "Enter" && event.key !== " ") pressedAt = -Infinity;
    else if (event.repeat && event.key === "Enter" && !isTyping) event.preventDefault();
  };
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKey, { capture: true });
  addEventListener("input", () => (pressedAt = -Infinity), { capture: true });
}

/** When a card above it grows, the page scrolls by as much, so that the card under the pointer stays there. */
export function anchorToPointer(): void {
  let anchor: { card: Element; top: number; scrollY: number } | undefined;
  const hold = (card: Element | null | undefined): void => {
    anchor = card?.isConnected ? { card, top: card.getBoundingClientRect().top, scrollY } : undefined;
  };
  addEventListener("pointermove", ({ target, pointerType }) =>
    hold(pointerType === "mouse" && target instanceof Element ? target.closest(".approval") : undefined),
  );
  // The event of its own scroll comes a frame late, when a card may have grown again.
  addEventListener("scroll", () => scrollY !== anchor?.scrollY && hold(anchor?.card));
  new ResizeObserver(() => {
    if (anchor?.card.isConnected) scrollBy(0, anchor.card.getBoundingClientRect().top - anchor.top);
    hold(anchor?.card);
  }).observe(document.body);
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
