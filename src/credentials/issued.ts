// What has been made of an `oauth2` or a `jwt` secret. A token that has been replaced may still work, so it is kept for
// the scrubber until it has expired.

export interface Issued {
  /** The access token, or the JWT. */
  token?: string;
  issuedAt?: number;
  /** Both are absent for a token that is used until it is refused, and 0 once it has been. */
  renewAt?: number;
  usableUntil?: number;
  /** When it expires, as far as is known. */
  expiresAt?: number;
  /** Once set, this counts, and not the one that the admin gave. */
  refreshToken?: string;
  /** A person authorized it, in the code flow. */
  isConsented?: boolean;
  /** Earlier tokens, newest first. */
  former?: { token: string; expiresAt: number }[];
  /** The last few refresh tokens and assertions, which only the provider has seen. */
  spent?: string[];
  /** The provider takes the client's secret only in the body. */
  postsClientSecret?: boolean;
  /** Why its grant is no more. Nothing is asked of the provider until a person connects it again. */
  revoked?: string;
}

/** How many earlier tokens are kept: at most, and though they have expired. */
const FORMER = { most: 32, least: 4 };
const SPENT_KEPT = 4;
/** A token is renewed this long before it expires, or a fifth of its life if that is less. */
const EARLY_MS = 60_000;
/** For one whose provider does not say. */
const ASSUMED_LIFE_MS = 86_400_000;

export function withSpent(issued: Issued, values: (string | undefined)[]): Issued {
  const spent = new Set([...values.filter((value) => value !== undefined), ...(issued.spent ?? [])]);
  return { ...issued, spent: [...spent].slice(0, SPENT_KEPT) };
}

export function withToken(issued: Issued, token: string, lifeMs: number | undefined): Issued {
  const issuedAt = Date.now();
  const replaced =
    issued.token && issued.token !== token ? [{ token: issued.token, expiresAt: issued.expiresAt! }] : [];
  const earlier = [...replaced, ...(issued.former ?? [])];
  const former = earlier.filter(({ expiresAt }, index) => index < FORMER.least || expiresAt > issuedAt);
  const expiresAt = issuedAt + (lifeMs ?? ASSUMED_LIFE_MS);
  const usableUntil = lifeMs === undefined ? undefined : expiresAt;
  const renewAt = lifeMs === undefined ? undefined : expiresAt - Math.min(EARLY_MS, lifeMs / 5);
  // One renewal by the clock can follow those that filled it.
  return { ...issued, token, issuedAt, renewAt, usableUntil, expiresAt, former: former.slice(0, 2 * FORMER.most) };
}

/** Whether a token can be replaced before its time, and still be scrubbed. A guest can cause a 401, so this has to end. */
export function hasRoomForAnother({ former = [] }: Issued): boolean {
  return former.filter(({ expiresAt }) => expiresAt > Date.now()).length < FORMER.most;
}

export function isCurrent({ token, issuedAt = 0, renewAt }: Issued): boolean {
  // One from the future was issued by a clock that has been put back since.
  return !!token && (renewAt === undefined || (issuedAt - EARLY_MS <= Date.now() && Date.now() < renewAt));
}

/** Whether it still works, though it may be due for renewal. */
export function isUsable({ token, usableUntil = Infinity }: Issued): boolean {
  return !!token && Date.now() < usableUntil;
}
