// The storage formats. A released migration is never edited: a change is a new one, with a test that opens a data
// folder from before it.
import { WhittleError } from "../contract/errors.ts";
import type { Database } from "./database.ts";
import directory1 from "./migrations/directory-1.sql";
import directory2 from "./migrations/directory-2.sql";
import directory3 from "./migrations/directory-3.sql";
import directory4 from "./migrations/directory-4.sql";
import session1 from "./migrations/session-1.sql";
import session2 from "./migrations/session-2.sql";
import session3 from "./migrations/session-3.sql";
import session4 from "./migrations/session-4.sql";
import session5 from "./migrations/session-5.sql";
import session6 from "./migrations/session-6.sql";
import session7 from "./migrations/session-7.sql";
import session8 from "./migrations/session-8.sql";
import session9 from "./migrations/session-9.sql";

export const SESSION_MIGRATIONS = [
  session1,
  session2,
  session3,
  session4,
  session5,
  session6,
  session7,
  session8,
  session9,
];
/** The account's. Its Durable Object is stored under the class name `Directory`. */
export const DIRECTORY_MIGRATIONS = [directory1, directory2, directory3, directory4];

/** Brings a database to the last of `steps`; step n makes format n. Refuses one that a later release wrote. */
export function migrate(db: Database, steps: string[]): void {
  db.run("CREATE TABLE IF NOT EXISTS storage_format (version INTEGER PRIMARY KEY)");
  const found = db.value<number>("SELECT max(version) FROM storage_format") ?? 0;
  if (found > steps.length) {
    throw new WhittleError(
      "not_configured",
      `This data is in storage format ${found}, and this release reads up to ${steps.length}. Upgrade Whittle.`,
    );
  }
  for (const [index, step] of [...steps.entries()].slice(found)) {
    db.transaction(() => {
      db.run(step.trim());
      db.run("INSERT INTO storage_format VALUES (?)", index + 1);
    });
  }
}
