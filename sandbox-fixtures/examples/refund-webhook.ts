// Refunds a payment that the card's issuer has reported as fraud, once a person agrees. Deploy it as `payments`, and give
// `payments_onEvent` a trigger with the scheme stripe: docs/triggers.md has the commands.
import type { Context } from "whittle";

export const capabilities = { net: ["api.stripe.com"], secrets: ["STRIPE_KEY"], tools: ["payments_refund"] };

interface Delivery {
  /** Only the fields that are used. A delivery may have others. */
  body: { id: string; type: string; data: { object: { charge?: string; actionable?: boolean } } };
}

/**
 * Take one of Stripe's events.
 * @durable
 */
export async function onEvent({ body: event }: Delivery, ctx: Context): Promise<string> {
  const { charge, actionable } = event.data.object;
  if (event.type !== "radar.early_fraud_warning.created" || !actionable || !charge) return "ignored";
  return ctx.tools.payments_refund({ charge, eventId: event.id });
}

/**
 * Refund a charge in full, as fraudulent.
 * @approval
 */
export async function refund(charge: string, eventId: string, ctx: Context): Promise<string> {
  const response = await fetch("https://api.stripe.com/v1/refunds", {
    method: "POST",
    // The event's id, and not ctx.callId, so that running the delivery again refunds nothing twice.
    headers: { authorization: `Bearer ${ctx.secrets.STRIPE_KEY}`, "idempotency-key": eventId },
    body: new URLSearchParams({ charge, reason: "fraudulent" }),
  });
  if (!response.ok) throw new Error(`Stripe answered ${response.status}: ${await response.text()}`);
  return (await response.json()).id;
}

export const examples = [
  {
    tool: "onEvent",
    input: { body: { id: "evt_1", type: "charge.succeeded", data: { object: {} } } },
    output: "ignored",
  },
  {
    tool: "refund",
    input: { charge: "ch_1", eventId: "evt_2" },
    requests: [{ url: "https://api.stripe.com/v1/refunds", method: "POST", json: { id: "re_1" } }],
    output: "re_1",
  },
];
