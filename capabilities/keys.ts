import { base64url, calculateJwkThumbprint, exportJWK, generateKeyPair } from "jose";
import * as z from "zod";

const SigningKey = z.object({
  kty: z.literal("OKP"),
  crv: z.literal("Ed25519"),
  kid: z.string(),
  x: z.string(),
  d: z.string().optional(),
});

/** The value of WHITTLE_KEYS. */
export const Keys = z.object({
  /** Newest first. Only the first has its private half; the others verify what they once signed. */
  signing: z.array(SigningKey).refine((keys) => keys[0]?.d !== undefined, "the first signing key must be private"),
  /** The root of the symmetric keys. Rotation leaves it alone, so stored secrets stay readable. */
  sealing: z.string().min(43),
});

export type Keys = z.infer<typeof Keys>;
type SigningKey = z.infer<typeof SigningKey>;

export function randomKey(): string {
  return base64url.encode(crypto.getRandomValues(new Uint8Array(32)));
}

async function newSigningKey(): Promise<SigningKey> {
  const jwk = await exportJWK((await generateKeyPair("Ed25519", { extractable: true })).privateKey);
  return SigningKey.parse({ ...jwk, kid: await calculateJwkThumbprint(jwk) });
}

function publicHalf({ kty, crv, kid, x }: SigningKey): SigningKey {
  return { kty, crv, kid, x };
}

export async function generateKeys(): Promise<Keys> {
  return { signing: [await newSigningKey()], sealing: randomKey() };
}

export async function rotateKeys(keys: Keys): Promise<Keys> {
  return { ...keys, signing: [await newSigningKey(), ...keys.signing.map(publicHalf)] };
}

export interface Jwks {
  keys: (SigningKey & { alg: "EdDSA"; use: "sig" })[];
}

export function jwksOf(keys: Keys): Jwks {
  return { keys: keys.signing.map((key) => ({ ...publicHalf(key), alg: "EdDSA", use: "sig" })) };
}
