import type { Sign } from "../../capabilities/jwt.ts";
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import { ACCOUNT, CONDUCTOR, DEFAULT_SESSION } from "../contract/names.ts";
import type { AccountOperation, Input, Output } from "../contract/operations.ts";
import { type Actor, type Caller, coversSession } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { named } from "../session/handlers/handler.ts";
import type { Database } from "../storage/database.ts";
import type { AccountAccess } from "./access.ts";
import type { FeedReader } from "./feed-reader.ts";
import type { Feed } from "./feed.ts";
import type { SessionLifecycle } from "./lifecycle.ts";
import type { SessionMoves } from "./moves.ts";
import type { Rollouts } from "./rollouts.ts";
import type { SessionIndex } from "./sessions.ts";
import type { TemplateChanges } from "./template-changes.ts";
import type { Templates } from "./templates.ts";
import type { AccountTokens } from "./tokens.ts";
import type { AccountUsage } from "./usage.ts";
import type { Visits } from "./visits.ts";

type Result<Name extends AccountOperation> = Output<Name> extends undefined ? void : Output<Name>;

/** An operation does not compile until it has a handler. */
export type AccountHandlers<Names extends AccountOperation = AccountOperation> = {
  [Name in Names]: (input: Input<Name>, caller: Caller) => Result<Name> | Promise<Result<Name>>;
};

type Of<Noun extends string> = AccountHandlers<Extract<AccountOperation, `${Noun}.${string}`>>;

export function templateHandlers(templates: Templates, changes: TemplateChanges, rollouts: Rollouts): Of<"templates"> {
  return {
    "templates.list": (page, caller) => named("templates", templates.list(page, caller)),
    "templates.get": ({ name }, caller) => ({ template: templates.view(name, caller) }),
    "templates.set": (input, caller) => changes.set(input, caller),
    "templates.update": (input, caller) => changes.update(input, caller),
    "templates.rollback": (input, caller) => {
      changes.rollback(input, caller);
      return { template: templates.view(input.name, caller) };
    },
    "templates.resume": ({ name, expectedVersion, skipFailed = false }, caller) => {
      templates.get(name);
      templates.checkVersion(name, expectedVersion);
      rollouts.resume(name, skipFailed, caller);
      return { template: templates.view(name, caller) };
    },
    "templates.delete": ({ name }, caller) => templates.delete(name, caller),
  };
}

export function sessionHandlers(
  sessions: SessionIndex,
  lifecycle: SessionLifecycle,
): Of<"sessions"> & AccountHandlers<"account.sessions" | "account.me" | "account.forget"> {
  return {
    "sessions.list": (request) => named("sessions", sessions.list(request)),
    "sessions.get": ({ name }) => ({ session: sessions.get(name) }),
    "sessions.create": async (input, caller) => ({ session: await lifecycle.create(input, caller) }),
    "sessions.update": async (input, caller) => ({ session: await lifecycle.update(input, caller) }),
    "account.forget": (input, caller) => lifecycle.forget(input, caller),
    "account.sessions": (request, caller) => named("sessions", sessions.covered(request, caller)),
    "account.me": (_, caller) => {
      const { role, subject, person } = caller;
      const session =
        role === "admin" ? DEFAULT_SESSION : (sessions.covered({ limit: 1 }, caller).items[0]?.name ?? "");
      return { role, subject, person, session, sessions: caller.sessions };
    },
  };
}

export function tokenHandlers(tokens: AccountTokens, access: AccountAccess): Of<"accountTokens"> {
  return {
    "accountTokens.create": ({ ttlSeconds, ...fields }, caller) => tokens.create(fields, ttlSeconds, caller),
    "accountTokens.list": (page) => named("tokens", tokens.list(page)),
    "accountTokens.revoke": ({ id }, caller) => tokens.revoke(id, caller),
    "accountTokens.signIn": (person) => tokens.create(person, LIMITS.signInSeconds, person),
    "accountTokens.signOut": (_, caller) => tokens.signOut(caller),
    "accountTokens.use": ({ session }, caller) => access.checkCovers(caller, session),
  };
}

export function readingHandlers(
  audit: AuditLog,
  reader: FeedReader,
  usage: AccountUsage,
  visits: Visits,
  metrics: () => string,
  sign: Sign,
): AccountHandlers<"account.audit" | "account.checkpoint" | "account.usage" | "account.ranking" | "account.metrics"> {
  return {
    "account.audit": (request, caller) => {
      visits.wakeUnheard();
      return reader.list(request, caller);
    },
    "account.checkpoint": async (_, caller) => {
      if (!coversSession(caller, ACCOUNT))
        throw new WhittleError("forbidden", 'The account\'s own chain is for the admin, and auditors of "*".');
      const { seq, hash } = audit.head();
      return { checkpoint: await sign("checkpoint", { session: ACCOUNT, seq, hash }) };
    },
    "account.usage": (request) => named("usage", usage.list(request)),
    "account.ranking": (request) => ({ sessions: usage.ranking(request) }),
    "account.metrics": () => ({ text: metrics() }),
  };
}

/** What sessions ask and tell. */
export function memberHandlers(
  db: Database,
  sessions: SessionIndex,
  templates: Templates,
  feed: Feed,
  usage: AccountUsage,
  moves: SessionMoves,
): AccountHandlers<`account.${"membership" | "announce" | "report" | "expect" | "arrive"}`> {
  return {
    "account.expect": (input) => moves.checkMayArrive(input),
    "account.arrive": (input, caller) => moves.arrive(input, caller),
    "account.membership": ({ session, template: known, stamp }) => {
      const row = sessions.find(session);
      // One that is not listed was half deleted. It must not lose its template by that.
      const template = row ? row.template : known;
      const own = template ? (templates.bindingOf(template, stamp) ?? "unchanged") : undefined;
      return {
        hasData: !!row?.has_data,
        createdBy: row?.created_by ? (JSON.parse(row.created_by) as Actor) : undefined,
        movedTo: row ? undefined : moves.urlOf(session),
        binding: session === CONDUCTOR ? templates.conductorBinding() : own,
      };
    },
    "account.announce": ({ session, template, pending }) =>
      db.transaction(() => {
        sessions.heardFrom(session, template);
        sessions.setPending(session, pending);
      }),
    "account.report": ({ session, template, report }) =>
      db.transaction(() => {
        const row = sessions.heardFrom(session, template);
        usage.take(session, report);
        return { seq: feed.take(row, report), template: row.template ?? undefined };
      }),
  };
}
