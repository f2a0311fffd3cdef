// The keyboard's place is never lost. If the control that has it goes, it passes to what stood around that; from a dialog,
// back to what opened it.

function ancestorsOf(element: HTMLElement | null): HTMLElement[] {
  return element ? [element, ...ancestorsOf(element.parentElement)] : [];
}

export function keepFocus(): void {
  let focused: Element | undefined;
  let outsideDialogs: HTMLElement[] = [];
  addEventListener("focusin", ({ target }) => {
    if (!(target instanceof HTMLElement)) return;
    focused = target;
    if (!target.closest("dialog")) outsideDialogs = ancestorsOf(target);
  });
  new MutationObserver(() => {
    if (!focused || focused.isConnected || document.activeElement !== document.body) return;
    focused = undefined;
    const nearest = outsideDialogs.find((element) => element.isConnected && !element.matches(":disabled"));
    if (!nearest || nearest === document.body) return;
    if (nearest.tabIndex < 0) nearest.tabIndex = -1;
    nearest.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}

/** For a `ref`: takes the keyboard to what has just appeared, and brings its form into view, if a person's act made it appear. */
export function focusOnce(element: HTMLElement | null): void {
  if (!element || element.dataset.seen) return;
  element.dataset.seen = "yes";
  queueMicrotask(() => {
    if (!navigator.userActivation.isActive) return;
    element.focus({ preventScroll: true });
    (element.closest("form") ?? element).scrollIntoView({ block: "nearest" });
  });
}
