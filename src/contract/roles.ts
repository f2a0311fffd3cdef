import { matchesWildcard } from "../../capabilities/wildcard.ts";

export const TOKEN_ROLES = ["agent", "approver", "auditor", "caller"] as const;
/** Those of a token for many sessions. */
export const ACCOUNT_ROLES = ["approver", "auditor"] as const;

/** `system` is Whittle itself: an alarm, or the supervisor. */
export type Role = (typeof TOKEN_ROLES)[number] | "admin" | "system";

export interface Actor {
  role: Role;
  subject: string;
  /** For someone whom the OpenID issuer vouches for. It stays the same when their name changes. */
  person?: string;
}

/** Who is asking. `tokenId` is absent for the admin key. */
export interface Caller extends Actor {
  tokenId?: string;
  /** Where this caller reaches Whittle, for the links in its answers. */
  origin: string;
  /** Set for what the chat's model does, which extensions' hooks get to see: "later" for a job that it scheduled. */
  inChat?: true | "later";
  /** For a credential that is not the session's own: the sessions that it covers, as patterns, and when it ends. */
  sessions?: string[];
  expiresAt?: number;
  /** For what the conductor reads and does. */
  isConductor?: true;
  /** For a sub-agent or a caller token, the only tools that it may use, as patterns. */
  tools?: string[];
  /** For a run of a fiber, who asked for it, if that is not whose fiber it is. */
  setOffBy?: Actor;
  /** For the run of a delivery, its trigger. */
  trigger?: string;
}

export const SYSTEM: Caller = { role: "system", subject: "whittle", origin: "" };

export function actorOf({ role, subject, person }: Actor): Actor {
  return person ? { role, subject, person } : { role, subject };
}

export type Someone = Pick<Actor, "subject" | "person">;

/** Two who have signed in are told apart by their issuer, and any others by their names. */
export function isSamePerson(one: Someone, other: Someone): boolean {
  return one.person && other.person ? one.person === other.person : one.subject === other.subject;
}

export function distinctPeople<Each extends Someone>(all: Each[]): Each[] {
  return all.filter((each, index) => !all.slice(0, index).some((earlier) => isSamePerson(earlier, each)));
}

/** Whittle's own names start with "_". Of these, only the admin and an auditor of "*" see anything. */
export function coversSession({ role, sessions }: Pick<Caller, "role" | "sessions">, session: string): boolean {
  if (role === "admin" || !sessions) return true;
  if (session.startsWith("_")) return role === "auditor" && sessions.includes("*");
  return sessions.some((pattern) => matchesWildcard(pattern, session));
}

/** A model never has more than an agent's authority, whoever runs it. */
export function asAgent(caller: Caller): Caller {
  return caller.role === "caller" ? caller : { ...caller, role: "agent" };
}

/** An adopted job acts as its creator with this after the name, so the log tells them apart, and the policy does not. */
export const ADOPTED = "/adopted";

export function beforeAdoption(subject: string): string {
  return subject.endsWith(ADOPTED) ? subject.slice(0, -ADOPTED.length) : subject;
}

/** As a condition and a tool see a caller. */
export function knownAs({ role, subject }: Actor): Actor {
  return { role, subject: beforeAdoption(subject) };
}

/** Callers with no token are told apart by who they are. */
export function isSameCaller(one: Caller, other: Caller): boolean {
  return one.tokenId === other.tokenId && (!!one.tokenId || one.subject === other.subject);
}

export function mayUse({ tools }: Pick<Caller, "tools">, tool: string): boolean {
  return tools?.some((pattern) => matchesWildcard(pattern, tool)) ?? true;
}
