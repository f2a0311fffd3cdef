import pLimit from "p-limit";
import type { Database } from "../storage/database.ts";

/** Keeps the directory's line for this session up to date. What it last told is stored, so a failed report is made again. */
export class Listing {
  readonly #inTurn = pLimit(1);

  constructor(
    private readonly db: Database,
    /** Undefined until the session's first write. */
    private readonly pending: () => number | undefined,
    private readonly report: (pending: number) => Promise<void>,
  ) {}

  get isCurrent(): boolean {
    return this.pending() === this.db.value("SELECT pending FROM listing");
  }

  /** Never rejects. */
  update(): Promise<void> {
    return this.#inTurn(async () => {
      const pending = this.pending();
      if (pending === undefined || this.isCurrent) return;
      await this.report(pending);
      this.db.run("INSERT OR REPLACE INTO listing VALUES (1, ?)", pending);
    }).catch(console.error);
  }
}
