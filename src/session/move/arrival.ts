// The destination's side of a move. contract/operations/move.ts has the steps.
import { compactDecrypt, exportJWK, generateKeyPair, importJWK, type JWK } from "jose";
import { createVerifier } from "../../../capabilities/jwt.ts";
import type { Input } from "../../contract/operations.ts";
import type { Manifest, MoveStatus } from "../../contract/operations/move.ts";
import type { Caller } from "../../contract/roles.ts";
import { sessionVault, type Vault } from "../../credentials/vault.ts";
import { signGrantsAnew } from "../../extensions/moved-grants.ts";
import { sha256 } from "../../storage/ids.ts";
import { SESSION_MIGRATIONS } from "../../storage/migrate.ts";
import { dayOf } from "../../storage/time.ts";
import { pointWebhookAt } from "../../triggers/webhook.ts";
import { type MoveHandlers, type MoveHost, resume } from "./host.ts";
import { decodePage, Rows } from "./rows.ts";
import { type Arriving, conflict, isArriving, storedMove, storeMove } from "./state.ts";

function checkFormat(format: number): void {
  const own = SESSION_MIGRATIONS.length;
  if (format === own) return;
  throw conflict(
    `The source is in storage format ${format}, and the destination in ${own}. Upgrade the ${format < own ? "source" : "destination"} first.`,
  );
}

export class Arrival {
  constructor(
    private readonly host: MoveHost,
    private readonly status: () => Promise<MoveStatus>,
  ) {}

  readonly handlers: MoveHandlers<"arrival"> = {
    "arrival.begin": (input) => this.#begin(input).then(this.status),
    "arrival.expect": ({ manifest }) => this.#expect(manifest).then(this.status),
    "arrival.page": ({ content }) => {
      this.#store(content);
      return this.status();
    },
    "arrival.check": ({ departureId }, by) => this.#check(departureId, by).then(this.status),
    "arrival.start": (input, by) => this.#start(input, by).then(this.status),
    "arrival.cancel": ({ departureId }) => this.#cancel(departureId),
  };

