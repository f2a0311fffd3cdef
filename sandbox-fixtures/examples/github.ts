import type { Context } from "whittle";

export const capabilities = { net: ["api.github.com"], secrets: ["GITHUB_TOKEN"] };

const API = "https://api.github.com";

async function request(path: string, ctx: Context, body?: object) {
  const response = await fetch(API + path, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${ctx.secrets.GITHUB_TOKEN}`, "user-agent": "whittle-example" },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`GitHub answered ${response.status}: ${await response.text()}`);
  return response.json();
}

/**
 * List a repository's open issues.
 * @param repo As "owner/name".
 */
export async function issues(repo: `${string}/${string}`, ctx: Context) {
  const found: { number: number; title: string }[] = await request(`/repos/${repo}/issues`, ctx);
  return found.map(({ number, title }) => ({ number, title }));
}

/**
 * Open an issue.
 * @approval
 */
export async function open(input: { repo: `${string}/${string}`; title: string; body?: string }, ctx: Context) {
  const { repo, ...issue } = input;
  const created: { number: number } = await request(`/repos/${repo}/issues`, ctx, issue);
  return created.number;
}
