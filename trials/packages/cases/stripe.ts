import Stripe from "stripe";

export async function run(base: string) {
  const { hostname, port } = new URL(base);
  const stripe = new Stripe("sk_test_made_up", { host: hostname, port, protocol: "http" });
  const customer = await stripe.customers.create({ email: "buyer@example.com", metadata: { plan: "team" } });
  const invoices = await stripe.invoices.list({ customer: customer.id, limit: 2 });
  return { id: customer.id, email: customer.email, due: invoices.data.map((invoice) => invoice.amount_due) };
}
