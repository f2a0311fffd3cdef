import { importJWK, importPKCS8, type JWTPayload, SignJWT } from "jose";
import { Buffer } from "node:buffer";
import { createPrivateKey } from "node:crypto";
import { WhittleError } from "../contract/errors.ts";
import type { Signing } from "../contract/operations/secrets.ts";

/** A PEM that was copied out of JSON has "\n" for its line breaks, and one that went through a form's field has none. */
function mendedPem(text: string): string {
  const [, label, base64] = /-----BEGIN ([A-Z ]*PRIVATE KEY)-----([^-]+)-----END/.exec(text) ?? [];
  if (!label) throw new Error('it has no "-----BEGIN PRIVATE KEY-----"');
  const lines = base64!.replace(/\\[nr]|\s/g, "").match(/.{1,64}/g) ?? [];
  return [`-----BEGIN ${label}-----`, ...lines, `-----END ${label}-----`].join("\n");
}

async function keyOf({ algorithm, key }: Signing): Promise<Parameters<SignJWT["sign"]>[0]> {
  if (typeof key !== "string") return importJWK(key, algorithm);
  if (algorithm.startsWith("HS")) {
    if (key.includes("-----BEGIN")) throw new Error("a PEM goes with RS256, ES256 or EdDSA");
    return Buffer.from(key);
  }
  // GitHub gives its keys as PKCS #1, which jose does not read.
  return importPKCS8(createPrivateKey(mendedPem(key)).export({ type: "pkcs8", format: "pem" }) as string, algorithm);
}

/** `defaults` are claims that the admin's own replace. */
export async function signJwt(signing: Signing, seconds: number, defaults: JWTPayload = {}): Promise<string> {
  const iat = Math.floor(Date.now() / 1000);
  return new SignJWT({ ...defaults, ...signing.claims, iat, exp: iat + seconds })
    .setProtectedHeader({ alg: signing.algorithm, typ: "JWT", kid: signing.keyId })
    .sign(await keyOf(signing));
}

/** Throws `invalid_input` unless the key signs with its algorithm. */
export async function checkSigning(signing: Signing, field: string): Promise<void> {
  await signJwt(signing, 1).catch(({ message }: Error) => {
    throw new WhittleError(
      "invalid_input",
      `${field}: it cannot sign with ${signing.algorithm}: ${message.replace(/\.$/, "")}. Send a private key of that kind, whole and with no passphrase.`,
    );
  });
}
