/** The extension that `whittle init` and an empty console start from. */
export const STARTER = `import type { Context } from "whittle";

export const capabilities = { kv: true };

/**
 * Greet someone, and count their visits.
 * @param name Who to greet.
 */
export async function greet(name: string, ctx: Context) {
  const visits = await ctx.kv.update<number>(name, (count) => (count ?? 0) + 1);
  return { greeting: \`Hello, \${name}\`, visits };
}

export const examples = [{ tool: "greet", input: { name: "world" }, output: { greeting: "Hello, world", visits: 1 } }];
`;
