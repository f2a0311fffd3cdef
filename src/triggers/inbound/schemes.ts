// How each kind of sender proves that a delivery is its own. All of it is over the bytes as they came.
import { createHmac } from "node:crypto";
import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Scheme } from "../../contract/operations/triggers.ts";
import { isSameText } from "../../credentials/links.ts";
import { webhookSignature } from "../standard-webhooks.ts";

export interface Received {
  /** By names in lower case. */
  headers: Record<string, string>;
  /** From the query. */
  token?: string;
  content: Uint8Array;
}

interface Verifier {
  /** Throws `unauthorized`. */
  verify(received: Received, secret: string, now: number): void;
  /** What the sender calls it. `json` is the body's fields. */
  eventId(headers: Received["headers"], json: Record<string, unknown>): unknown;
  /** The headers that carry its proof. */
  proofs: string[];
}

/** A sender that is changing its secret signs with two. */
const MOST_SIGNATURES = 10;
const TOKEN_HEADERS = ["x-telegram-bot-api-secret-token", "x-gitlab-token"];

const refused = (why: string): WhittleError => new WhittleError("unauthorized", why);

function required(headers: Received["headers"], name: string): string {
  // Svix sends the same scheme under names of its own.
  const value = headers[name] ?? headers[name.replace(/^webhook-/, "svix-")];
  if (value) return value;
  throw refused(`The header ${name} is missing. Check that the sender signs, and that the trigger has its scheme.`);
}

function hexMac(secret: string, before: string, content: Uint8Array): string {
  return createHmac("sha256", secret).update(before).update(content).digest("hex");
}

function checkSignature(given: string[], expected: string): void {
  if (given.slice(0, MOST_SIGNATURES).some((each) => isSameText(each, expected))) return;
  throw refused(
    "The signature does not match. Check the trigger's secret, and that nothing on the way changes the body.",
  );
}

function checkTime(seconds: string, now: number): void {
  const window = LIMITS.deliveryWindowSeconds;
  if (/^\d{1,12}$/.test(seconds) && Math.abs(now / 1000 - Number(seconds)) <= window) return;
  throw refused(`Its timestamp is not within ${window} s of this server's clock. Sign each try anew, in seconds.`);
}

export const VERIFIERS: Record<Scheme, Verifier> = {
  standard: {
    verify({ headers, content }, secret, now) {
      const given = required(headers, "webhook-signature").split(" ");
      const timestamp = required(headers, "webhook-timestamp");
      checkSignature(given, webhookSignature(secret, required(headers, "webhook-id"), timestamp, content));
      checkTime(timestamp, now);
    },
    eventId: (headers) => required(headers, "webhook-id"),
    proofs: ["webhook-signature", "svix-signature"],
  },

  stripe: {
    verify({ headers, content }, secret, now) {
      const given = required(headers, "stripe-signature")
        .split(",")
        .map((part) => part.trim());
      const timestamp = given.find((part) => part.startsWith("t="))?.slice(2) ?? "";
      checkSignature(given, `v1=${hexMac(secret, `${timestamp}.`, content)}`);
      checkTime(timestamp, now);
    },
    eventId: (_, json) => json.id,
    proofs: ["stripe-signature"],
  },

  github: {
    verify({ headers, content }, secret) {
      checkSignature([required(headers, "x-hub-signature-256")], `sha256=${hexMac(secret, "", content)}`);
    },
    eventId: (headers) => headers["x-github-delivery"],
    proofs: ["x-hub-signature-256", "x-hub-signature"],
  },

  slack: {
    verify({ headers, content }, secret, now) {
      const given = required(headers, "x-slack-signature");
      const timestamp = required(headers, "x-slack-request-timestamp");
      checkSignature([given], `v0=${hexMac(secret, `v0:${timestamp}:`, content)}`);
      checkTime(timestamp, now);
    },
    eventId: (_, json) => json.event_id,
    proofs: ["x-slack-signature"],
  },

  token: {
    verify({ headers, token }, secret) {
      const bearer = /^bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1];
      const given = [bearer, token, ...TOKEN_HEADERS.map((name) => headers[name])];
      if (given.some((each) => each !== undefined && isSameText(each, secret))) return;
      throw refused("The token is missing or wrong. Send the trigger's secret as `Authorization: Bearer <secret>`.");
    },
    eventId: (headers) => headers["idempotency-key"] ?? headers["webhook-id"],
    proofs: TOKEN_HEADERS,
  },
};
