import { Octokit } from "@octokit/core";

export async function run(base: string) {
  const octokit = new Octokit({ auth: "made-up", baseUrl: base });
  const repos = await octokit.request("GET /orgs/{org}/repos", { org: "acme", type: "private" });
  const { organization } = await octokit.graphql<{ organization: { name: string } }>(
    "query ($login: String!) { organization(login: $login) { name } }",
    { login: "acme" },
  );
  return { repos: repos.data.map((repo) => repo.name), organization: organization.name };
}
