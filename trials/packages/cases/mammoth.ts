import mammoth from "mammoth";

const file =
  "UEsDBBQAAAAIAJFaml1HuuRfiQAAANYAAAARAAAAd29yZC9kb2N1bWVudC54bWxtj0EOwiAQRa/S9ABO48IFQa6gCy9AKbRNGIbANOjtLRg1Jm" +
  "7ez/8zk5+RRUxkNrSBuzv6kEU59wtzFADZLBZ1PlC0YZ85Sqh5t2mGQmmKiYzNeQ0zejgOwwlQr6FXsoiRpkfVWJEark1GUBI+jtXFOZtqwq+8" +
  "Mf6esroV6rzGmP9swrsNvp+oJ1BLAQIUAxQAAAAIAJFaml1HuuRfiQAAANYAAAARAAAAAAAAAAAAAACAAQAAAAB3b3JkL2RvY3VtZW50LnhtbF" +
  "BLBQYAAAAAAQABAD8AAAC4AAAAAAA=";

export async function run() {
  const buffer = Buffer.from(file, "base64");
  const html = await mammoth.convertToHtml({ buffer });
  const text = await mammoth.extractRawText({ buffer });
  return { html: html.value, text: text.value, messages: html.messages };
}
