// Keeps a current token for each `oauth2` and `jwt` secret. A secret has one renewal at a time, and what that gives is
// stored before anyone is given it. Nothing leaves a session until its writes are on disk.
import { WhittleError } from "../contract/errors.ts";
import { SYSTEM } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { shutdown } from "../kernel/shutdown.ts";
import type { Database } from "../storage/database.ts";
import { signJwt } from "./jwt.ts";
import { type Grant, type Granted, ProviderError, TokenEndpoint } from "./oauth.ts";
import type { Issued, Secret, TokenSource } from "./secret.ts";
import type { Secrets } from "./secrets.ts";

const JWT_SECONDS = 300;
const FORMER_KEPT = 8;
/** A token is renewed this long before it expires, or a fifth of its life if that is less. */
const EARLY_MS = 60_000;
/** If a host refuses a new token too, the fault is not the token's, and more of them would only tire its provider. */
const FUTILE_MS = 30_000;
/** RFC 6749's word for a grant that is no more, and GitHub's and Slack's. */
const GRANT_IS_GONE = ["invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked"];

export interface TokenDependencies {
  session: string;
  db: Database;
  audit: AuditLog;
  secrets: Secrets;
  send: typeof fetch;
}

/** `issued` with a new token, and maybe a new refresh token. */
export function withToken(issued: Issued, granted: Partial<Granted>, alsoSent: string[] = []): Issued {
  const { accessToken: token, refreshToken = issued.refreshToken, lifeMs, postsClientSecret } = granted;
  const earlier = [...alsoSent, issued.token, issued.refreshToken, ...(issued.former ?? [])];
  const former = [...new Set(earlier)].filter(
    (each): each is string => !!each && each !== token && each !== refreshToken,
  );
  const issuedAt = Date.now();
  const renewAt = lifeMs === undefined ? undefined : issuedAt + lifeMs - Math.min(EARLY_MS, lifeMs / 5);
  return { token, issuedAt, renewAt, refreshToken, former: former.slice(0, FORMER_KEPT), postsClientSecret };
}

function isCurrent({ token, issuedAt = 0, renewAt }: Issued): boolean {
  // One from the future was issued by a clock that has been put back since.
  return !!token && (renewAt === undefined || (issuedAt - EARLY_MS <= Date.now() && Date.now() < renewAt));
}

function grantOf({ issued, refreshToken: given, assertion, authorizeUrl }: Secret<"oauth2">): Grant | undefined {
  // What a person has connected since is not to be swapped for the grant that the admin gave.
  const refreshToken = issued.refreshToken ?? (issued.isConsented ? undefined : given);
  if (refreshToken) return { type: "refresh_token", refreshToken };
  if (authorizeUrl && (!assertion || issued.isConsented)) return undefined;
  return { type: assertion ? "assertion" : "client_credentials" };
}

export class SecretTokens implements TokenSource {
  readonly #renewing = new WeakMap<Secret, Promise<string>>();
  readonly #futileUntil = new WeakMap<Secret, number>();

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
    if (token !== issued.token) return status === 401;
    if (status !== 401) this.#futileUntil.delete(secret);
    else if (wasSecondTry) this.#futileUntil.set(secret, Date.now() + FUTILE_MS);
    if (status !== 401 || Date.now() < (this.#futileUntil.get(secret) ?? 0)) return false;
    // With no way to another, it is kept: this host may refuse it for this one request.
    if (!grantOf(secret)) throw this.#notConnected(secret, "was refused, and its provider gave no refresh token");
    if (isCurrent(issued)) this.deps.secrets.keepIssued(secret, { ...issued, renewAt: 0 });
    return true;
  }

  async #sign(secret: Secret<"jwt">): Promise<string> {
    const { ttlSeconds = JWT_SECONDS } = secret;
    const accessToken = await signJwt(secret, ttlSeconds);
    // Each is used for a while, so that the few which still work can all be scrubbed. Its `iat` is rounded down.
    const renewAt = Date.now() + (ttlSeconds - 1) * 500;
    this.deps.secrets.keepIssued(secret, { ...withToken(secret.issued, { accessToken }), renewAt });
    return accessToken;
  }

  async #refresh(secret: Secret<"oauth2">): Promise<string> {
    const { db, audit, secrets, send } = this.deps;
    const { name, issued } = secret;
    if (issued.revoked) throw this.#notConnected(secret, `is no longer authorized: ${issued.revoked}`);
    const grant = grantOf(secret);
    if (!grant) throw this.#notConnected(secret, issued.token ? "has expired" : "is not connected yet");
    const endpoint = new TokenEndpoint(secret, send);
    const data = { name, host: new URL(secret.tokenUrl).host, grant: grant.type };
    const granted = await endpoint.ask(grant).catch((error: unknown) => {
      if (!(error instanceof ProviderError)) throw error;
      const { message, code = "" } = error;
      const isRevoked = grant.type === "refresh_token" && GRANT_IS_GONE.includes(code);
      db.transaction(() => {
        const next = { ...withToken(issued, {}, endpoint.assertions), revoked: isRevoked ? message : undefined };
        secrets.keepIssued(secret, { ...issued, ...next, postsClientSecret: issued.postsClientSecret });
        audit.append("secret.failed", SYSTEM, { ...data, revoked: isRevoked, reason: message });
      });
      if (isRevoked) throw this.#notConnected(secret, `is no longer authorized: ${message}`);
      throw new WhittleError(
        "oauth_failed",
        `No access token could be had for the secret ${name}, so the request was not sent: ${message}. Try again later, or have the admin check the secret.`,
      );
    });
    db.transaction(() => {
      secrets.keepIssued(secret, { ...issued, ...withToken(issued, granted, endpoint.assertions) });
      audit.append("secret.refreshed", SYSTEM, data);
    });
    return granted.accessToken;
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
