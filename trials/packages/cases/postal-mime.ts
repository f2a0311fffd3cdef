import PostalMime from "postal-mime";

const message = [
  "From: Shop <shop@example.com>\r\nTo: buyer@example.com\r\nSubject: =?UTF-8?Q?Caf=C3=A9_order?=",
  "Content-Type: multipart/mixed; boundary=part\r\n\r\n--part",
  "Content-Type: text/html; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable\r\n",
  "<p>Gr=FC=DFe</p>\r\n--part",
  "Content-Type: text/csv\r\nContent-Disposition: attachment; filename=order.csv",
  "Content-Transfer-Encoding: base64\r\n\r\nTGFtcCwy\r\n--part--\r\n",
].join("\r\n");

export async function run() {
  const mail = await PostalMime.parse(message, { attachmentEncoding: "utf8" });
  const attachments = mail.attachments.map((file) => [file.filename, file.content]);
  return { from: mail.from, subject: mail.subject, html: mail.html, attachments };
}
