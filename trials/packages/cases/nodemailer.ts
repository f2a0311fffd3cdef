import nodemailer from "nodemailer";

export async function run() {
  const transporter = nodemailer.createTransport({ streamTransport: true, buffer: true, newline: "unix" });
  const info = await transporter.sendMail({
    from: "Shop <shop@example.com>",
    to: "buyer@example.com",
    subject: "Café order",
    text: "It has shipped.",
    attachments: [{ filename: "order.csv", content: "Lamp,2" }],
  });
  const lines = info.message.toString().split("\n");
  return { envelope: info.envelope, lines: lines.filter((line) => !/^(Date|Message-ID|--)|boundary=/.test(line)) };
}
