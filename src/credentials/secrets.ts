import { LIMITS } from "../../capabilities/limits.ts";
import type { Secret } from "./placeholders.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Output } from "../contract/operations.ts";
import type { Actor } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { isoTime } from "../storage/ids.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import type { Vault } from "./vault.ts";

interface Row {
  name: string;
  hosts: string;
  sealed: ArrayBuffer;
  updated_at: number;
}

export class Secrets {
  #opened: Secret[] | undefined;

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly vault: Vault,
  ) {}

  set({ name, value, hosts }: Secret, by: Actor): void {
    if (this.db.value<number>("SELECT count(*) FROM secrets WHERE name != ?", name)! >= LIMITS.secrets) {
      throw new WhittleError("limit_exceeded", `A session holds at most ${LIMITS.secrets} secrets. Delete one first.`);
    }
    // The hosts are sealed in too, so editing the database cannot send a secret elsewhere.
    const hostsJson = JSON.stringify(hosts);
    this.#change(() => {
      this.db.run(
        "INSERT OR REPLACE INTO secrets VALUES (?, ?, ?, ?)",
        name,
        hostsJson,
        this.vault.seal(name + hostsJson, value),
        Date.now(),
      );
      this.audit.append("secret.set", by, { name, hosts });
    });
  }

  delete(name: string, by: Actor): void {
    this.#change(() => {
      if (!this.db.one("DELETE FROM secrets WHERE name = ? RETURNING name", name)) {
        throw new WhittleError("not_found", `There is no secret ${name}. GET /secrets lists them.`);
      }
      this.audit.append("secret.deleted", by, { name });
    });
  }

  list(request: PageRequest): Page<Output<"secrets.list">["secrets"][number]> {
    const rows = this.db.all<Row>(
      "SELECT name, hosts, updated_at FROM secrets WHERE name > ? ORDER BY name",
      request.after ?? "",
    );
    return fillPage(
      rows.map(({ name }) => name),
      pageSize(request),
      (name) => {
        const row = rows.find((each) => each.name === name)!;
        return { name, hosts: JSON.parse(row.hosts) as string[], updatedAt: isoTime(row.updated_at) };
      },
    );
  }

  /** The values, for the drivers alone. One that was sealed under other keys counts as not set. */
  opened(): readonly Secret[] {
    return (this.#opened ??= this.db.all<Row>("SELECT * FROM secrets").flatMap(({ name, hosts, sealed }) => {
      const value = this.vault.open(name + hosts, sealed);
      return value === undefined ? [] : [{ name, value, hosts: JSON.parse(hosts) as string[] }];
    }));
  }

  #change(work: () => void): void {
    this.#opened = undefined;
    this.db.transaction(work);
  }
}
