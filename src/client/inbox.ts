// The inbox as the CLI and the console read it. `client.all` would leave out the sessions that did not answer.
import type { Approval, Client } from "./index.ts";

export interface WholeInbox {
  approvals: Approval[];
  /** A sentence about each session whose approvals are missing. */
  warnings: string[];
}

export async function readInbox(client: Client, most = Infinity): Promise<WholeInbox> {
  const inbox: WholeInbox = { approvals: [], warnings: [] };
  let after: string | undefined;
  do {
    const page = await client.inbox({ after, limit: Math.min(most - inbox.approvals.length, 100) });
    inbox.approvals.push(...page.approvals);
    for (const { session, error } of page.unavailable ?? [])
      inbox.warnings.push(`What waits in "${session}" is not shown. ${error.message}`);
    after = page.next ?? undefined;
  } while (after !== undefined && inbox.approvals.length < most);
  return inbox;
}
