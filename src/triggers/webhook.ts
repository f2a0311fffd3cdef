// Tells the session's URL, and its template's, of the events that each asked for. A message is stored with its event, and
// kept until it is delivered or its tries run out.
import { LIMITS } from "../../capabilities/limits.ts";
import { matchesWildcard } from "../../capabilities/wildcard.ts";
import type { WebhookTarget as Target } from "../contract/membership.ts";
import type { Input, Output } from "../contract/operations.ts";
import { REPORTABLE } from "../contract/operations/triggers.ts";
import { type Caller, SYSTEM } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Vault } from "../credentials/vault.ts";
import type { Events, SessionEvents } from "../kernel/events.ts";
import type { Task } from "../kernel/scheduler.ts";
import type { TemplateCopy } from "../kernel/template.ts";
import type { Database } from "../storage/database.ts";
import { Timeout } from "../storage/deadline.ts";
import { newId } from "../storage/ids.ts";
import { newWebhookSecret, webhookSignature } from "./standard-webhooks.ts";
import type { WebhookMessages } from "./webhook-messages.ts";

const RETRY_SECONDS = [1, 5, 30, 300, 1800, 7200, 18_000, 36_000];
const TIMEOUT_MS = 10_000;
const AT_ONCE = 6;

interface Message {
  id: string;
  body: string;
  tries: number;
  to_template: number;
}

function wantedBy(target: Target | undefined): Set<string> {
  const patterns = target ? (target.events ?? ["approval.requested"]) : [];
  return new Set(REPORTABLE.filter((type) => patterns.some((pattern) => matchesWildcard(pattern, type))));
}

/** For a session that has moved, so that the links in its messages lead to where it is now. */
export function pointWebhookAt(db: Database, vault: Vault, origin: string): void {
  const sealed = db.value<ArrayBuffer>("SELECT sealed FROM webhook");
  const json = sealed && vault.open("webhook", sealed);
  if (!json) return;
  db.run(
    "UPDATE webhook SET sealed = ?",
    vault.seal("webhook", JSON.stringify({ ...(JSON.parse(json) as Target), origin })),
  );
}

