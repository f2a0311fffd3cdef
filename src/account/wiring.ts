// Builds the account's features from the bottom up.
import { ACCOUNT } from "../contract/names.ts";
import { type Caller, SYSTEM } from "../contract/roles.ts";
import { Vault } from "../credentials/vault.ts";
import { LibraryStore } from "../extensions/library-store.ts";
import { AuditLog } from "../kernel/audit/log.ts";
import { Events } from "../kernel/events.ts";
import { SessionLink } from "../session/link.ts";
import { RateLimit } from "../session/rate-limit.ts";
import { type Env, settingsOf } from "../session/settings.ts";
import type { Database } from "../storage/database.ts";
import { AccountAccess } from "./access.ts";
import { FeedReader } from "./feed-reader.ts";
import { Feed } from "./feed.ts";
import {
  type AccountHandlers,
  memberHandlers,
  readingHandlers,
  sessionHandlers,
  templateHandlers,
  tokenHandlers,
} from "./handlers.ts";
import { SessionLifecycle } from "./lifecycle.ts";
import { metricsText } from "./metrics.ts";
import { SessionMoves } from "./moves.ts";
import { Rollouts } from "./rollouts.ts";
import { SessionIndex } from "./sessions.ts";
import { TemplateChanges } from "./template-changes.ts";
import { Templates } from "./templates.ts";
import { AccountTokens } from "./tokens.ts";
import { Totals } from "./totals.ts";
import { AccountUsage } from "./usage.ts";
import { Visits } from "./visits.ts";

export interface OpenAccount {
  access: AccountAccess;
  handlers: AccountHandlers;
  library: LibraryStore;
  visits: Visits;
  feed: Feed;
}

export function openAccount(db: Database, env: Env, keepAwake: () => void): OpenAccount {
  const { sign, keyFor, privateHosts, requestsPerSecond } = settingsOf(env);
  const linkTo = (session: string, caller: Caller): SessionLink => new SessionLink(env, { caller }, session);

  const events = new Events(db, ACCOUNT);
  const audit = new AuditLog(db, events);
  const totals = new Totals(db);
  const feed = new Feed(db, audit, totals);
  events.on("audited", ({ seq }) => feed.hear(seq));
  const tokens = new AccountTokens(db, audit, sign);
  const access = new AccountAccess(audit, tokens, new RateLimit(requestsPerSecond));

  const sessions = new SessionIndex(db, audit);
  const usage = new AccountUsage(db, totals);
  const rollouts = new Rollouts(db, audit);
  const library = new LibraryStore(db, audit, (entry) => rollouts.templateWith(entry));
  const templates = new Templates(db, audit, new Vault(keyFor(`vault/${ACCOUNT}`)), rollouts);
  const changes = new TemplateChanges(templates, rollouts, library, privateHosts);
  const visits = new Visits(db, sessions, rollouts, ({ name, template }, extensions) => {
    const subject = template ? `template ${template}` : "account";
    return linkTo(name, { role: "admin", subject, origin: "" }).call("template.sync", { extensions });
  });
  const end = (session: string, by: Caller): Promise<void> => linkTo(session, { ...by, tokenId: undefined }).end();
  const moves = new SessionMoves(db, sessions, templates, feed);
  const lifecycle = new SessionLifecycle({ db, audit, sessions, templates, visits, feed, moves, sign, end, keepAwake });
  const reader = new FeedReader(db, feed, sessions, async (session, wanted) => {
    const { payloads } = await linkTo(session, SYSTEM).call("audit.payloads", { events: wanted });
    return payloads;
  });

  const handlers = {
    ...templateHandlers(templates, changes, rollouts),
    ...sessionHandlers(sessions, lifecycle),
    ...tokenHandlers(tokens, access),
    ...readingHandlers(audit, reader, usage, visits, () => metricsText(db, totals, sessions, rollouts), sign),
    ...memberHandlers(db, sessions, templates, feed, usage, moves),
  };
  return { access, handlers, library, visits, feed };
}
