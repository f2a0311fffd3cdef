// The session's triggers: which tool each runs, and how it tells its sender from anyone else.
import { randomBytes } from "node:crypto";
import { LIMITS } from "../../../capabilities/limits.ts";
import { didYouMean } from "../../../runtime/json/nearest.ts";
import type { JsonSchema } from "../../../runtime/json/schema.ts";
import { WhittleError } from "../../contract/errors.ts";
import { checkExtensionName } from "../../contract/names.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { Scheme, Trigger } from "../../contract/operations/triggers.ts";
import type { Caller } from "../../contract/roles.ts";
import type { Links } from "../../credentials/links.ts";
import { looksLikeName, type SecretValues } from "../../credentials/secret.ts";
import type { Vault } from "../../credentials/vault.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Database } from "../../storage/database.ts";
import { isoTime } from "../../storage/time.ts";
import type { ToolDirectory } from "../../tools/directory.ts";
import { newWebhookSecret } from "../standard-webhooks.ts";
import { type Received, VERIFIERS } from "./schemes.ts";

export interface TriggerDependencies {
  session: string;
  db: Database;
  audit: AuditLog;
  vault: Vault;
  links: Links;
  secrets: SecretValues;
  tools: ToolDirectory;
}

/** Sealed whole. It has a `secret` of its own, or the name of one of the session's. */
export interface StoredTrigger {
  name: string;
  tool: string;
  scheme: Scheme;
  secret?: string;
  secretName?: string;
  retries: number;
  /** Where the admin reached Whittle. A sender's Host header must not decide where a link leads. */
  origin: string;
  updatedAt: string;
}

type Key = Pick<StoredTrigger, "secret" | "secretName">;

const invalid = (message: string): WhittleError => new WhittleError("invalid_input", `verify.secret: ${message}`);

function checkTakesDeliveries(tool: string, { required = [], properties = {} }: JsonSchema): void {
  const isOther = (field: string): boolean => field !== "body" && field !== "headers";
  const fields = Object.keys(properties);
  const unmet = fields.every(isOther) ? fields : required.filter(isOther);
  if (unmet.length === 0) return;
  throw new WhittleError(
    "invalid_input",
    `A trigger gives its tool { body, headers }, and ${tool} needs ${unmet.slice(0, 5).join(", ")}. Write its parameter as ({ body }: { body: YourEvent }).`,
  );
}

export class Triggers {
  readonly #refused = new Map<string, NonNullable<Trigger["refused"]>>();

  constructor(private readonly deps: TriggerDependencies) {}

  set({ name, tool: given, verify, retries }: Input<"triggers.set">, by: Caller): Output<"triggers.set"> {
    const { db, audit, vault, tools } = this.deps;
    checkExtensionName(name, "a trigger");
    if (db.value<number>("SELECT count(*) FROM triggers WHERE name != ?", name)! >= LIMITS.triggers)
      throw new WhittleError("limit_exceeded", `A session has at most ${LIMITS.triggers} triggers. Delete one first.`);
    const tool = given.replace(/^tools\./, "");
    checkTakesDeliveries(tool, tools.get(tool).spec.inputSchema);
    const { scheme } = verify;
    const before = this.find(name);
    const isKept = verify.secret === undefined && before?.scheme === scheme;
    const made = verify.secret === undefined && !isKept ? newSecret(scheme) : undefined;
    const { secret, secretName } = isKept ? before : this.#keyOf(made ?? verify.secret!);
    const trigger: StoredTrigger = {
      name,
      tool,
      scheme,
      secret,
      secretName,
      retries,
      origin: by.origin,
      updatedAt: isoTime(Date.now()),
    };
    if (scheme === "standard" && !/^(whsec_)?[A-Za-z0-9+/]{8,}={0,2}$/.test(this.secretOf(trigger)))
      throw invalid("the standard scheme's is whsec_ and base64. A whpk_ public key is not supported.");
    db.transaction(() => {
      db.run(
        "INSERT OR REPLACE INTO triggers VALUES (?, ?)",
        name,
        vault.seal(`trigger/${name}`, JSON.stringify(trigger)),
      );
      audit.append("trigger.set", by, { name, tool, scheme, secretName, retries });
    });
    this.#refused.delete(name);
    return { trigger: this.#view(trigger, by), secret: made };
  }

  delete(name: string, by: Caller): void {
    const { db, audit } = this.deps;
    db.transaction(() => {
      if (!db.one("DELETE FROM triggers WHERE name = ? RETURNING 1", name))
        throw new WhittleError("not_found", `There is no trigger ${name}. GET /triggers lists them.`);
      audit.append("trigger.deleted", by, { name });
    });
    this.#refused.delete(name);
  }

  all(viewer: Caller): Trigger[] {
    return this.deps.db
      .all<{ name: string }>("SELECT name FROM triggers ORDER BY name")
      .flatMap(({ name }) => this.find(name) ?? [])
      .map((trigger) => this.#view(trigger, viewer));
  }

  /** One that was sealed under other keys counts as not set. */
  find(name: string): StoredTrigger | undefined {
    const { db, vault } = this.deps;
    const sealed = db.value<ArrayBuffer>("SELECT sealed FROM triggers WHERE name = ?", name);
    const json = sealed && vault.open(`trigger/${name}`, sealed);
    return json ? (JSON.parse(json) as StoredTrigger) : undefined;
  }

  /** Gives the trigger, if the request is its sender's. It writes nothing either way. */
  verify(name: string, received: Received): StoredTrigger {
    const trigger = this.find(name);
    if (!trigger) throw new WhittleError("not_found", "There is no such trigger.");
    try {
      VERIFIERS[trigger.scheme].verify(received, this.secretOf(trigger), Date.now());
      return trigger;
    } catch (error) {
      const count = (this.#refused.get(name)?.count ?? 0) + 1;
      this.#refused.set(name, { count, lastAt: isoTime(Date.now()), reason: (error as Error).message });
      throw error;
    }
  }

  secretOf({ secret, secretName }: Key): string {
    const named = this.deps.secrets.find(secretName ?? "");
    const value = named?.type === "value" || named?.type === "hmac" ? named.value : secret;
    if (value) return value;
    // A sender tries again after this, and may not after a 401.
    throw new WhittleError(
      "not_configured",
      "The secret that this trigger verifies with is not set. The admin must set it.",
    );
  }

  #keyOf(text: string): Key {
    const { secrets } = this.deps;
    const named = secrets.find(text);
    if (named?.type === "value" || named?.type === "hmac") return { secretName: text };
    if (named)
      throw invalid(`${text} is of the type ${named.type}. Name one of the type hmac, or send the value itself.`);
    // A misspelt name must not become a key that anyone could guess.
    if (!looksLikeName(text)) return { secret: text };
    const names = secrets.opened().map(({ name }) => name);
    throw invalid(
      `that looks like the name of a secret, and none is set under it.${didYouMean(text, names)} Set one of the type hmac first, also if this is the value.`,
    );
  }

  #view({ name, tool, scheme, secretName, retries, updatedAt }: StoredTrigger, { origin }: Caller): Trigger {
    const url = origin + this.deps.links.triggerPath(this.deps.session, name);
    return { name, url, tool, verify: { scheme, secretName }, retries, updatedAt, refused: this.#refused.get(name) };
  }
}

function newSecret(scheme: Scheme): string {
  if (scheme === "stripe" || scheme === "slack")
    throw invalid(`send the signing secret that ${scheme === "slack" ? "Slack" : "Stripe"} shows.`);
  return scheme === "standard" ? newWebhookSecret() : randomBytes(32).toString("hex");
}
