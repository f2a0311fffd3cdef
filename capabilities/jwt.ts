import { createLocalJWKSet, importJWK, type JSONWebKeySet, jwtVerify, SignJWT } from "jose";
import type { Keys } from "./keys.ts";
import type { Capabilities } from "./schema.ts";

interface Bearer {
  sub: string;
  jti: string;
  exp: number;
}

/** The claims of each kind of JWT. Each kind has its own `typ`, so none passes for another. */
export interface Claims {
  grant: { session: string; extension: string; version: number; digest: string; capabilities: Capabilities };
  checkpoint: { session: string; seq: number; hash: string | null };
  entry: { entry: object; files: object; lock?: object };
  token: Bearer & { session: string; role: "agent" | "approver" | "auditor" | "caller"; tools?: string[] };
  "account-token": Bearer & { sessions: string[]; role: "admin" | "approver" | "auditor"; person?: string };
}

export type Sign = <Kind extends keyof Claims>(kind: Kind, claims: Claims[Kind]) => Promise<string>;
/** Rejects with one of jose's errors. */
export type Verify = <Kind extends keyof Claims>(kind: Kind, jwt: string) => Promise<Claims[Kind]>;

export const typeOf = (kind: keyof Claims): string => `whittle-${kind}+jwt`;

export function createSigner(keys: Keys): Sign {
  const [jwk] = keys.signing;
  let key: Awaited<ReturnType<typeof importJWK>> | undefined;
  return async (kind, claims) => {
    key ??= await importJWK({ ...jwk }, "EdDSA");
    return new SignJWT({ ...claims })
      .setProtectedHeader({ alg: "EdDSA", typ: typeOf(kind), kid: jwk?.kid })
      .setIssuedAt()
      .sign(key);
  };
}

export function createVerifier(jwks: JSONWebKeySet): Verify {
  const keys = createLocalJWKSet(jwks);
  return async <Kind extends keyof Claims>(kind: Kind, jwt: string) =>
    (await jwtVerify<Claims[Kind]>(jwt, keys, { algorithms: ["EdDSA"], typ: typeOf(kind) })).payload;
}
