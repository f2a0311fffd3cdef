// Keeps a current token for each `oauth2` and `jwt` secret. A secret has one renewal at a time, and what that gives is
// stored before anyone is given it. Nothing leaves a session until its writes are on disk.
import { WhittleError } from "../contract/errors.ts";
import { SYSTEM } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { shutdown } from "../kernel/shutdown.ts";
import type { Database } from "../storage/database.ts";
import { hasRoomForAnother, isCurrent, isUsable, withSpent, withToken } from "./issued.ts";
import { signJwt } from "./jwt.ts";
import { type OAuthGrant, ProviderError, TokenEndpoint } from "./oauth.ts";
import type { Secret, TokenSource } from "./secret.ts";
import type { Secrets } from "./secrets.ts";

const JWT_SECONDS = 300;
/** If a host refuses a new token too, the fault is not the token's. A 401 is then passed on for a while, which doubles. */
const FUTILE_MS = { first: 30_000, most: 15 * 60_000 };
/** RFC 6749's word for a grant that is no more, and GitHub's and Slack's. */
const GRANT_IS_GONE = ["invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked"];

export interface TokenDependencies {
  session: string;
  db: Database;
  audit: AuditLog;
  secrets: Secrets;
  send: typeof fetch;
}

function grantOf({ issued, refreshToken: given, assertion, authorizeUrl }: Secret<"oauth2">): OAuthGrant | undefined {
  // What a person has connected since is not to be swapped for the grant that the admin gave.
  const refreshToken = issued.refreshToken ?? (issued.isConsented ? undefined : given);
  if (refreshToken) return { type: "refresh_token", refreshToken };
  if (authorizeUrl && (!assertion || issued.isConsented)) return undefined;
  return { type: assertion ? "assertion" : "client_credentials" };
}

export class SecretTokens implements TokenSource {
  readonly #renewing = new WeakMap<Secret, Promise<string>>();
  readonly #futile = new WeakMap<Secret, { until: number; ms: number }>();
  /** The last failure that was logged for each, so that an outage is one event. */
  readonly #failures = new WeakMap<Secret, string>();

  constructor(private readonly deps: TokenDependencies) {}

