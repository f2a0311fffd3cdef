import { Octokit } from "@octokit/rest";

export async function run(base: string) {
  const octokit = new Octokit({ auth: "made-up", baseUrl: base });
  const repo = { owner: "acme", repo: "shop" };
  const created = await octokit.rest.issues.create({ ...repo, title: "Cart is empty" });
  const issues = await octokit.paginate(octokit.rest.issues.listForRepo, { ...repo, state: "open" });
  return { status: created.status, number: created.data.number, titles: issues.map((issue) => issue.title) };
}
