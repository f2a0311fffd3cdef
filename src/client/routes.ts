// The build replaces this module with its value, so that a client carries no schemas.
import { type Operation, routeOf } from "../contract/operation.ts";
import { operations } from "../contract/operations.ts";
import { type GatewayTraits, isInSession } from "../contract/operations/gateway.ts";

export interface Route {
  method: string;
  path: string;
  inSession: boolean;
  body?: Operation["body"];
  /** Whether a repeat with the same Idempotency-Key gives the first answer. */
  keyed: boolean;
}

export const ROUTES: Record<string, Route> = Object.fromEntries(
  Object.entries<Operation & Partial<GatewayTraits>>(operations).flatMap(([name, operation]) => {
    const { scope, body, secret } = operation;
    const route = routeOf(operation);
    const keyed = route?.method === "POST" && (!scope || name === "conductor.message") && !secret;
    return route ? [[name, { ...route, inSession: isInSession(operation), body, keyed }]] : [];
  }),
);
