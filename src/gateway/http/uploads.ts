// A large body is in memory several times over until it is stored, so each session's are read one at a time.

const LARGE_BYTES = 1024 * 1024;
/** A client that sends slowly holds up the session's next upload for this long at most. */
const HOLD_MS = 10_000;
const POLL_MS = 5;

/** By session: the upload that is being read, and since when. */
const uploads = new Map<string, { since: number }>();

function mayBeLarge({ headers, body }: Request): boolean {
  return body !== null && Number(headers.get("content-length") ?? Infinity) >= LARGE_BYTES;
}

export async function oneAtATime<T>(session: string, request: Request, work: () => Promise<T>): Promise<T> {
  if (!mayBeLarge(request)) return work();
  // The runtime cancels a request that waits only for another's promise, so this one keeps a timer going.
  while (Date.now() - (uploads.get(session)?.since ?? -Infinity) < HOLD_MS) await scheduler.wait(POLL_MS);
  const upload = { since: Date.now() };
  uploads.set(session, upload);
  try {
    return await work();
  } finally {
    if (uploads.get(session) === upload) uploads.delete(session);
  }
}
