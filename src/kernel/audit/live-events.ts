import type { Input, Output } from "../../contract/operations.ts";
import type { Events } from "../events.ts";
import type { AuditLog } from "./log.ts";
import type { AuditReader } from "./reader.ts";

const LIVE = ["approval", "execution", "extension", "fiber", "agent", "chat", "mcp_server"];
const LIVE_TYPES = LIVE.map((noun) => `${noun}.*`).join();

/** Live events are audit events, without their payloads. So a cursor is a `seq`, and resuming from one has no gaps. */
export async function nextEvents(
  { audit, reader, events }: { audit: AuditLog; reader: AuditReader; events: Events },
  { after, waitSeconds }: Input<"events.next">,
): Promise<Output<"events.next">> {
  if (after === undefined) return { events: [], cursor: audit.head().seq };
  const read = (): Output<"events.next"> => {
    const { items, next } = reader.listIndexed({ type: LIVE_TYPES, after: String(after) }, false);
    return { events: items, cursor: next === null ? audit.head().seq : Number(next) };
  };
  await events.until(["audited"], waitSeconds * 1000, (event) => {
    const mayBeLive = !event || LIVE.includes(event.type.split(".")[0]!);
    return mayBeLive && read().events.length > 0;
  });
  return read();
}
