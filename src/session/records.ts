// The part of a session's wiring that comes before any feature: its log, its template, and who may do what.
import type { Sign } from "../../capabilities/jwt.ts";
import { sessionDamaged, sessionMoved } from "../contract/errors.ts";
import { SYSTEM } from "../contract/roles.ts";
import { sessionVault, type Vault } from "../credentials/vault.ts";
import { ApprovalQueue } from "../kernel/approvals.ts";
import { AuditLog } from "../kernel/audit/log.ts";
import { Tallies } from "../kernel/audit/tallies.ts";
import { Events } from "../kernel/events.ts";
import { SessionPolicy } from "../kernel/policy.ts";
import { TemplateCopy, type TemplateDependencies } from "../kernel/template.ts";
import { Tokens } from "../kernel/tokens.ts";
import { Usage } from "../kernel/usage.ts";
import type { Database } from "../storage/database.ts";
import { Access } from "./access.ts";
import { AccountLink } from "./link.ts";
import { RateLimit } from "./rate-limit.ts";
import { type Env, settingsOf } from "./settings.ts";

/** In a cluster the account is back after a takeover, and work that has been approved should not fail of that. */
const TAKEOVER_PATIENCE_MS = 40_000;

export interface SessionBase {
  session: string;
  db: Database;
  env: Env;
}

export interface Records {
  events: Events;
  audit: AuditLog;
  vault: Vault;
  template: TemplateCopy;
  usage: Usage;
  tallies: Tallies;
  policy: SessionPolicy;
  tokens: Tokens;
  approvals: ApprovalQueue;
  access: Access;
  /** It is empty, and the account has something for it to start from. */
  isNew: boolean;
}

export async function openRecords({ session, db, env, sign }: SessionBase & { sign: Sign }): Promise<Records> {
  const { keyFor, approvalSeconds, requestsPerSecond, isExplicit, leaseMs } = settingsOf(env);
  const account = new AccountLink(env, { caller: SYSTEM });
  const ask: TemplateDependencies["ask"] = (known) => account.call("account.membership", { session, ...known });
  const events = new Events(db, session);
  const audit = new AuditLog(db, events);
  const membership = audit.isEmpty ? await ask({}) : undefined;
  if (membership?.hasData) throw sessionDamaged(session, "is missing");
  if (membership?.movedTo) throw sessionMoved(session, membership.movedTo);

  const vault = sessionVault(db, keyFor, session);
  const template = new TemplateCopy({ db, audit, events, vault, ask, patienceMs: leaseMs ? TAKEOVER_PATIENCE_MS : 0 });
  const policy = new SessionPolicy(db, audit, template);
  await policy.load();
  const tokens = new Tokens(db, audit, events, session, sign);
  return {
    events,
    audit,
    vault,
    template,
    usage: new Usage(db, template),
    tallies: new Tallies(db, keyFor(`tallies/${session}`)),
    policy,
    tokens,
    approvals: new ApprovalQueue(db, audit, events, { session, lifeSeconds: approvalSeconds }),
    access: new Access({ session, audit, tokens, template, rate: new RateLimit(requestsPerSecond), isExplicit }),
    isNew: !!(membership?.createdBy ?? membership?.binding),
  };
}