export class Webhook implements Task {
  #sending = 0;
  /** The types of event that it is told of. Every event asks. */
  #wanted: Set<string> | undefined;
  #wantedByTemplate: { target?: Target; types: Set<string> } = { types: new Set() };

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly events: Events,
    private readonly messages: WebhookMessages,
    private readonly vault: Vault,
    private readonly template: TemplateCopy,
    private readonly send: typeof fetch,
  ) {}

  /** The session's own. It is sealed whole: a chat service's webhook URL is itself a credential. */
  get target(): Target | undefined {
    const sealed = this.db.value<ArrayBuffer>("SELECT sealed FROM webhook");
    const json = sealed && this.vault.open("webhook", sealed);
    return json ? (JSON.parse(json) as Target) : undefined;
  }

  get nextDue(): number | undefined {
    const due = this.db.value<number>("SELECT min(due) FROM outbox");
    return due !== undefined && this.#sending >= AT_ONCE ? Math.max(due, Date.now() + TIMEOUT_MS) : due;
  }

  set({ url, events, secret = newWebhookSecret() }: Input<"webhook.set">, by: Caller): Output<"webhook.set"> {
    this.db.transaction(() => {
      this.db.run(
        "INSERT OR REPLACE INTO webhook VALUES (1, ?)",
        this.vault.seal("webhook", JSON.stringify({ url, secret, events, origin: by.origin })),
      );
      this.audit.append("webhook.set", by, { host: new URL(url).host, events });
    });
    this.#wanted = undefined;
    return { url, secret, events };
  }

  delete(by: Caller): void {
    this.db.transaction(() => {
      for (const { id } of this.db.all<Message>("SELECT id FROM outbox WHERE NOT to_template")) this.#remove(id);
      if (this.db.one("DELETE FROM webhook RETURNING 1")) this.audit.append("webhook.deleted", by, {});
    });
    this.#wanted = undefined;
  }

  /** Call within the event's transaction. */
  hear(event: SessionEvents["audited"]): void {
    const target = this.template.current?.webhook;
    if (target !== this.#wantedByTemplate.target) this.#wantedByTemplate = { target, types: wantedBy(target) };
    if (this.#wantedByTemplate.types.has(event.type)) this.#queue(event, target!, true);
    if ((this.#wanted ??= wantedBy(this.target)).has(event.type)) this.#queue(event, this.target!, false);
  }

  /** A message that is being sent is due again once that must have ended, so a crash meanwhile loses nothing. */
  runDue(): void {
    this.#dropOldest();
    const due = this.db.all<Message>(
      "UPDATE outbox SET due = ? WHERE id IN (SELECT id FROM outbox WHERE due <= ? ORDER BY due LIMIT ?) RETURNING *",
      Date.now() + TIMEOUT_MS + 1000,
      Date.now(),
      AT_ONCE - this.#sending,
    );
    for (const message of due) {
      this.#sending++;
      void this.#deliver(message)
        .catch(console.error)
        .finally(() => {
          this.#sending--;
          this.events.emit("scheduleChanged", undefined);
        });
    }
  }

  clockWentBack(): void {
    this.db.run("UPDATE outbox SET due = min(due, ?)", Date.now() + TIMEOUT_MS + 1000);
  }

  #queue(event: SessionEvents["audited"], { origin }: Target, isTemplates: boolean): void {
    const body = this.db.pack(this.messages.bodyOf(event, origin));
    this.db.run("INSERT INTO outbox VALUES (?, ?, 0, ?, ?)", newId("msg"), body, Date.now(), Number(isTemplates));
    this.events.emit("scheduleChanged", undefined);
  }

  #dropOldest(): void {
    const { db, audit } = this;
    const excess = db.value<number>("SELECT count(*) FROM outbox")! - LIMITS.webhookMessages;
    if (excess <= 0) return;
    // With room to spare, or each event would bring one of these.
    const count = excess + LIMITS.webhookMessages / 10;
    db.transaction(() => {
      for (const { id } of db.all<Message>("SELECT id FROM outbox ORDER BY rowid LIMIT ?", count)) this.#remove(id);
      audit.append("webhook.failed", SYSTEM, {
        count,
        reason: `More than ${LIMITS.webhookMessages} messages were waiting.`,
      });
    });
  }

  #remove(id: string): void {
    this.db.discard(this.db.value("DELETE FROM outbox WHERE id = ? RETURNING body", id));
  }

  async #deliver({ id, body, tries, to_template }: Message): Promise<void> {
    const wait = RETRY_SECONDS[tries];
    const problem = await this.#post(id, this.db.unpack(body), !!to_template).catch(({ message }: Error) => message);
    this.db.transaction(() => {
      if (problem && wait)
        return this.db.run("UPDATE outbox SET tries = tries + 1, due = ? WHERE id = ?", Date.now() + wait * 1000, id);
      this.#remove(id);
      if (problem) this.audit.append("webhook.failed", SYSTEM, { id, reason: problem });
    });
  }

  /** What went wrong, if anything did. */
  async #post(id: string, body: string, isTemplates: boolean): Promise<string | undefined> {
    const { template, send } = this;
    if (isTemplates) await template.confirm();
    const target = isTemplates ? template.current?.webhook : this.target;
    if (!target) return undefined;
    const timestamp = String(Math.floor(Date.now() / 1000));
    const headers = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": webhookSignature(target.secret, id, timestamp, body),
    };
    using timeout = new Timeout(TIMEOUT_MS);
    const response = await send(target.url, {
      method: "POST",
      headers,
      body,
      redirect: "manual",
      signal: timeout.signal,
    });
    await response.body?.cancel();
    return response.ok ? undefined : `It answered ${response.status}.`;
  }
}