  async current(secret: Secret<"oauth2" | "jwt">): Promise<string> {
    if (isCurrent(secret.issued)) return secret.issued.token!;
    let renewal = this.#renewing.get(secret);
    if (!renewal) {
      // A server that is stopping waits for it, though the call that wanted it has gone.
      shutdown.setBusy(secret, true, this.deps.session);
      renewal = (secret.type === "jwt" ? this.#sign(secret) : this.#refresh(secret)).finally(() => {
        this.#renewing.delete(secret);
        shutdown.setBusy(secret, false);
      });
      this.#renewing.set(secret, renewal);
    }
    return renewal;
  }

  answered(secret: Secret<"oauth2">, token: string, status: number, wasSecondTry: boolean): boolean {
    const { issued } = secret;
    const futile = this.#futile.get(secret);
    const isFutile = Date.now() < (futile?.until ?? 0);
    if (status !== 401) {
      if (wasSecondTry && !isFutile) this.#futile.delete(secret);
      return false;
    }
    if (token !== issued.token) return true;
    if (isFutile) return false;
    if (wasSecondTry) {
      const ms = Math.min(futile ? 2 * futile.ms : FUTILE_MS.first, FUTILE_MS.most);
      this.#futile.set(secret, { until: Date.now() + ms, ms });
      return false;
    }
    // With no way to another, it is kept: this host may refuse it for this one request.
    if (!grantOf(secret))
      throw this.#disconnected(secret, "its access token was refused, and there is no refresh token");
    if (!hasRoomForAnother(issued)) return false;
    if (isUsable(issued)) this.deps.secrets.keepIssued(secret, { ...issued, renewAt: 0, usableUntil: 0 });
    return true;
  }

  async #sign(secret: Secret<"jwt">): Promise<string> {
    const { ttlSeconds = JWT_SECONDS } = secret;
    const token = await signJwt(secret, ttlSeconds);
    // Each is used for a while, so that the few which still work can all be scrubbed. Its `iat` is rounded down.
    const renewAt = Date.now() + (ttlSeconds - 1) * 500;
    this.deps.secrets.keepIssued(secret, { ...withToken(secret.issued, token, ttlSeconds * 1000), renewAt });
    return token;
  }

  async #refresh(secret: Secret<"oauth2">): Promise<string> {
    const { db, audit, secrets, send } = this.deps;
    const { name, issued } = secret;
    const grant = grantOf(secret);
    if (issued.revoked) throw this.#notConnected(secret, `is no longer authorized: ${issued.revoked}`);
    if (!grant && isUsable(issued)) return issued.token!;
    if (!grant && !issued.token) throw this.#notConnected(secret, "is not connected yet");
    if (!grant) throw this.#revoke(secret, "its access token has expired, and there is no refresh token");
    const endpoint = new TokenEndpoint(secret, send);
    try {
      const { accessToken, lifeMs, postsClientSecret, refreshToken = issued.refreshToken } = await endpoint.ask(grant);
      const before = withSpent(issued, [...endpoint.assertions, issued.refreshToken]);
      db.transaction(() => {
        secrets.keepIssued(secret, { ...withToken(before, accessToken, lifeMs), refreshToken, postsClientSecret });
        audit.append("secret.refreshed", SYSTEM, { name, host: new URL(secret.tokenUrl).host, grant: grant.type });
      });
      this.#failures.delete(secret);
      return accessToken;
    } catch (error) {
      if (!(error instanceof ProviderError)) throw error;
      const { message, code = "" } = error;
      if (grant.type === "refresh_token" && GRANT_IS_GONE.includes(code)) throw this.#revoke(secret, message);
      if (grant.type === "assertion") secrets.keepIssued(secret, withSpent(secret.issued, endpoint.assertions));
      this.#logOnce(secret, "secret.failed", message);
      if (isUsable(secret.issued)) return secret.issued.token!;
      throw new WhittleError(
        "oauth_failed",
        `No access token could be had for the secret ${name}, so the request was not sent: ${message}. Try again later, or have the admin check the secret.`,
      );
    }
  }

  #revoke(secret: Secret<"oauth2">, why: string): WhittleError {
    const { db, secrets } = this.deps;
    return db.transaction(() => {
      secrets.keepIssued(secret, { ...secret.issued, renewAt: 0, usableUntil: 0, revoked: why });
      return this.#disconnected(secret, why);
    });
  }

  #disconnected(secret: Secret<"oauth2">, why: string): WhittleError {
    this.#logOnce(secret, "secret.disconnected", why);
    return this.#notConnected(secret, `is no longer authorized: ${why}`);
  }

  #logOnce(secret: Secret<"oauth2">, type: "secret.failed" | "secret.disconnected", reason: string): void {
    const { audit, secrets } = this.deps;
    const { name, tokenUrl } = secret;
    if (this.#failures.get(secret) === type || secrets.find(name) !== secret) return;
    this.#failures.set(secret, type);
    audit.append(type, SYSTEM, { name, host: new URL(tokenUrl).host, reason });
  }

  /** The link is to the console. One that authorized would let whoever reads the error put in an account of their own. */
  #notConnected({ name, origin, authorizeUrl }: Secret<"oauth2">, why: string): WhittleError {
    const url = `${origin}/#/sessions/${this.deps.session}/settings?tab=secrets&q=${name}`;
    const cure = authorizeUrl
      ? `The admin can connect it at ${url} or with POST /secrets/${name}/connect.`
      : `To connect again, the admin sets it with a new refreshToken, at ${url} or with PUT /secrets/${name}.`;
    return new WhittleError("not_connected", `The secret ${name} ${why}. ${cure}`, { url });
  }
}
