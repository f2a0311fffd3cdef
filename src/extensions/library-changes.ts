// The library is another object's, so a change to it cannot share a transaction with its audit event. The event is kept
// here first, and the library keeps a receipt with the change. A session that wakes settles these before it answers, so
// no one who reads its log sees the one without the other.
import type { LibraryChange, LibraryStore, Receipt, RemoteLibrary } from "./library-store.ts";
import type { AuditEntry, AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { newId } from "../storage/ids.ts";

export class LibraryChanges {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly store: RemoteLibrary,
  ) {}

  /** `event` is logged if the change is done, with the version that the library gave. */
  async make<Name extends LibraryChange>(
    name: Name,
    args: Parameters<LibraryStore[Name]>,
    event: AuditEntry,
  ): Promise<Receipt> {
    const id = newId("chg");
    this.db.run("INSERT INTO library_changes VALUES (?, ?)", id, JSON.stringify(event));
    let receipt: Receipt | undefined;
    try {
      receipt = await this.store("change", id, name, args, event);
      return receipt;
    } finally {
      this.#settle(id, receipt ?? (await this.store("receipt", id)));
    }
  }

  async recover(): Promise<void> {
    for (const { id } of this.db.all<{ id: string }>("SELECT id FROM library_changes"))
      this.#settle(id, await this.store("receipt", id));
  }

  #settle(id: string, receipt: Receipt | undefined): void {
    this.db.transaction(() => {
      const event = this.db.json<AuditEntry>("DELETE FROM library_changes WHERE id = ? RETURNING event", id)!;
      if (receipt?.isDone) this.audit.write({ ...event, data: { ...event.data, version: receipt.version } });
    });
    this.store("forgetReceipt", id).catch(console.error);
  }
}