  get #vault(): Vault {
    const { db, settings, session } = this.host;
    return sessionVault(db, settings.keyFor, session);
  }

  #current(departureId: string): Arriving & { manifest: Manifest } {
    const move = storedMove(this.host.db);
    if (isArriving(move) && move.manifest?.departureId === departureId) return { ...move, manifest: move.manifest };
    throw conflict(`This move of ${this.host.session} was cancelled, or has ended or begun anew. Run it again.`);
  }

  async #begin({ from, format, incarnation, template }: Input<"arrival.begin">): Promise<void> {
    const { db, session, account } = this.host;
    const move = storedMove(db);
    if (isArriving(move) && move.incarnation === incarnation) return;
    if (isArriving(move))
      throw conflict(
        `Another session named ${session} is arriving from ${move.url}. Finish or cancel that move first.`,
      );
    if (move)
      throw conflict(`${session} has not finished leaving the destination for ${move.url}. Finish that move first.`);
    const checkIsFree = (): void => {
      if (!db.one("SELECT 1 FROM audit")) return;
      if (db.value("SELECT incarnation FROM session") === incarnation)
        throw conflict(`The destination has this very session. Is it the source itself, or restored from its backup?`);
      throw conflict(`The destination has a session ${session} already. Delete it there, if it is not needed.`);
    };
    checkIsFree();
    checkFormat(format);
    await account.call("account.expect", { session, template });
    const pair = await generateKeyPair("ECDH-ES", { crv: "P-256", extractable: true });
    const key = await exportJWK(pair.publicKey);
    const sealedPrivateKey = this.#vault.pack("move", await exportJWK(pair.privateKey));
    await this.host.stop(() => {
      checkIsFree();
      storeMove(db, { status: "arriving", url: from, incarnation, key, sealedPrivateKey, after: "", rows: 0 });
    });
  }

  async #expect(manifest: Manifest): Promise<void> {
    const { db, session, contents } = this.host;
    const move = storedMove(db);
    if (!isArriving(move) || move.incarnation !== manifest.incarnation || manifest.session !== session)
      throw conflict(`The destination does not expect this session as ${session}. Run the move again.`);
    if (move.manifest?.departureId === manifest.departureId) return;
    // A later departure shows that the source has cancelled the earlier. Nothing else may replace a copy.
    if (move.manifest && move.manifest.seq >= manifest.seq)
      throw conflict(`This move of ${session} has been begun anew since. Run it again.`);
    checkFormat(manifest.format);
    await this.#formerKeys(move, manifest);
    db.transaction(() => {
      new Rows(db, contents).clear();
      storeMove(db, { ...move, status: "arriving", manifest, after: "", rows: 0 });
    });
  }

  #store(bytes: Uint8Array): void {
    const { db, contents } = this.host;
    const page = decodePage(bytes);
    const move = this.#current(page.departureId);
    if (page.after !== move.after) return;
    const rows = move.rows + (page.table in move.manifest.rows ? page.rows.length : 0);
    db.transaction(() => {
      new Rows(db, contents).write(page);
      storeMove(db, { ...move, after: page.next, rows });
    });
  }

  async #formerKeys({ sealedPrivateKey }: Arriving, { sealedKeys }: Manifest): Promise<Uint8Array> {
    try {
      const key = await importJWK(this.#vault.unpack<JWK>("move", sealedPrivateKey)!, "ECDH-ES");
      return (await compactDecrypt(sealedKeys, key)).plaintext;
    } catch {
      throw conflict("The source sealed the session's keys for another destination. Run the move again.");
    }
  }

  /** Everything that could fail is done here, while the source can still take the session back. */
  async #check(departureId: string, by: Caller): Promise<void> {
    const { db, session, account, contents, sign } = this.host;
    const move = this.#current(departureId);
    if (move.status === "ready") return;
    const { manifest, url } = move;
    this.#checkIsWhole(move);
    const formerKeys = await this.#formerKeys(move, manifest);
    await signGrantsAnew(db, createVerifier(manifest.jwks), sign);
    const { template, labels, incarnation } = manifest;
    const known = await account.call("account.arrive", { session, template, labels, incarnation, from: url });
    db.transaction(() => {
      db.run("UPDATE session SET former_keys = ?", this.#vault.sealFormerKeys(formerKeys));
      db.run("UPDATE session SET reported = ?, reporting = 0", known.seq);
      db.run("DELETE FROM listing");
      // Earlier days are the source's to bill. Today's counts come, so that a move gives no new quota.
      db.run("DELETE FROM usage WHERE day < ?", dayOf(Date.now()));
      contents.keepUploadsInDatabase();
      pointWebhookAt(db, this.#vault, by.origin);
      storeMove(db, { ...move, status: "ready" });
    });
  }

  #checkIsWhole({ after, manifest }: Arriving & { manifest: Manifest }): void {
    const { db, session, contents } = this.host;
    if (after !== null) throw conflict(`Not all of ${session} has arrived. Run the move again.`);
    const counts = new Rows(db, contents).count();
    const short = Object.keys(manifest.rows).filter((table) => (counts[table] ?? 0) !== manifest.rows[table]);
    const hash = db.value("SELECT hash FROM audit ORDER BY seq DESC LIMIT 1");
    if (short.length === 0 && hash === manifest.hash) return;
    throw conflict(
      `The copy of ${session} differs from its source, in ${short.join(", ") || "its last audit event"}. Cancel the move, and run it again.`,
    );
  }

  async #start({ departureId, release }: Input<"arrival.start">, by: Caller): Promise<void> {
    const { db, session, audit } = this.host;
    const { status: before, departureId: broughtBy } = await this.status();
    if (before !== "here" || broughtBy !== departureId) {
      const { status, url, manifest } = this.#current(departureId);
      if (status !== "ready") throw conflict(`The copy of ${session} has not been checked. Run the move again.`);
      if (sha256(release) !== manifest.releaseDigest)
        throw conflict(`That is not what the source releases ${session} with, so it may still run there.`);
      const { seq, checkpoint, jwks } = manifest;
      db.transaction(() => {
        audit.append("session.arrived", by, { from: url, departureId, seq, checkpoint, jwks });
        storeMove(db, undefined);
      });
    }
    await resume(this.host);
  }

  async #cancel(departureId: string | undefined): Promise<void> {
    const { db, session, account } = this.host;
    const move = storedMove(db);
    if (!isArriving(move)) return;
    if (move.manifest?.departureId !== departureId)
      throw conflict(`The copy of ${session} here is of another departure. GET /move gives its departureId.`);
    await this.host.erase(() => account.call("account.forget", { session, isWhole: true, neverRan: true }));
  }
}
