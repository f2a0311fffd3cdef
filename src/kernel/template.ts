// The session's copy of its template. It counts for a few seconds from when it was asked for, and a busy session asks
// again before those are over. So a change binds every session in that time, and the account need tell none of them.
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Binding, Membership } from "../contract/membership.ts";
import { SYSTEM } from "../contract/roles.ts";
import { canonicalJson } from "../storage/canonical.ts";
import type { Database } from "../storage/database.ts";
import { withDeadline } from "../storage/deadline.ts";
import { sha256 } from "../storage/ids.ts";
import type { AuditLog } from "./audit/log.ts";
import { conditionsIn, loadConditions } from "./conditions.ts";
import type { Events } from "./events.ts";

const FRESH_MS = LIMITS.templateFreshSeconds * 1000;
const GRACE_MS = LIMITS.templateGraceSeconds * 1000;
/** An account that has not answered by then counts as out of reach. */
const ANSWER_MS = 3000;
const RETRY_MS = 500;

export interface TemplateDependencies {
  db: Database;
  audit: AuditLog;
  events: Events;
  vault: { pack(purpose: string, value: unknown): string; unpack<T>(purpose: string, json: string): T | undefined };
  ask(known: { template?: string; stamp?: string }): Promise<Membership>;
  /** How long an effect waits for an account that is out of reach, before it is refused. */
  patienceMs: number;
}

export class TemplateCopy {
  #binding: Binding | undefined;
  #stored: { name: string | null } | undefined;
  #askedAt = -Infinity;
  /** When the account last failed to answer. Work does not wait for it again at once. */
  #failedAt = -Infinity;
  #renewal: Promise<void> | undefined;
  #asks = 0;
  #latestHeard = 0;

  constructor(private readonly deps: TemplateDependencies) {
    const { db, vault } = deps;
    const row = db.one<{ name: string | null; sealed: string }>("SELECT name, sealed FROM template");
    this.#stored = row && { name: row.name };
    this.#binding = row && vault.unpack("template", db.unpack(row.sealed));
  }

  /** One object for as long as nothing of it changes. */
  get current(): Binding | undefined {
    return this.#binding;
  }

  get name(): string | undefined {
    return this.#stored?.name ?? undefined;
  }

  get hasLibrary(): boolean {
    return this.name === undefined || this.#binding?.library === "shared";
  }

  /** Resolves once the copy is fresh, or the account has failed to answer. With nothing to wait for, gives nothing. */
  refresh(): Promise<void> | undefined {
    const age = ageOf(this.#askedAt);
    if (!this.#stored || age < FRESH_MS / 2) return undefined;
    this.#renewal ??= withDeadline(this.renew(), ANSWER_MS)
      .catch(() => void (this.#failedAt = Date.now()))
      .finally(() => (this.#renewal = undefined));
    const isOutOfReach = ageOf(this.#failedAt) < ANSWER_MS && age < GRACE_MS;
    return age < FRESH_MS || isOutOfReach ? undefined : this.#renewal;
  }

  /** Await this before anything that the template might by now forbid. */
  confirm(): Promise<void> | undefined {
    return this.refresh()?.then(() => this.#untilConfirmed());
  }

  async #untilConfirmed(): Promise<void> {
    const end = Date.now() + this.deps.patienceMs;
    while (this.#stored && ageOf(this.#askedAt) >= GRACE_MS) {
      if (Date.now() >= end)
        throw new WhittleError(
          "unavailable",
          "This session cannot reach the account to confirm its template, so nothing was done. Try again.",
          { retryAfter: 1 },
        );
      await scheduler.wait(RETRY_MS);
      await this.refresh();
    }
  }

  async renew(): Promise<void> {
    const ask = ++this.#asks;
    const askedAt = Date.now();
    const membership = await this.deps.ask({ template: this.name, stamp: this.#binding?.stamp });
    const { binding } = membership;
    if (typeof binding === "object" && conditionsIn(binding.policy).length > 0) await loadConditions();
    if (ask < this.#latestHeard) return;
    this.#apply(membership);
    this.#latestHeard = ask;
    this.#askedAt = askedAt;
    this.#failedAt = -Infinity;
  }

  #apply({ binding, createdBy }: Membership): void {
    const { db, audit, events, vault } = this.deps;
    if (createdBy && audit.isEmpty) audit.append("session.created", createdBy, {});
    if (binding === "unchanged" || (binding ? binding.stamp === this.#binding?.stamp : !this.#stored)) return;
    db.transaction(() => {
      db.discard(db.value("DELETE FROM template RETURNING sealed"));
      if (binding)
        db.run("INSERT INTO template VALUES (1, ?, ?)", binding.name, db.pack(vault.pack("template", binding)));
      db.afterCommit(() => {
        this.#binding = binding;
        this.#stored = binding && { name: binding.name ?? null };
      });
      const { name, version, policy, secrets, quotas, retention } = binding ?? {};
      audit.append("template.applied", SYSTEM, {
        template: name,
        templateVersion: version,
        policyDigest: policy && sha256(canonicalJson(policy)),
        secretNames: secrets && Object.keys(secrets),
        quotas,
        retention,
      });
      events.emit("templateApplied", undefined);
    });
  }
}

/** A time in the future was read from a clock that has since been put back. */
function ageOf(time: number): number {
  const age = Date.now() - time;
  return age < 0 ? Infinity : age;
}
