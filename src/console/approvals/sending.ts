// The answer to a decision waits for the call that it lets run. That may be long, and a browser has only six connections
// to a server, so a few slow calls would freeze the page. The card follows the call anyway.
import pLimit from "p-limit";
import type { RequestOptions } from "../../client/index.ts";
import type { Here } from "../state/here.ts";

const PATIENCE_MS = 700;
const fewAtATime = pLimit(3);

async function areDecidedByMe({ client, me }: Here, ids: string[]): Promise<boolean> {
  for (const id of ids)
    if ((await client.approvals.get({ id })).approval.decidedBy?.subject !== me.subject) return false;
  return true;
}

/** Gives the answer; or nothing, once that is late and the decision is on record. */
export function sendDecision<Answer>(
  here: Here,
  ids: string[],
  request: (options: RequestOptions) => Promise<Answer>,
): Promise<Answer | undefined> {
  return fewAtATime(async () => {
    const stop = new AbortController();
    let isAnswered = false;
    const watch = async (): Promise<void> => {
      if (isAnswered) return;
      if (await areDecidedByMe(here, ids).catch(() => false)) stop.abort();
      else setTimeout(() => void watch(), PATIENCE_MS);
    };
    setTimeout(() => void watch(), PATIENCE_MS);
    try {
      return await request({ signal: stop.signal });
    } catch (error) {
      if (stop.signal.aborted) return undefined;
      throw error;
    } finally {
      isAnswered = true;
    }
  });
}
