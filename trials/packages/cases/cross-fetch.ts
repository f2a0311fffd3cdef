import fetch from "cross-fetch";

export async function run(base: string) {
  const response = await fetch(`${base}/items`, {
    method: "POST",
    headers: { authorization: "Bearer made-up", "content-type": "application/json" },
    body: JSON.stringify({ city: "Köln" }),
  });
  return { status: response.status, body: await response.json() };
}
