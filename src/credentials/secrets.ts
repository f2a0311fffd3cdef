// The session's secrets, sealed in its database, and its template's, which hide any of its own by the same name.
import { LIMITS } from "../../capabilities/limits.ts";
import type { SecretPlaces } from "../../runtime/guest/protocol.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import type { ListedSecret } from "../contract/operations/secrets.ts";
import type { Actor, Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { type Page, pageByName, type PageRequest } from "../storage/page.ts";
import { isoTime } from "../storage/time.ts";
import { checkedForm } from "./forms.ts";
import type { Issued } from "./issued.ts";
import { placesOf, type Secret, type SecretValues } from "./secret.ts";
import type { TemplateSecrets } from "./template-secrets.ts";
import type { Vault } from "./vault.ts";

interface Row {
  name: string;
  hosts: string;
  form: string | null;
  sealed: ArrayBuffer;
  issued: ArrayBuffer | null;
  updated_at: number;
}

/** The hosts are sealed in too, so editing the database cannot send a secret elsewhere. */
const purposeOf = ({ name, hosts, type }: Pick<Secret, "name" | "hosts"> & { type: string | null }): string =>
  name + JSON.stringify(hosts) + (type ?? "");

function connectionOf(secret: Secret<"oauth2">): ListedSecret["connection"] {
  const { issued, refreshToken, authorizeUrl, assertion } = secret;
  if (issued.revoked) return "revoked";
  if (issued.isConsented || refreshToken) return "connected";
  return authorizeUrl && !assertion ? "not_connected" : undefined;
}

/** What may be told of a secret, beside its name and hosts. */
function traitsOf(secret: Secret | undefined): Pick<ListedSecret, "type" | "in" | "connection" | "canConnect"> {
  if (secret?.type === "value") return secret.in.every((place) => place === "header") ? {} : { in: secret.in };
  if (secret?.type !== "oauth2") return { type: secret?.type };
  return { type: secret.type, connection: connectionOf(secret), canConnect: secret.authorizeUrl ? true : undefined };
}

export class Secrets implements SecretValues {
  #byName: Map<string, Secret> | undefined;

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly vault: Vault,
    private readonly inherited: TemplateSecrets,
    private readonly privateHosts: readonly string[],
  ) {}

  /** One that was sealed under other keys counts as not set. */
  get #opened(): Map<string, Secret> {
    return (this.#byName ??= new Map(
      this.db
        .all<Row>("SELECT * FROM secrets")
        .flatMap((row) => this.#open(row) ?? [])
        .map((secret) => [secret.name, secret]),
    ));
  }

  get places(): SecretPlaces {
    return Object.fromEntries(
      this.opened().map((secret) => [secret.name, secret.type === "aws" ? ["header", "key"] : placesOf(secret)]),
    );
  }

  opened(): readonly Secret[] {
    const { byName } = this.inherited;
    return [...(byName.size === 0 ? this.#opened : new Map([...this.#opened, ...byName])).values()];
  }

  find(name: string): Secret | undefined {
    return this.inherited.byName.get(name) ?? this.#opened.get(name);
  }

  async set({ name, ...fields }: Input<"secrets.set">, by: Caller): Promise<void> {
    const { db, audit } = this;
    this.#checkOwn(name);
    const form = await checkedForm(fields, this.privateHosts);
    const { type } = form;
    if (db.value<number>("SELECT count(*) FROM secrets WHERE name != ?", name)! >= LIMITS.secrets)
      throw new WhittleError("limit_exceeded", `A session holds at most ${LIMITS.secrets} secrets. Delete one first.`);
    const secret: Secret = { ...form, name, origin: by.origin, issued: {} };
    db.transaction(() => {
      const sealed = this.vault.seal(purposeOf(secret), JSON.stringify(secret));
      const hosts = JSON.stringify(secret.hosts);
      db.run("INSERT OR REPLACE INTO secrets VALUES (?, ?, ?, ?, ?, NULL)", name, hosts, sealed, Date.now(), type);
      db.run("DELETE FROM consents WHERE secret = ?", name);
      const { type: shown, in: places } = traitsOf(secret);
      const provider = secret.type === "oauth2" ? new URL(secret.tokenUrl).host : undefined;
      audit.append("secret.set", by, { name, hosts: secret.hosts, type: shown, in: places, provider });
      db.afterCommit(() => this.#opened.set(name, secret));
    });
  }

  delete(name: string, by: Actor): void {
    const { db, audit } = this;
    this.#checkOwn(name);
    db.transaction(() => {
      if (!db.one("DELETE FROM secrets WHERE name = ? RETURNING name", name))
        throw new WhittleError("not_found", `There is no secret ${name}. GET /secrets lists them.`);
      db.run("DELETE FROM consents WHERE secret = ?", name);
      audit.append("secret.deleted", by, { name });
      db.afterCommit(() => this.#opened.delete(name));
    });
  }

  list(request: PageRequest): Page<ListedSecret> {
    const rows = this.db.all<Row>("SELECT name, hosts, updated_at FROM secrets ORDER BY name");
    const { byName, updatedAt } = this.inherited;
    const own = rows
      .filter(({ name }) => !byName.has(name))
      .map(({ name, hosts, updated_at }) => ({
        name,
        hosts: JSON.parse(hosts) as string[],
        updatedAt: isoTime(updated_at),
      }));
    const inherited = [...byName.values()].map(({ name, hosts, template }) => ({ name, hosts, updatedAt, template }));
    const all = [...own, ...inherited].map((each) => ({ ...each, ...traitsOf(this.find(each.name)) }));
    return pageByName(
      all.sort((a, b) => (a.name < b.name ? -1 : 1)),
      request,
    );
  }

  /** Nothing is stored for a secret that has been replaced meanwhile. */
  keepIssued(secret: Secret, issued: Issued): void {
    if (this.find(secret.name) === secret) this.#store(secret, issued);
    this.db.afterCommit(() => (secret.issued = issued));
  }

  /** For a new grant. A renewal of the old one that is under way then counts for nothing. */
  replaceIssued(secret: Secret, issued: Issued): void {
    this.#store(secret, issued);
    const all = secret.template ? this.inherited.byName : this.#opened;
    this.db.afterCommit(() => all.set(secret.name, { ...secret, issued }));
  }

  #store(secret: Secret, issued: Issued): void {
    if (secret.template) return this.inherited.store(secret, issued);
    const sealed = this.vault.seal(`issued/${purposeOf(secret)}`, JSON.stringify(issued));
    this.db.run("UPDATE secrets SET issued = ? WHERE name = ?", sealed, secret.name);
  }

  #open({ name, form, sealed, issued, ...row }: Row): Secret | undefined {
    const hosts = JSON.parse(row.hosts) as string[];
    const purpose = purposeOf({ name, hosts, type: form });
    const text = this.vault.open(purpose, sealed);
    if (text === undefined) return undefined;
    if (!form) return { type: "value", name, value: text, hosts, in: ["header"], origin: "", issued: {} };
    const tokens = issued && this.vault.open(`issued/${purpose}`, issued);
    return { ...(JSON.parse(text) as Secret), issued: JSON.parse(tokens ?? "{}") as Issued };
  }

  #checkOwn(name: string): void {
    const { template } = this.inherited.byName.get(name) ?? {};
    if (template)
      throw new WhittleError(
        "conflict",
        `${name} belongs to the template ${template}. Change it there, or use another name for this session's own.`,
      );
  }
}
