import { type Permission, permissionsOf } from "./compare.ts";
import type { Claims, Verify } from "./jwt.ts";
import type { Capabilities } from "./schema.ts";

export type GrantSubject = Omit<Claims["grant"], "capabilities">;

export interface VerifiedGrant extends GrantSubject {
  capabilities: Capabilities;
  permissions: Permission[];
}

/** What the grant gives, if it was signed here for exactly this session, extension, version and digest. */
export async function verifyGrant(verify: Verify, jwt: string, subject: GrantSubject): Promise<VerifiedGrant> {
  const claims = await verify("grant", jwt);
  for (const name of ["session", "extension", "version", "digest"] as const) {
    if (claims[name] !== subject[name]) throw new Error(`the grant is for another ${name}`);
  }
  return { ...subject, capabilities: claims.capabilities, permissions: permissionsOf(claims.capabilities) };
}
