import type { Sign, Verify } from "../../capabilities/jwt.ts";
import type { Database } from "../storage/database.ts";
import type { VersionRecord } from "./catalog.ts";

/**
 * For a session that has come from another installation: each grant that that one signed is signed again by this one,
 * and gives the same. One that did not verify there is left as it is, and does not verify here.
 */
export async function signGrantsAnew(db: Database, verifyAsSource: Verify, sign: Sign): Promise<void> {
  for (const { id } of db.all<{ id: number }>("SELECT rowid AS id FROM versions")) {
    const record = db.json<VersionRecord>("SELECT record FROM versions WHERE rowid = ?", id)!;
    const claims = await verifyAsSource("grant", record.grant).catch(() => undefined);
    if (!claims) continue;
    const json = JSON.stringify({ ...record, grant: await sign("grant", claims) });
    db.run("UPDATE versions SET record = ? WHERE rowid = ?", json, id);
  }
}
