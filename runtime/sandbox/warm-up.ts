import { type Platform, Sandboxes } from "./sandboxes.ts";

/** It touches the paths that ordinary extensions do, so that V8 has compiled them before the first real one. */
const SAMPLE = `import type { Context } from "whittle";
export const capabilities = { kv: true, net: ["example.com"] };
interface Row { id: number; tags?: string[]; kind: "a" | "b" }
/** Counts. @param rows Some rows. */
export async function count(rows: Row[], ctx: Context) {
  const totals = new Map<string, number>();
  for (const { kind, tags = [] } of rows) totals.set(kind, (totals.get(kind) ?? 0) + tags.map((tag) => tag.trim()).length);
  const response = await fetch(\`https://example.com/\${await ctx.kv.get<string>("key")}\`);
  try { return { totals: Object.fromEntries(totals), body: await response.json() }; } catch (error) { throw new Error(String(error)); }
}`;

const SCRIPT = "async () => { for (const n of [1, 2]) console.log(await tools.count(n)); return { done: true }; }";

/** Starts the compiler's isolate, and compiles one of each. */
export async function warmUp(platform: Platform): Promise<void> {
  const sandboxes = new Sandboxes(platform, "(warm-up)", "");
  const compiled = await sandboxes.compile("extension", { files: { "index.ts": SAMPLE }, tools: {} });
  await sandboxes.compile("script", {
    code: SCRIPT,
    connectors: { tools: "{ count(n: number): Promise<number[]> }" },
    snippets: {},
  });
  if (compiled?.ok === false)
    throw new Error(`The compiler refused its own sample: ${compiled.diagnostics[0]?.message}`);
}
