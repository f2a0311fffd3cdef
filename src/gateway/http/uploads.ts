// A large body is in memory several times over until it is stored, so each session's are read one at a time.

const LARGE_BYTES = 1024 * 1024;
/** A client that sends slowly holds up the session's next upload for this long at most. */
const TURN_MS = 10_000;
const POLL_MS = 5;

/** By session: whose turn it is, and since when. */
const turns = new Map<string, { since: number }>();

function mayBeLarge({ headers, body }: Request): boolean {
  return body !== null && Number(headers.get("content-length") ?? Infinity) >= LARGE_BYTES;
}

export async function inTurn<T>(session: string, request: Request, work: () => Promise<T>): Promise<T> {
  if (!mayBeLarge(request)) return work();
  // The runtime cancels a request that waits only for another's promise, so this one keeps a timer going.
  while (Date.now() - (turns.get(session)?.since ?? -Infinity) < TURN_MS) await scheduler.wait(POLL_MS);
  const turn = { since: Date.now() };
  turns.set(session, turn);
  try {
    return await work();
  } finally {
    if (turns.get(session) === turn) turns.delete(session);
  }
}
