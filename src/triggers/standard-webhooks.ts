// The Standard Webhooks format, in which the session's webhook signs its messages and a `standard` trigger verifies them.
import { Buffer } from "node:buffer";
import { createHmac, randomBytes } from "node:crypto";

export const newWebhookSecret = (): string => `whsec_${randomBytes(32).toString("base64")}`;

/** As the header `webhook-signature` has it. */
export function webhookSignature(secret: string, id: string, timestamp: string, body: string | Uint8Array): string {
  const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64")}`;
}
