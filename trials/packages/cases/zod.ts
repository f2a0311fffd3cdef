import * as z from "zod";

export async function run() {
  const Order = z.object({
    email: z.email(),
    count: z.number().int().positive(),
    tags: z.array(z.string()).default([]),
  });
  const bad = Order.safeParse({ email: "nobody", count: 0 });
  return {
    good: Order.parse({ email: "buyer@example.com", count: 2 }),
    issues: bad.error?.issues.map(({ path, code }) => ({ path, code })),
  };
}
