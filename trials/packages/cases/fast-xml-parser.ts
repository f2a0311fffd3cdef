import { XMLBuilder, XMLParser, XMLValidator } from "fast-xml-parser";

export async function run() {
  const xml = '<order id="7"><item count="2">Lamp &amp; shade</item><item count="1">Desk</item></order>';
  const parsed = new XMLParser({ ignoreAttributes: false }).parse(xml);
  return { valid: XMLValidator.validate(xml), parsed, xml: new XMLBuilder({ ignoreAttributes: false }).build(parsed) };
}
