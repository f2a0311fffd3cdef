// Templates as they are stored, and as the admin and their sessions are given them.
import { LIMITS } from "../../capabilities/limits.ts";
import { didYouMean } from "../../runtime/json/nearest.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Binding } from "../contract/membership.ts";
import { CONDUCTOR } from "../contract/names.ts";
import type { PlainFields, Template } from "../contract/operations/templates.ts";
import { type Actor, actorOf, type Caller } from "../contract/roles.ts";
import type { Vault } from "../credentials/vault.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { canonicalJson } from "../storage/canonical.ts";
import type { Database } from "../storage/database.ts";
import { newId } from "../storage/ids.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import { isoTime } from "../storage/time.ts";
import type { Rollouts } from "./rollouts.ts";

export interface Definition {
  plain: PlainFields & Pick<Template, "extensions" | "library">;
  sealed: Required<Pick<Binding, "secrets">> & Pick<Binding, "webhook">;
}

export interface StoredTemplate extends Definition {
  name: string;
  id: string;
  version: number;
  updatedAt: string;
  updatedBy: Actor;
}

const differs = (one: unknown, other: unknown): boolean => canonicalJson(one) !== canonicalJson(other);

/** What the log says of a change. Of secrets it has only the names, and of the webhook its host. */
function eventOf({ plain, sealed: { secrets, webhook } }: Definition, before: Definition | undefined): object {
  const old = before?.sealed.secrets ?? {};
  return {
    ...plain,
    secretNames: Object.keys(secrets),
    secretsSet: Object.keys(secrets).filter((name) => !Object.hasOwn(old, name) || differs(old[name], secrets[name])),
    webhookHost: webhook && new URL(webhook.url).host,
  };
}

