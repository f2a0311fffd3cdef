// Who someone is, and what they may do, from the claims that the issuer vouches for.
import type { RoleRule } from "../../session/issuer.ts";
import { sha256 } from "../../storage/ids.ts";

export type Claims = Record<string, unknown> & { sub: string };

export interface RoleGrant extends Pick<RoleRule, "role" | "tools"> {
  sessions: string[];
}

/** A claim's name may itself have dots, as a URL does. Otherwise they lead into it. */
function valuesOf(claims: Claims, name: string): string[] {
  if (name === "email" && String(claims.email_verified) === "false") return [];
  const inside = (): unknown =>
    name
      .split(".")
      .reduce<unknown>(
        (value, key) => (Object.hasOwn(Object(value) as object, key) ? (value as Claims)[key] : undefined),
        claims,
      );
  const value = Object.hasOwn(claims, name) ? claims[name] : inside();
  const all: unknown[] = name === "scope" && typeof value === "string" ? value.split(" ") : [value].flat();
  return all.filter((each) => ["string", "number", "boolean"].includes(typeof each)).map(String);
}

/** Only an address that the issuer stands behind is a name by itself. Any other could be chosen to pass for someone's. */
export function personOf(issuer: string, claims: Claims): { subject: string; person: string } {
  const email = valuesOf(claims, "email").find((each) => each.includes("@"));
  const [name] = [...valuesOf(claims, "name"), ...valuesOf(claims, "preferred_username")];
  const id = claims.sub.slice(0, 100);
  const subject = email?.slice(0, 200) ?? `${name?.slice(0, 90) ?? "user"} (${id})`;
  return {
    subject: subject.toWellFormed(),
    person: `per_${sha256(JSON.stringify([issuer, claims.sub])).slice(0, 24)}`,
  };
}

function matches(claims: Claims, { claim, value }: RoleRule): boolean {
  const wanted = String(value);
  if (claim !== "email") return valuesOf(claims, claim).some((each) => wanted === "*" || each === wanted);
  // Some issuers let people enter any address, and say nothing of that.
  if (String(claims.email_verified) !== "true") return false;
  const [email = ""] = valuesOf(claims, claim).map((each) => each.toLowerCase());
  const address = wanted.toLowerCase();
  return email !== "" && (address.startsWith("*") ? email.endsWith(address.slice(1)) : email === address);
}

/** A claim that could not be part of a session's name, such as "*", gives no session. */
function filledIn(pattern: string, claims: Claims): string[] {
  const [placeholder, claim = ""] = /\{([^{}]+)\}/.exec(pattern) ?? [];
  if (!placeholder) return [pattern];
  return valuesOf(claims, claim)
    .filter((value) => /^[A-Za-z\d][\w.@:-]*$/.test(value))
    .flatMap((value) => filledIn(pattern.replace(placeholder, value), claims));
}

export function grantsOf(rules: RoleRule[], claims: Claims): RoleGrant[] {
  return rules
    .filter((rule) => matches(claims, rule))
    .map(({ role, tools, sessions = ["*"] }) => ({
      role,
      tools,
      sessions: sessions.flatMap((pattern) => filledIn(pattern, claims)),
    }))
    .filter(({ sessions }) => sessions.length > 0);
}
