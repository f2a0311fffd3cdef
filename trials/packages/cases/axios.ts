import axios from "axios";

export async function run(base: string) {
  const api = axios.create({ baseURL: base, timeout: 5000, headers: { Authorization: "Bearer made-up" } });
  const created = await api.post("/orders", { item: "Lamp" });
  const list = await api.get("/orders", { params: { limit: 2 } });
  const missing = await api.get("/missing").catch((error) => axios.isAxiosError(error) && error.response?.status);
  return { status: created.status, created: created.data, list: list.data, missing };
}
