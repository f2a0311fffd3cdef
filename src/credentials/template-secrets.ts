// The secrets that a session has from its template. The tokens that are made of them are the session's own.
import type { Binding } from "../contract/membership.ts";
import type { TemplateCopy } from "../kernel/template.ts";
import { canonicalJson } from "../storage/canonical.ts";
import type { Database } from "../storage/database.ts";
import { sha256 } from "../storage/ids.ts";
import type { Issued } from "./issued.ts";
import type { Secret } from "./secret.ts";
import type { Vault } from "./vault.ts";

/** Tokens open for as long as this stays the same. So a new client secret does not undo every customer's consent. */
function purposeOf({ issued: _, origin: __, ...secret }: Secret): string {
  const isConsented = secret.type === "oauth2" && secret.authorizeUrl && !secret.refreshToken && !secret.assertion;
  const identity = isConsented ? [secret.name, secret.template, secret.tokenUrl, secret.clientId] : secret;
  return `issued/template/${sha256(canonicalJson(identity))}`;
}

export class TemplateSecrets {
  #source: Binding | undefined;
  #byName = new Map<string, Secret>();

  constructor(
    private readonly db: Database,
    private readonly vault: Vault,
    private readonly template: TemplateCopy,
  ) {}

  get updatedAt(): string {
    return this.template.current?.updatedAt ?? "";
  }

  get byName(): Map<string, Secret> {
    const { current } = this.template;
    if (current === this.#source) return this.#byName;
    const secrets = Object.entries(current?.secrets ?? {}).map(([name, form]) =>
      this.#carriedOver({ ...form, name, template: current!.name, issued: {} }),
    );
    this.#source = current;
    return (this.#byName = new Map(secrets.map((secret) => [secret.name, secret])));
  }

  store(secret: Secret, issued: Issued): void {
    const sealed = this.vault.seal(purposeOf(secret), JSON.stringify(issued));
    this.db.run("INSERT OR REPLACE INTO template_issued VALUES (?, ?)", secret.name, sealed);
  }

  /** It stays one object, so that a renewal which is under way still counts. */
  #carriedOver(secret: Secret): Secret {
    const purpose = purposeOf(secret);
    const before = this.#byName.get(secret.name);
    if (before && purposeOf(before) === purpose) {
      const removed = Object.fromEntries(Object.keys(before).map((field) => [field, undefined]));
      return Object.assign(before, removed, secret, { issued: before.issued });
    }
    const sealed = this.db.value<ArrayBuffer>("SELECT sealed FROM template_issued WHERE name = ?", secret.name);
    return { ...secret, issued: JSON.parse((sealed && this.vault.open(purpose, sealed)) ?? "{}") as Issued };
  }
}
