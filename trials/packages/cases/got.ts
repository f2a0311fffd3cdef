import got from "got";

export async function run(base: string) {
  const created = await got.post(`${base}/orders`, { json: { item: "Lamp" } }).json();
  const list = await got(`${base}/orders`, { searchParams: { limit: 2 } });
  return { created, status: list.statusCode, list: JSON.parse(list.body) };
}
