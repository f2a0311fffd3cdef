import superagent from "superagent";

export async function run(base: string) {
  const created = await superagent.post(`${base}/orders`).send({ item: "Lamp" }).set("X-API-Key", "made-up");
  const list = await superagent.get(`${base}/orders`).query({ limit: 2 });
  return { status: created.status, created: created.body, list: list.body };
}
