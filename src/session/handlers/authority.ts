import type { Consents } from "../../credentials/consents.ts";
import type { Secrets } from "../../credentials/secrets.ts";
import type { Tokens } from "../../kernel/tokens.ts";
import { type HandlersOf, named } from "./handler.ts";

export function authorityHandlers(
  session: string,
  tokens: Tokens,
  secrets: Secrets,
  consents: Consents,
): HandlersOf<"me" | "tokens" | "secrets"> {
  return {
    me: (_, { caller: { role, subject, person, sessions } }) => ({ role, subject, person, session, sessions }),
    "tokens.create": (input, { caller }) => tokens.create(input, caller),
    "tokens.list": (page) => named("tokens", tokens.list(page)),
    "tokens.revoke": ({ id }, { caller }) => tokens.revoke(id, caller),
    "secrets.set": (secret, { caller }) => secrets.set(secret, caller),
    "secrets.list": (page) => named("secrets", secrets.list(page)),
    "secrets.delete": ({ name }, { caller }) => secrets.delete(name, caller),
    "secrets.connect": ({ name }, { caller }) => consents.begin(name, caller),
    "secrets.consented": (input) => consents.finish(input),
  };
}
