// The settings of the OpenID issuer whose people may sign in.
import * as z from "zod";
import { isLoopback } from "../../capabilities/hosts.ts";
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import { ToolPatterns } from "../contract/operations/authority.ts";
import { parseInput } from "../contract/parse.ts";

const RoleRule = z
  .strictObject({
    claim: z.string().min(1),
    value: z.union([z.string(), z.number(), z.boolean()]),
    role: z.enum(["admin", "approver", "auditor", "agent", "caller"]),
    sessions: z
      .array(z.string().regex(/^([\w.@:*-]|\{[^{}]+\})+$/, 'expected a session, as "cust-*" or "cust-{org_id}"'))
      .min(1)
      .optional(),
    tools: ToolPatterns.optional(),
  })
  .refine(({ role, sessions }) => (role === "admin") === !sessions, {
    path: ["sessions"],
    error: 'an admin has none, and every other role needs them, such as ["cust-*"] or ["*"]',
  })
  .refine(({ role, tools }) => (role === "caller") === !!tools, {
    path: ["tools"],
    error: "a caller needs them, and no other role has any",
  });
export type RoleRule = z.infer<typeof RoleRule>;

export interface Issuer {
  url: URL;
  clientId: string;
  clientSecret?: string;
  scopes: string;
  /** What an access token's `aud` may be, beside the URL of the MCP endpoint. */
  audience?: string;
  roles: RoleRule[];
}

const EXAMPLE = '[{ "claim": "groups", "value": "support", "role": "approver", "sessions": ["cust-*"] }]';

const wrong = (message: string): WhittleError => new WhittleError("not_configured", message);

function rolesIn(json: string | undefined): RoleRule[] {
  try {
    return parseInput(z.array(RoleRule).min(1), JSON.parse(json ?? "[]"));
  } catch (error) {
    const why = error instanceof SyntaxError ? `It is not JSON: ${error.message}.` : toWhittleError(error).message;
    throw wrong(`WHITTLE_OIDC_ROLES must say who may sign in, as ${EXAMPLE}.${json ? ` ${why}` : ""}`);
  }
}

export function issuerOf(text: (name: `WHITTLE_${string}`) => string | undefined): Issuer | undefined {
  const given = text("WHITTLE_OIDC_ISSUER");
  const clientId = text("WHITTLE_OIDC_CLIENT_ID");
  if (!given && !clientId) return undefined;
  const url = URL.parse(given?.replace(/\/\.well-known\/openid-configuration$/, "") ?? "");
  if (!url || !(url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url))))
    throw wrong(`WHITTLE_OIDC_ISSUER must be the issuer's URL, with its https://, and is "${given ?? ""}".`);
  if (!clientId) throw wrong("WHITTLE_OIDC_CLIENT_ID is not set. Register Whittle with the issuer, and set it.");
  return {
    url,
    clientId,
    clientSecret: text("WHITTLE_OIDC_CLIENT_SECRET"),
    scopes: text("WHITTLE_OIDC_SCOPES")?.replaceAll(",", " ") ?? "",
    audience: text("WHITTLE_OIDC_AUDIENCE"),
    roles: rolesIn(text("WHITTLE_OIDC_ROLES")),
  };
}
