import type { Input, Output } from "../../contract/operations.ts";
import type { AuditLog } from "./log.ts";

const LIVE_TYPES = "approval.*,execution.*,extension.*,fiber.*,agent.*,chat.*,mcp_server.*";

/** Live events are audit events, without their payloads. So a cursor is a `seq`, and resuming from one has no gaps. */
export async function nextEvents(
  audit: AuditLog,
  { after, waitSeconds }: Input<"events.next">,
): Promise<Output<"events.next">> {
  const read = (): Output<"events.next"> => {
    const { items, next } =
      after === undefined ? { items: [], next: null } : audit.list({ type: LIVE_TYPES, after: String(after) }, false);
    return { events: items, cursor: next === null ? audit.head().seq : Number(next) };
  };
  if (after !== undefined)
    await audit.until(
      () => read().events.length > 0,
      waitSeconds * 1000,
      /^(approval|execution|extension|fiber|agent|chat|mcp_server)\./,
    );
  return read();
}
