// What every part of a page knows: who is looking, and at which session.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Client, Output } from "../../client/index.ts";

export interface Here {
  client: Client;
  session: string;
  me: Output<"me">;
}

export const HereContext = createContext<Here>(undefined as never);
export const useHere = (): Here => useContext(HereContext);

export function may({ role }: Here["me"], ...roles: string[]): boolean {
  return role === "admin" || roles.includes(role);
}

/** Whether they have more sessions than one. */
export const seesMany = ({ role, sessions }: Here["me"]): boolean => role === "admin" || !!sessions;
