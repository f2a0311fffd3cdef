// The code flow with PKCE, by which a person authorizes an `oauth2` secret. A link works once, and for a while.
import * as oauth from "oauth4webapi";
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Input, Output } from "../contract/operations.ts";
import { type Actor, actorOf, type Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { newId } from "../storage/ids.ts";
import { isoTime } from "../storage/time.ts";
import { withSpent, withToken } from "./issued.ts";
import { CALLBACK_PATH, type Links } from "./links.ts";
import { ProviderError, scopeOf, serverOf, TokenEndpoint, type TokenResponse } from "./oauth.ts";
import type { Secret } from "./secret.ts";
import type { Secrets } from "./secrets.ts";
import type { Vault } from "./vault.ts";

export interface ConsentDependencies {
  session: string;
  db: Database;
  audit: AuditLog;
  vault: Vault;
  secrets: Secrets;
  links: Links;
  send: typeof fetch;
}

interface Pending {
  name: string;
  verifier: string;
  redirectUri: string;
  by: Actor;
}

export class Consents {
  constructor(private readonly deps: ConsentDependencies) {}

  async begin(name: string, by: Caller): Promise<Output<"secrets.connect">> {
    const { session, db, audit, vault, links } = this.deps;
    const verifier = oauth.generateRandomCodeVerifier();
    const challenge = await oauth.calculatePKCECodeChallenge(verifier);
    const secret = this.#connectable(name);
    const id = newId("con");
    const redirectUri = by.origin + CALLBACK_PATH;
    const scope = scopeOf(secret);
    const url = new URL(secret.authorizeUrl!);
    const { searchParams: query } = url;
    query.set("response_type", "code");
    query.set("client_id", secret.clientId);
    query.set("redirect_uri", redirectUri);
    query.set("state", links.state(session, id));
    query.set("code_challenge", challenge);
    query.set("code_challenge_method", "S256");
    if (scope) query.set("scope", scope);
    // OpenID Connect gives a refresh token only after a consent that was asked for.
    if (scope.split(" ").includes("offline_access") && !query.has("prompt")) query.set("prompt", "consent");
    const pending: Pending = { name, verifier, redirectUri, by: actorOf(by) };
    const expires = Date.now() + LIMITS.consentSeconds * 1000;
    db.transaction(() => {
      db.run("DELETE FROM consents WHERE expires_at <= ?", Date.now());
      db.run("INSERT INTO consents VALUES (?, ?, ?, ?)", id, name, vault.seal(id, JSON.stringify(pending)), expires);
      audit.append("secret.connecting", by, { name, host: url.host });
    });
    return { url: url.href, redirectUri, expiresAt: isoTime(expires) };
  }

  async finish({ id, query }: Input<"secrets.consented">): Promise<Output<"secrets.consented">> {
    const { db, audit, secrets } = this.deps;
    const pending = this.#take(id);
    const { name, by } = pending;
    const secret = this.#connectable(name);
    const data = { name, host: new URL(secret.tokenUrl).host, grant: "authorization_code" };
    const granted = await this.#redeem(secret, pending, new URLSearchParams(query)).catch(({ message }: Error) => {
      audit.append("secret.failed", by, { ...data, reason: message });
      throw new WhittleError("oauth_failed", `${name} was not connected: ${message}. Ask the admin for a new link.`);
    });
    if (secrets.find(name) !== secret)
      throw new WhittleError(
        "conflict",
        `${name} was changed meanwhile, so this was not kept. Ask the admin for a new link.`,
      );
    db.transaction(() => {
      const { accessToken, lifeMs, refreshToken, postsClientSecret } = granted;
      const issued = withToken(withSpent(secret.issued, [secret.issued.refreshToken]), accessToken, lifeMs);
      // The refresh token from before may be another person's, so it goes even if there is no new one.
      secrets.replaceIssued(secret, {
        ...issued,
        refreshToken,
        postsClientSecret,
        revoked: undefined,
        isConsented: true,
      });
      db.run("DELETE FROM consents WHERE secret = ?", name);
      audit.append("secret.connected", by, { ...data, canRefresh: !!granted.refreshToken });
    });
    return { name, lasts: !!granted.refreshToken || granted.lifeMs === undefined };
  }

  #connectable(name: string): Secret<"oauth2"> {
    const secret = this.deps.secrets.find(name);
    if (!secret) throw new WhittleError("not_found", `There is no secret ${name}. GET /secrets lists them.`);
    if (secret.type === "oauth2" && secret.authorizeUrl) return secret;
    throw new WhittleError(
      "invalid_input",
      `Only an oauth2 secret that has an \`authorizeUrl\` can be connected. Set ${name} again, with one.`,
    );
  }

  #take(id: string): Pending {
    const { db, vault } = this.deps;
    const sealed = db.value<ArrayBuffer>(
      "DELETE FROM consents WHERE id = ? AND expires_at > ? RETURNING sealed",
      id,
      Date.now(),
    );
    const json = sealed && vault.open(id, sealed);
    if (json) return JSON.parse(json) as Pending;
    throw new WhittleError(
      "not_found",
      "This link has been used or has expired, or its secret has been changed since. If that is not connected, ask the admin for a new link.",
    );
  }

  async #redeem(
    secret: Secret<"oauth2">,
    { verifier, redirectUri }: Pending,
    query: URLSearchParams,
  ): Promise<TokenResponse> {
    const refusal = query.get("error");
    if (refusal !== null) {
      const words = [refusal, query.get("error_description")].filter(Boolean).join(": ");
      throw new ProviderError(`the provider said "${words.slice(0, 300).toWellFormed()}"`);
    }
    // All providers come back to one address, so one of them could otherwise be sent another's code (RFC 9207).
    const issuer = query.get("iss") ?? serverOf(secret).issuer;
    const isOwn = (url: string | undefined): boolean => URL.parse(issuer)?.origin === new URL(url!).origin;
    if (!isOwn(secret.authorizeUrl) && !isOwn(secret.tokenUrl))
      throw new ProviderError("the answer came from another provider than the secret's");
    if (!query.get("code")) throw new ProviderError("the provider sent no code");
    const server = { ...serverOf(secret), issuer };
    // The main Worker has checked the state's signature, and it has led here.
    const parameters = oauth.validateAuthResponse(server, { client_id: secret.clientId }, query, oauth.skipStateCheck);
    return new TokenEndpoint(secret, this.deps.send).ask({
      type: "authorization_code",
      parameters,
      redirectUri,
      verifier,
    });
  }
}
