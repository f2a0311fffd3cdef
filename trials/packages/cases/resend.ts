import { Resend } from "resend";

export async function run(base: string) {
  const resend = new Resend("re_made_up", { baseUrl: base });
  const { data, error } = await resend.emails.send({
    from: "shop@example.com",
    to: "buyer@example.com",
    subject: "Your order",
    html: "<p>It has shipped.</p>",
  });
  if (error) throw new Error(error.message);
  const sent = await resend.emails.get(data.id);
  return { id: data.id, event: sent.data?.last_event };
}
