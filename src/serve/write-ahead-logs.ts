// After a clean stop each database is whole in its own file, so that a plain copy of that file loses nothing.
import fs from "node:fs";
import path from "node:path";

/** workerd leaves a write-ahead log if it had to be killed, now or since the database was last opened. */
export async function foldLogs(objects: string): Promise<void> {
  const names = fs.readdirSync(objects, { recursive: true, encoding: "utf8" });
  for (const log of names.filter((name) => name.endsWith(".sqlite-wal"))) {
    const file = path.join(objects, log.slice(0, -"-wal".length));
    // Opening a missing or emptied database would make a new one, and throw its log away.
    if (!fs.statSync(file, { throwIfNoEntry: false })?.size) continue;
    try {
      const { DatabaseSync } = await import("node:sqlite");
      const db = new DatabaseSync(file);
      try {
        db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
      } finally {
        db.close();
      }
    } catch (error) {
      console.error(
        `whittle: keep ${file} with its -wal file, which could not be folded in: ${(error as Error).message}`,
      );
    }
  }
}
