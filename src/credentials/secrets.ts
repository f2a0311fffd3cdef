// The session's secrets, sealed in its database.
import { isLoopback, isOpenedPrivateHost } from "../../capabilities/hosts.ts";
import { LIMITS } from "../../capabilities/limits.ts";
import type { SecretPlaces } from "../../runtime/guest/protocol.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import { type ListedSecret, SECRET_FORMS, type SecretForm } from "../contract/operations/secrets.ts";
import { parseInput } from "../contract/parse.ts";
import type { Actor, Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { isoTime } from "../storage/ids.ts";
import { type Page, pageByName, type PageRequest } from "../storage/page.ts";
import type { Issued } from "./issued.ts";
import { checkSigning } from "./jwt.ts";
import { placesOf, type Secret, type SecretValues } from "./secret.ts";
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
    return [...this.#opened.values()];
  }

  find(name: string): Secret | undefined {
    return this.#opened.get(name);
  }

  async set({ name, ...fields }: Input<"secrets.set">, by: Caller): Promise<void> {
    const { db, audit } = this;
    const type = fields.type ?? "value";
    const form: SecretForm = parseInput(SECRET_FORMS[type], fields, fields.type ? `For the type ${type}: ` : "");
    await this.#check(form);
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
    const all = rows.map(({ name, hosts, updated_at }) => ({
      name,
      hosts: JSON.parse(hosts) as string[],
      updatedAt: isoTime(updated_at),
      ...traitsOf(this.find(name)),
    }));
    return pageByName(all, request);
  }

  /** Nothing is stored for a secret that has been replaced meanwhile. */
  keepIssued(secret: Secret, issued: Issued): void {
    if (this.find(secret.name) === secret) this.#store(secret, issued);
    this.db.afterCommit(() => (secret.issued = issued));
  }

  /** For a new grant. A renewal of the old one that is under way then counts for nothing. */
  replaceIssued(secret: Secret, issued: Issued): void {
    this.#store(secret, issued);
    this.db.afterCommit(() => this.#opened.set(secret.name, { ...secret, issued }));
  }

  #store(secret: Secret, issued: Issued): void {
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

  async #check(form: SecretForm): Promise<void> {
    if (form.type === "jwt") await checkSigning(form, "key");
    if (form.type !== "oauth2") return;
    const invalid = (message: string): WhittleError => new WhittleError("invalid_input", message);
    if (form.assertion) await checkSigning(form.assertion, "assertion.key");
    for (const field of ["tokenUrl", "authorizeUrl"] as const) {
      const url = URL.parse(form[field] ?? "");
      if (url?.protocol === "http:" && !isLoopback(url) && !isOpenedPrivateHost(this.privateHosts, url))
        throw invalid(`${field}: plain HTTP would show the credentials to the network. Use https://${url.host}.`);
      if (url?.username || url?.password) throw invalid(`${field}: leave the credentials out of the URL.`);
    }
    if (!(form.clientSecret ?? form.refreshToken ?? form.authorizeUrl ?? form.assertion))
      throw invalid(
        "An oauth2 secret needs a way to a token: `clientSecret`, `refreshToken`, `authorizeUrl` or `assertion`.",
      );
  }
}
