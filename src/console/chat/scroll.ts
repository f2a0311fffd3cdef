import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { selfScrolls } from "../state/pointer.ts";

/** Keeps the end in view as it grows, unless the reader has scrolled up or is pointing at an approval. */
export function useFollowsEnd(firstId: string | undefined): {
  box: RefObject<HTMLDivElement | null>;
  toEnd: () => void;
} {
  const box = useRef<HTMLDivElement>(null);
  const follows = useRef(true);
  const toEnd = (): void => {
    follows.current = true;
    const before = scrollY;
    scrollTo(0, document.documentElement.scrollHeight);
    if (scrollY !== before) selfScrolls.set(selfScrolls.value + 1);
  };
  useEffect(() => {
    const stop = new AbortController();
    let last = scrollY;
    const onScroll = (): void => {
      const isAtEnd = innerHeight + scrollY > document.documentElement.scrollHeight - 40;
      if (isAtEnd || scrollY < last) follows.current = isAtEnd;
      last = scrollY;
    };
    addEventListener("scroll", onScroll, stop);
    const observer = new ResizeObserver(
      () => follows.current && !box.current?.querySelector(".approval.pending:hover") && toEnd(),
    );
    observer.observe(box.current!);
    return () => {
      stop.abort();
      observer.disconnect();
    };
  }, []);

  // Earlier messages come in above, and the reader stays where they were. This is read before they are drawn.
  const { scrollHeight } = document.documentElement;
  const top = scrollY;
  useLayoutEffect(() => {
    if (!follows.current) scrollTo(0, top + document.documentElement.scrollHeight - scrollHeight);
  }, [firstId]);
  return { box, toEnd };
}
