import Airtable from "airtable";

export async function run(base: string) {
  const table = new Airtable({ apiKey: "made-up", endpointUrl: base }).base("app1")("Orders");
  const created = await table.create([{ fields: { Item: "Lamp", Count: 2 } }]);
  const records = await table.select({ maxRecords: 5 }).all();
  return { created: created.map((record) => record.id), items: records.map((record) => record.get("Item")) };
}
