import fetch from "node-fetch";

export async function run(base: string) {
  const created = await fetch(`${base}/orders`, {
    method: "post",
    body: JSON.stringify({ item: "Lamp" }),
    headers: { "Content-Type": "application/json" },
  });
  const list = await fetch(`${base}/orders?limit=2`);
  return { status: created.status, created: await created.json(), list: await list.json() };
}
