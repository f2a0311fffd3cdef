import { Client } from "@hubspot/api-client";

export async function run(base: string) {
  const hubspot = new Client({ accessToken: "made-up", basePath: base });
  const created = await hubspot.crm.contacts.basicApi.create({
    properties: { email: "lead@example.com" },
    associations: [],
  });
  const page = await hubspot.crm.companies.basicApi.getPage(10);
  return { id: created.id, email: created.properties.email, companies: page.results.map((c) => c.properties.name) };
}
