import type { Sign } from "../../../capabilities/jwt.ts";
import { activityOf } from "../../kernel/audit/activity.ts";
import { nextEvents } from "../../kernel/audit/live-events.ts";
import { warningAbout } from "../../kernel/audit/filter.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { AuditReader } from "../../kernel/audit/reader.ts";
import { summaryOf } from "../../kernel/audit/summary.ts";
import type { Events } from "../../kernel/events.ts";
import { type HandlersOf, named } from "./handler.ts";

export function auditHandlers(
  session: string,
  audit: AuditLog,
  reader: AuditReader,
  events: Events,
  sign: Sign,
): HandlersOf<"audit" | "events"> {
  return {
    "audit.list": async (filter) => ({
      ...named("events", await reader.list(filter, filter.payloads)),
      warning: warningAbout(filter),
    }),
    "audit.activity": (filter) => activityOf(reader, filter),
    "audit.summary": (request) => summaryOf(reader, request),
    "audit.payloads": ({ events: wanted }) => ({ payloads: reader.payloads(wanted) }),
    "audit.erase": ({ seq }, { caller }) => audit.erasePayload(seq, caller),
    "audit.checkpoint": async () => {
      const { seq, hash } = audit.head();
      return { checkpoint: await sign("checkpoint", { session, seq, hash }) };
    },
    "events.next": (request) => nextEvents({ audit, reader, events }, request),
  };
}
