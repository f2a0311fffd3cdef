// In a cluster an object may be on another node. If that one freezes, or its machine vanishes, no connection breaks, and
// what waits for it would wait for ever. Work may rightly take many minutes, so there is no deadline for the work itself.
// The object gives signs of life while it works, and those have a deadline: one lease, after which its node can commit nothing.
import { lostConnection } from "../../runtime/sandbox/faults.ts";
import { WhittleError } from "../contract/errors.ts";
import { within } from "../storage/deadline.ts";

const SIGNS_PER_LEASE = 5;
/** WebSocket's code for "try again later". */
const TRY_AGAIN = 1013;

/** A caller's function, which the object calls before it begins a request, and then while it works. Gives whether the caller still waits. */
export type Beat = () => boolean | Promise<boolean>;

interface Pingable {
  ping(): Promise<void>;
}

const silence = (): Error => new Error("The node does not answer.");

/** `takeover` tells a client that this may last longer than its usual few tries. */
export function nodeLost(what: string): WhittleError {
  return new WhittleError(
    "unavailable",
    `${what} is out of reach: its node or the cluster's bucket does not answer. A node's sessions are taken over within 30 s. This request may or may not have run. Try again, with the same Idempotency-Key for a POST. If this lasts, the nodes' logs say why.`,
    { retryAfter: 1, takeover: true },
  );
}

/** For `using`, in the object, before it does anything. So a caller that has heard no beat knows that nothing was done. */
export async function heartbeat(beat: Beat, leaseMs: number): Promise<Disposable> {
  // It fails if the caller has gone, and is never answered if the caller's node has frozen.
  const isAwaited = (): Promise<boolean> => Promise.resolve(beat()).catch(() => false);
  const mayBegin = await within(leaseMs, isAwaited()).catch(() => false);
  if (!mayBegin) throw new WhittleError("unavailable", "The request was given up before it began.");
  const timer = setInterval(() => void isAwaited(), leaseMs / SIGNS_PER_LEASE);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/**
 * Rejects if neither the answer nor a beat comes in time. A ping would not do: a node that is stopping holds new requests back.
 * After a node has left, workerd sends it one more request for each of its objects. That has not begun, and is sent again.
 */
export async function askNode<T>(leaseMs: number, ask: (beat: Beat) => Promise<T>, mayResend = true): Promise<T> {
  const { promise: silent, reject } = Promise.withResolvers<never>();
  const wait = (): ReturnType<typeof setTimeout> =>
    setTimeout(() => reject(silence()), leaseMs + leaseMs / SIGNS_PER_LEASE);
  let timer = wait();
  let hasBegun = false;
  let isWaiting = true;
  const beat = (): boolean => {
    hasBegun = true;
    clearTimeout(timer);
    if (isWaiting) timer = wait();
    return isWaiting;
  };
  try {
    return await Promise.race([ask(beat), silent]);
  } catch (error) {
    if (hasBegun || !mayResend || !lostConnection(error)) throw error;
  } finally {
    isWaiting = false;
    clearTimeout(timer);
  }
  return askNode(leaseMs, ask, false);
}

/** For what outlasts its request, and so has no beat. The object is pinged instead. */
export class NodeWatch {
  constructor(
    private readonly object: Pingable,
    private readonly leaseMs: number,
  ) {}

  /** The same bytes, which break off if the node falls silent. */
  stream(source: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> {
    const reader = source.getReader();
    return new ReadableStream({
      type: "bytes",
      pull: async (controller): Promise<void> => {
        const { promise: silent, reject } = Promise.withResolvers<never>();
        const { done, value } = await Promise.race([reader.read(), silent]).finally(this.#start(reject));
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason): Promise<void> => reader.cancel(reason),
    });
  }

  /** A socket for the client that passes every frame on, and is closed if the node falls silent. */
  socket(far: WebSocket): WebSocket {
    const { 0: client, 1: near } = new WebSocketPair();
    const close = (code: number, reason: string): void => {
      stop();
      for (const end of [near, far]) if (end.readyState !== WebSocket.CLOSED) end.close(code, reason);
    };
    const lost = (): void => close(TRY_AGAIN, "The session's node does not answer. Connect again.");
    const stop = this.#start(lost);
    const relay = (from: WebSocket, to: WebSocket): void => {
      from.binaryType = "arraybuffer";
      from.accept();
      from.addEventListener("message", ({ data }) => {
        if (to.readyState === WebSocket.OPEN) to.send(data as string | ArrayBuffer);
      });
      // 1005 and 1006 say that there was no code, and cannot be sent.
      from.addEventListener("close", ({ code, reason }) => {
        if (code === 1006) lost();
        else close(code === 1005 ? 1000 : code, reason);
      });
      from.addEventListener("error", lost);
    };
    relay(near, far);
    relay(far, near);
    return client;
  }

  /** The result ends the watch. */
  #start(onSilence: (error: Error) => void): () => void {
    let timer: ReturnType<typeof setTimeout>;
    let isWatching = true;
    const pingLater = (): void => {
      if (isWatching) timer = setTimeout(ping, this.leaseMs / SIGNS_PER_LEASE);
    };
    const ping = (): void => {
      within(this.leaseMs, this.object.ping()).then(pingLater, () => {
        if (isWatching) onSilence(silence());
      });
    };
    pingLater();
    return () => {
      isWatching = false;
      clearTimeout(timer);
    };
  }
}
