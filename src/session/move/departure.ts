// The source's side of a move. contract/operations/move.ts has the steps.
import { CompactEncrypt, importJWK, type JWK } from "jose";
import { randomKey } from "../../../capabilities/keys.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Report } from "../../contract/membership.ts";
import type { Input } from "../../contract/operations.ts";
import type { Manifest } from "../../contract/operations/move.ts";
import type { Caller } from "../../contract/roles.ts";
import { sessionVault } from "../../credentials/vault.ts";
import { STOPPING } from "../../kernel/shutdown.ts";
import { newId, sha256 } from "../../storage/ids.ts";
import { SESSION_MIGRATIONS } from "../../storage/migrate.ts";
import { Reporter } from "../reporter.ts";
import { type MoveHandlers, type MoveHost, resume } from "./host.ts";
import { encodePage, Rows } from "./rows.ts";
import { conflict, isArriving, isLeaving, type Leaving, storedMove, storeMove } from "./state.ts";

export class Departure {
  constructor(private readonly host: MoveHost) {}

  readonly handlers: MoveHandlers<"departure"> = {
    "departure.begin": (input, by) => this.#begin(input, by),
    "departure.page": async ({ after }) => {
      const { db, contents } = this.host;
      const { departureId } = this.#current().manifest;
      return encodePage({ departureId, after, ...(await new Rows(db, contents).read(after)) });
    },
    "departure.release": ({ departureId }) => {
      const move = this.#current(departureId);
      storeMove(this.host.db, { ...move, status: "released" });
      return { release: move.release };
    },
    "departure.end": ({ departureId }) => this.#end(departureId),
    "departure.cancel": ({ force }, by) => this.#cancel(force, by),
  };

  #current(departureId?: string): Required<Leaving> {
    const { db, session } = this.host;
    const move = storedMove(db);
    const isBegun = isLeaving(move) && move.manifest;
    if (isBegun && [undefined, move.manifest!.departureId].includes(departureId)) return move as Required<Leaving>;
    throw conflict(`This move of ${session} was cancelled, or has ended or begun anew. Run it again.`);
  }

  async #begin({ to, key }: Input<"departure.begin">, by: Caller): Promise<{ manifest: Manifest }> {
    const { db, session } = this.host;
    const move = storedMove(db);
    if (isArriving(move)) throw conflict(`${session} is still arriving here from ${move.url}. Finish that move first.`);
    if (move?.manifest && move.key?.x === key.x) return { manifest: move.manifest };
    if (move && (move.url !== to || move.status === "released"))
      throw conflict(`${session} is being moved to ${move.url}. Finish that move, or cancel it, first.`);
    const sealedKeys = await this.#sealKeysFor(key);
    // This never returns. The object restarts, and the request is sent again, to find the session stopped.
    if (!move) return this.#stop(to, by);
    // It has just stopped; or the destination has thrown its copy away and begun again, with a new key.
    await this.#reportTheRest();
    this.#dropTemplate();
    const release = randomKey();
    const manifest = { ...(await this.#describe()), sealedKeys, releaseDigest: sha256(release) };
    storeMove(db, { ...move, key, manifest, release });
    return { manifest };
  }

  async #sealKeysFor(key: JWK): Promise<string> {
    const { db, session, settings } = this.host;
    const recipient = await importJWK(key, "ECDH-ES").catch(() => {
      throw new WhittleError("invalid_input", "`key` must be the one that the destination gave for this move.");
    });
    return new CompactEncrypt(sessionVault(db, settings.keyFor, session).exportKeys())
      .setProtectedHeader({ alg: "ECDH-ES", enc: "A256GCM" })
      .encrypt(recipient);
  }

  async #stop(url: string, by: Caller): Promise<never> {
    const { db, session } = this.host;
    const { audit, reporter, closeBrowserPages } = await this.host.awake();
    if (audit.isEmpty) throw new WhittleError("not_found", `There is no session ${session}. GET /sessions lists them.`);
    return this.host.stop(async () => {
      await reporter.catchUp();
      await closeBrowserPages();
      db.transaction(() => {
        audit.append("session.leaving", by, { to: url });
        storeMove(db, { status: "leaving", url });
      });
    });
  }

  /** Its use was reported before it stopped. */
  async #reportTheRest(): Promise<void> {
    const { db, session, audit, events, account } = this.host;
    const send = async (report: Report): Promise<number> =>
      (await account.call("account.report", { session, report })).seq;
    const reporter = new Reporter({ db, audit, events, send, usage: { since: () => [] }, suspended: () => [] });
    if (!(await reporter.end())) throw STOPPING;
  }

  /** Its copy has this account's secrets. With only the name, a session asks its account before it does anything. */
  #dropTemplate(): void {
    const { db } = this.host;
    db.transaction(() => {
      db.discard(db.value("SELECT sealed FROM template"));
      db.run("UPDATE template SET sealed = ''");
      db.run("DELETE FROM template_issued");
    });
  }

  async #describe(): Promise<Omit<Manifest, "sealedKeys" | "releaseDigest">> {
    const { db, session, audit, account, contents, settings, sign } = this.host;
    const { template, labels } = (await account.call("sessions.get", { name: session })).session;
    const { seq, hash } = audit.head();
    return {
      departureId: newId("mov"),
      session,
      incarnation: db.value<string>("SELECT incarnation FROM session")!,
      format: SESSION_MIGRATIONS.length,
      seq,
      hash: hash!,
      checkpoint: await sign("checkpoint", { session, seq, hash }),
      jwks: { keys: settings.jwks.keys.map((key) => ({ ...key })) },
      template,
      labels,
      rows: new Rows(db, contents).count(),
    };
  }

  async #end(departureId: string): Promise<void> {
    const { session, audit, account, contents } = this.host;
    // A repeat, whose first answer was lost.
    if (audit.isEmpty && !storedMove(this.host.db)) return;
    const { status, url } = this.#current(departureId);
    if (status !== "released")
      throw conflict(`${session} has not been released, so this is its only copy that can run.`);
    await contents.emptyBucket();
    await this.host.erase(() => account.call("account.forget", { session, isWhole: true, movedTo: url }));
  }

  async #cancel(isForced: boolean, by: Caller): Promise<void> {
    const { db, session, audit } = this.host;
    const move = storedMove(db);
    if (isArriving(move)) throw conflict(`${session} is arriving here. Cancel its move at its source, ${move.url}.`);
    if (move?.status === "released" && !isForced)
      throw conflict(
        `${session} has been released, and may be running at ${move.url}. Run the move again to finish it. Only if that installation is gone for good, cancel with --force.`,
      );
    if (move)
      db.transaction(() => {
        audit.append("session.stayed", by, { to: move.url, wasReleased: move.status === "released" });
        storeMove(db, undefined);
      });
    await resume(this.host);
  }
}
