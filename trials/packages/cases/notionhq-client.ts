import { Client } from "@notionhq/client";

export async function run(base: string) {
  const notion = new Client({ auth: "made-up", baseUrl: base });
  const users = await notion.users.list({});
  const page = await notion.pages.create({
    parent: { page_id: "page-1" },
    properties: { title: { title: [{ text: { content: "Minutes" } }] } },
  });
  return { users: users.results.map((user) => user.name), page: page.id };
}
