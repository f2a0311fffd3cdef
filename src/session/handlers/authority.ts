import type { Sign } from "../../../capabilities/jwt.ts";
import type { Consents } from "../../credentials/consents.ts";
import type { Secrets } from "../../credentials/secrets.ts";
import { activityOf } from "../../kernel/audit/activity.ts";
import { nextEvents } from "../../kernel/audit/feed.ts";
import { warningAbout } from "../../kernel/audit/filter.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { AuditReader } from "../../kernel/audit/reader.ts";
import { summaryOf } from "../../kernel/audit/summary.ts";
import type { Events } from "../../kernel/events.ts";
import type { Tokens } from "../../kernel/tokens.ts";
import { type HandlersOf, named } from "./handler.ts";

export function authorityHandlers(
  session: string,
  tokens: Tokens,
  secrets: Secrets,
  consents: Consents,
): HandlersOf<"me" | "tokens" | "secrets"> {
  return {
    me: (_, { caller: { role, subject, person, sessions } }) => ({ role, subject, person, session, sessions }),
    "tokens.create": (input, { caller }) => tokens.create(input, caller),
    "tokens.list": (page) => named("tokens", tokens.list(page)),
    "tokens.revoke": ({ id }, { caller }) => tokens.revoke(id, caller),
    "secrets.set": (secret, { caller }) => secrets.set(secret, caller),
    "secrets.list": (page) => named("secrets", secrets.list(page)),
    "secrets.delete": ({ name }, { caller }) => secrets.delete(name, caller),
    "secrets.connect": ({ name }, { caller }) => consents.begin(name, caller),
    "secrets.consented": (input) => consents.finish(input),
  };
}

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
