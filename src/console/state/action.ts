// Something that a person sets off. It runs once however often it is clicked, and the page then shows what came of it.
import { useRef, useState } from "preact/hooks";
import { reload } from "./server.ts";
import { noticeEndOfKey } from "./sign-in.ts";

export interface Action {
  isBusy: boolean;
  error?: Error;
  /** A handler that runs `work`, unless other work of this action is running. */
  on: (work: () => unknown) => (event?: Event) => void;
  clearError: () => void;
}

export function useAction(onError?: (error: Error) => void): Action {
  const [state, setState] = useState<Pick<Action, "isBusy" | "error">>({ isBusy: false });
  // Two events can come before the page is drawn again.
  const isRunning = useRef(false);
  const run = async (work: () => unknown): Promise<void> => {
    isRunning.current = true;
    setState({ isBusy: true });
    let error: Error | undefined;
    try {
      await work();
    } catch (thrown) {
      error = thrown as Error;
      noticeEndOfKey(error);
      onError?.(error);
    }
    void reload();
    isRunning.current = false;
    setState({ isBusy: false, error });
  };
  return {
    ...state,
    on: (work) => (event) => {
      event?.preventDefault();
      if (!isRunning.current) void run(work);
    },
    clearError: () => setState((old) => (old.error ? { isBusy: old.isBusy } : old)),
  };
}
