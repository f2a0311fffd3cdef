import type { Context } from "whittle";

export const capabilities = { kv: true };

interface Item {
  id: number;
  text: string;
  done: boolean;
}

/** Add an item to the list. */
export async function add(/** @minLength 1 */ text: string, ctx: Context): Promise<Item> {
  const item = { id: await ctx.kv.update<number>("last-id", (last = 0) => last + 1), text, done: false };
  await ctx.kv.put(`item/${item.id}`, item);
  return item;
}

/** Mark an item as done. */
export function finish(/** @integer */ id: number, ctx: Context): Promise<Item> {
  return ctx.kv.update<Item>(`item/${id}`, (item) => {
    if (!item) throw new Error(`There is no item ${id}.`);
    return { ...item, done: true };
  });
}

/** List the items that are still to do, or all of them. */
export async function list(ctx: Context, all = false): Promise<Item[]> {
  const items = (await ctx.kv.entries<Item>("item/")).map(([, item]) => item);
  return items.filter((item) => all || !item.done).sort((a, b) => a.id - b.id);
}

export const examples = [
  { tool: "add", input: { text: "Buy milk" }, output: { id: 1, text: "Buy milk", done: false } },
  { tool: "finish", input: { id: 2 }, throws: "no item 2" },
  { tool: "finish", input: { id: 1 }, output: { id: 1, text: "Buy milk", done: true } },
  { tool: "list", output: [] },
];
