import { matchesWildcard } from "../../capabilities/wildcard.ts";

export const TOKEN_ROLES = ["agent", "approver", "auditor"] as const;

/** `system` is Whittle itself: an alarm, or the supervisor. */
export type Role = (typeof TOKEN_ROLES)[number] | "admin" | "system";

export interface Actor {
  role: Role;
  subject: string;
}

/** Who is asking. `tokenId` is absent for the admin key. */
export interface Caller extends Actor {
  tokenId?: string;
  /** Where this caller reaches Whittle, for the links in its answers. */
  origin: string;
  /** Set for what the chat's model does, which extensions' hooks get to see: "later" for a job that it scheduled. */
  inChat?: true | "later";
  /** For a sub-agent, the only tools that it may use, as patterns. */
  tools?: string[];
  /** For a run of a fiber, who asked for it, if that is not whose fiber it is. */
  setOffBy?: Actor;
  /** For the run of a delivery, its trigger. */
  trigger?: string;
}

export const SYSTEM: Caller = { role: "system", subject: "whittle", origin: "" };

export function actorOf({ role, subject }: Actor): Actor {
  return { role, subject };
}

/** A model never has more than an agent's authority, whoever runs it. */
export function asAgent(caller: Caller): Caller {
  return { ...caller, role: "agent" };
}

/** An adopted job acts as its creator with this after the name, so the log tells them apart, and the policy does not. */
export const ADOPTED = "/adopted";

export function beforeAdoption(subject: string): string {
  return subject.endsWith(ADOPTED) ? subject.slice(0, -ADOPTED.length) : subject;
}

/** Callers with no token are told apart by who they are. */
export function isSameCaller(one: Caller, other: Caller): boolean {
  return one.tokenId === other.tokenId && (!!one.tokenId || one.subject === other.subject);
}

export function mayUse({ tools }: Pick<Caller, "tools">, tool: string): boolean {
  return tools?.some((pattern) => matchesWildcard(pattern, tool)) ?? true;
}
