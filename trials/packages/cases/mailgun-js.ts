import Mailgun from "mailgun.js";

export async function run(base: string) {
  const client = new Mailgun(FormData).client({ username: "api", key: "made-up", url: base });
  return client.messages.create("example.com", {
    from: "shop@example.com",
    to: ["buyer@example.com"],
    subject: "Receipt",
    text: "Grüße",
  });
}
