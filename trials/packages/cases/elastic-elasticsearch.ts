import { Client } from "@elastic/elasticsearch";

export async function run(base: string) {
  const client = new Client({ node: base, auth: { apiKey: "made-up" } });
  const { hits } = await client.search({ index: "towns", query: { match: { name: "Köln" } } });
  return hits.hits.map((hit) => hit._source);
}