export class Templates {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly vault: Vault,
    private readonly rollouts: Rollouts,
  ) {}

  get count(): number {
    return this.db.value("SELECT count(*) FROM templates")!;
  }

  find(name: string): StoredTemplate | undefined {
    const { db, vault } = this;
    const row = db.one<{ id: string; version: number; json: string; sealed: string }>(
      "SELECT id, version, json, sealed FROM templates WHERE name = ?",
      name,
    );
    if (!row) return undefined;
    const shown = JSON.parse(db.unpack(row.json)) as Pick<StoredTemplate, "plain" | "updatedAt" | "updatedBy">;
    // Secrets that were sealed under other keys count as not set.
    const sealed = vault.unpack<Definition["sealed"]>(row.id, db.unpack(row.sealed)) ?? { secrets: {} };
    return { ...shown, name, id: row.id, version: row.version, sealed };
  }

  has(name: string): boolean {
    return !!this.db.one("SELECT 1 FROM templates WHERE name = ?", name);
  }

  get(name: string): StoredTemplate {
    const found = this.find(name);
    if (found) return found;
    throw new WhittleError(
      "not_found",
      `There is no template ${name}.${didYouMean(name, this.#names())} GET /templates lists them.`,
    );
  }

  /** A chat service's webhook URL is itself a credential, so the conductor is not shown it. */
  view(name: string, viewer: Caller): Template {
    const { version, plain, sealed, updatedAt, updatedBy } = this.get(name);
    const { webhook } = sealed;
    const secrets = Object.entries(sealed.secrets).map(([secret, { type, hosts }]) => [
      secret,
      { type, hosts, kept: true },
    ]);
    return {
      name,
      version,
      ...plain,
      secrets: Object.fromEntries(secrets) as Template["secrets"],
      webhook: webhook && { url: viewer.isConductor ? undefined : webhook.url, events: webhook.events, kept: true },
      rollout: this.rollouts.view(name),
      updatedAt,
      updatedBy,
    };
  }

  list(request: PageRequest, viewer: Caller): Page<Template> {
    const names = this.#names().filter((name) => name > (request.after ?? ""));
    return fillPage(names, pageSize(request, 100), (name) => this.view(name, viewer));
  }

  /** Every session asks every few seconds, so the usual answer reads one narrow row. */
  bindingOf(name: string, known: string | undefined): Binding | "unchanged" | undefined {
    const stamp = this.db.value<string>("SELECT id || '/' || version FROM templates WHERE name = ?", name);
    if (stamp === undefined) return undefined;
    if (stamp === known) return "unchanged";
    const { version, updatedAt, plain, sealed } = this.get(name);
    const { extensions: _, ...rest } = plain;
    return { stamp, name, version, updatedAt, ...rest, ...sealed };
  }

  /** What the conductor reads stands in its own transcript and log, so those are kept no longer than any session's. */
  conductorBinding(): Binding | undefined {
    const payloadDays = this.db.value<number>("SELECT min(payload_days) FROM templates");
    return payloadDays === undefined ? undefined : { stamp: String(payloadDays), retention: { payloadDays } };
  }

  checkVersion(name: string, expected: number | undefined): void {
    const version = this.db.value<number>("SELECT version FROM templates WHERE name = ?", name) ?? 0;
    if (expected === undefined || expected === version) return;
    const now = version === 0 ? "there is none" : `it is at version ${version}`;
    const wanted = expected === 0 ? `no template ${name}` : `version ${expected} of the template ${name}`;
    throw new WhittleError("version_conflict", `Expected ${wanted}, but ${now}. Read it, then try again.`, { version });
  }

  /** Gives whether that changed anything. */
  save(name: string, next: Definition, by: Actor, { isRollback = false } = {}): boolean {
    const { db, audit, vault, rollouts } = this;
    const { plain, sealed } = next;
    const before = this.find(name);
    if (before && !differs(before.plain, plain) && !differs(before.sealed, sealed)) return false;
    if (!before && this.count >= LIMITS.templates)
      throw new WhittleError("limit_exceeded", `There are at most ${LIMITS.templates} templates. Delete one first.`);
    const id = before?.id ?? newId("tpl");
    const version = (before?.version ?? 0) + 1;
    db.transaction(() => {
      this.#deleteRow(name);
      db.run(
        "INSERT INTO templates VALUES (?, ?, ?, ?, ?, ?, ?)",
        name,
        id,
        version,
        JSON.stringify(plain.quotas),
        plain.retention?.payloadDays,
        db.pack(JSON.stringify({ plain, updatedAt: isoTime(Date.now()), updatedBy: actorOf(by) })),
        db.pack(vault.pack(id, sealed)),
      );
      audit.append("template.set", by, { template: name, templateVersion: version, ...eventOf(next, before) });
      if (differs(before?.plain.extensions, plain.extensions)) rollouts.start(name, plain.extensions, by, isRollback);
      if (differs(before?.plain.retention, plain.retention)) this.#tellIdleSessions(name);
    });
    return true;
  }

  delete(name: string, by: Actor): void {
    const { db, audit, rollouts } = this;
    const { version } = this.get(name);
    const { sessions } = rollouts.view(name);
    if (sessions > 0)
      throw new WhittleError(
        "conflict",
        `${sessions === 1 ? "A session has" : `${sessions} sessions have`} the template ${name}, and would lose its policy. Give them another with PATCH /sessions/{name}, or delete them. GET /sessions?template=${name} lists them.`,
      );
    db.transaction(() => {
      this.#deleteRow(name);
      rollouts.drop(name);
      audit.append("template.deleted", by, { template: name, templateVersion: version });
    });
  }

  /** A session that is idle does not ask for its template, and has payloads to erase all the same. */
  #tellIdleSessions(name: string): void {
    this.db.run("UPDATE sessions SET owed = owed + 1 WHERE template = ? OR name = ?", name, CONDUCTOR);
  }

  #deleteRow(name: string): void {
    const row = this.db.one<Record<string, string>>(
      "DELETE FROM templates WHERE name = ? RETURNING json, sealed",
      name,
    );
    for (const packed of Object.values(row ?? {})) this.db.discard(packed);
  }

  #names(): string[] {
    return this.db.all<{ name: string }>("SELECT name FROM templates ORDER BY name").map(({ name }) => name);
  }
}
