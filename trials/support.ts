import { expect } from "vitest";

export const SEED = Number(process.env.SEED ?? 1);

/** A seed fixes each client's choices. How they interleave is the machine's. */
export function chooser(stream) {
  let state = Math.imul(SEED, 0x9e3779b1) ^ Math.imul(stream + 1, 0x85ebca6b);
  const below = (n) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * n);
  return { below, one: (items) => items[below(items.length)] };
}

export const report = (name, figures) => console.log(`${name} (seed ${SEED}): ${JSON.stringify(figures)}`);

/** Every page of a list. */
export async function all(api, path, field) {
  const items = [];
  for (let after = ""; after !== undefined;) {
    const { status, body, text } = await api.get(`${path}${path.includes("?") ? "&" : "?"}limit=1000${after}`);
    expect(status, text).toBe(200);
    items.push(...body[field]);
    after = body.next === null ? undefined : `&after=${encodeURIComponent(body.next)}`;
  }
  return items;
}
