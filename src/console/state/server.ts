// The server's state, kept fresh by TanStack Query. Pages read only through `useLoad`.
import { focusManager, keepPreviousData, type Query, QueryCache, QueryClient, useQuery } from "@tanstack/preact-query";
import { useEffect } from "preact/hooks";
import { type Client, createClient, WhittleError } from "../../client/index.ts";
import { ERROR_STATUS } from "../../../capabilities/errors.ts";
import { useHere } from "./here.ts";
import { noticeEndOfKey } from "./sign-in.ts";
import { Store, useStore } from "./store.ts";

/**
 * `live` follows the session's events, and polls for what has none. `heard` has an event for each change, and polls only
 * in case their stream is down. `slow` is costly to compute, and only polls. `fixed` never changes under its key.
 */
type Freshness = "live" | "heard" | "slow" | "fixed";

const POLL_MS = { live: 3000, heard: 15_000, slow: 15_000, fixed: 3000 };
const READ_MS = 60_000;
/** A burst of events costs one round of requests. */
const GATHER_MS = 150;

export const hasCode = (error: unknown, code: string): boolean => error instanceof WhittleError && error.code === code;

export function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => {
    if (!hasCode(error, "not_found")) throw error;
    return undefined;
  });
}

/** Asking again would get the same answer, and might fill the audit log with it. What is missing may yet come. */
function isRefusal(error: unknown): boolean {
  const status = error instanceof WhittleError ? ERROR_STATUS[error.code] : 500;
  return status < 500 && status !== 404 && status !== 429;
}

export const cache = new QueryClient({
  queryCache: new QueryCache({ onError: noticeEndOfKey }),
  // A server on this machine answers while the browser says that it is offline.
  defaultOptions: { queries: { retry: false, networkMode: "always" } },
});

export const isVisible = new Store(focusManager.isFocused());
focusManager.subscribe(() => isVisible.set(focusManager.isFocused()));

type AnyQuery = Pick<Query, "meta" | "state">;

/** Whether its answer may still change. */
function isOpen({ meta, state }: AnyQuery): boolean {
  if (state.error) return !isRefusal(state.error);
  const { fresh, isFinal } = meta as LoadOptions<unknown>;
  return fresh !== "fixed" && !(state.data !== undefined && isFinal?.(state.data));
}

const followsEvents = ({ meta }: AnyQuery): boolean => meta?.fresh === "live" || meta?.fresh === "heard";

/** After a change of one's own. Resolves once the page has what the server now says. */
export function reload(): Promise<void> {
  return cache.invalidateQueries({ predicate: (query) => isOpen(query) });
}

export interface Loaded<T> {
  value?: T;
  error?: Error;
  /** The value is that of the key before, and the new one is on its way. */
  isOutdated?: boolean;
  /** When the server last gave it. */
  at?: number;
}

export interface LoadOptions<T> {
  fresh?: Freshness;
  /** Whether a value will never change again. */
  isFinal?: (value: T) => boolean;
  isOff?: boolean;
  keepsPrevious?: boolean;
  timeoutMs?: number;
}

/** `key` names all that `load` depends on, beside the session. */
export function useLoad<T>(
  key: unknown[],
  load: (client: Client) => Promise<T>,
  options: LoadOptions<T> = {},
): Loaded<T> {
  const { client, session } = useHere();
  const { fresh = "live", isFinal, isOff, keepsPrevious, timeoutMs = READ_MS } = options;
  const query = useQuery({
    queryKey: [session, fresh, ...key],
    queryFn: ({ signal }) => {
      const limited = (): AbortSignal => AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]);
      const send: typeof fetch = (url, init) => fetch(url, { ...init, signal: limited() });
      return load(createClient({ ...client.options, retries: 0, fetch: send }));
    },
    meta: { fresh, isFinal },
    enabled: !isOff,
    placeholderData: keepsPrevious ? keepPreviousData : undefined,
    refetchInterval: (each) => isOpen(each) && POLL_MS[fresh],
    refetchOnWindowFocus: (each) => isOpen(each),
    refetchOnReconnect: (each) => isOpen(each),
    refetchOnMount: (each) => isOpen(each),
  });
  return {
    value: query.data,
    error: query.error ?? undefined,
    isOutdated: query.isPlaceholderData,
    at: query.dataUpdatedAt,
  };
}

/** Only a visible tab listens: a browser allows few connections to one server. */
export function useLiveEvents(client: Client): void {
  const isListening = useStore(isVisible);
  useEffect(() => {
    if (!isListening) return;
    const stop = new AbortController();
    let isDue = false;
    let isLoading = false;
    const catchUp = async (): Promise<void> => {
      isLoading = true;
      while (isDue && !stop.signal.aborted) {
        await new Promise((resolve) => setTimeout(resolve, GATHER_MS));
        // A request that is under way is not cut off, and may have been answered before the event.
        isDue = cache.isFetching({ predicate: followsEvents }) > 0;
        const predicate = (query: Query): boolean => followsEvents(query) && isOpen(query);
        await cache.invalidateQueries({ predicate }, { cancelRefetch: false });
      }
      isLoading = false;
    };
    const listen = async (): Promise<void> => {
      for await (const _ of client.events({ signal: stop.signal })) {
        isDue = true;
        if (!isLoading) void catchUp();
      }
    };
    listen().catch(noticeEndOfKey);
    return () => stop.abort();
  }, [client, isListening]);
}
