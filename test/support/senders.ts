// Deliveries as their senders sign them, by the vendor's own library where it has a small one.
import { sign } from "@octokit/webhooks-methods";
import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";

export const SECRET = `whsec_${Buffer.from("a key of twenty-four bytes").toString("base64")}`;

const hex = (secret, text) => createHmac("sha256", secret).update(text).digest("hex");

/** Each gives the headers for a body, at a time in seconds. */
export const SENDERS = {
  standard: (body, { id, at, secret }) => ({
    "webhook-id": id,
    "webhook-timestamp": String(at),
    "webhook-signature": `v1,b2xk ${new Webhook(secret).sign(id, new Date(at * 1000), body)}`,
  }),
  stripe: (body, { at, secret }) => ({
    "stripe-signature": `t=${at},v1=${"0".repeat(64)},v1=${hex(secret, `${at}.${body}`)},v0=00`,
  }),
  github: async (body, { id, secret }) => ({
    "x-github-delivery": id,
    "x-hub-signature-256": await sign(secret, body),
  }),
  slack: (body, { at, secret }) => ({
    "x-slack-request-timestamp": String(at),
    "x-slack-signature": `v0=${hex(secret, `v0:${at}:${body}`)}`,
  }),
  token: (_, { id, secret }) => ({ authorization: `Bearer ${secret}`, "idempotency-key": id }),
};

export async function post(url, body, headers = {}) {
  const response = await fetch(url, {
    method: "POST",
    body,
    headers: { "content-type": "application/json", ...headers },
  });
  return { status: response.status, body: await response.json() };
}

/** `sent` is a body that differs from the signed one. */
export async function deliver(
  trigger,
  body,
  { id = "msg_1", ageSeconds = 0, secret = SECRET, sent = body, headers = {} } = {},
) {
  const at = Math.floor(Date.now() / 1000) - ageSeconds;
  return post(trigger.url, sent, { ...(await SENDERS[trigger.verify.scheme](body, { id, at, secret })), ...headers });
}
