import xml2js from "xml2js";

export async function run() {
  const xml = '<order id="7"><item count="2">Lamp &amp; shade</item><item count="1">Desk</item></order>';
  const parsed = await xml2js.parseStringPromise(xml);
  return { parsed, xml: new xml2js.Builder().buildObject(parsed) };
}
