import { LinearClient } from "@linear/sdk";

export async function run(base: string) {
  const linear = new LinearClient({ apiKey: "made-up", apiUrl: `${base}/graphql` });
  const me = await linear.viewer;
  const created = await linear.createIssue({ teamId: "team-1", title: "Cart is empty" });
  return { viewer: me.displayName, success: created.success, issue: created.issueId };
}
