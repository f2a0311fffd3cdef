import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Api, newSession } from "./support/api.ts";
import { filePart, png } from "./support/images.ts";
import { withModel } from "./support/model.ts";

const add = async (api, content, parentId?) =>
  (await api.post("/messages", { role: "user", content, parentId })).body.message;

async function branch(api, query = "") {
  const all = [];
  for (let after = ""; after !== null;) {
    const { messages, next } = (await api.get(`/messages?limit=3${after && `&after=${after}`}${query}`)).body;
    all.push(...messages.map(({ content }) => content));
    after = next;
  }
  return all;
}

test("any tree lists its branches, in pages, both ways", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.option(fc.nat(), { freq: 2 }), { minLength: 1, maxLength: 14 }), async (parents) => {
      const api = newSession();
      const made = [];
      for (const [n, pick] of parents.entries()) {
        const parent = pick === null || n === 0 ? undefined : made[pick % n];
        made.push({
          id: (await add(api, `m${n}`, parent?.id)).id,
          path: [...((parent ?? made.at(-1))?.path ?? []), `m${n}`],
        });
      }
      expect(await branch(api)).toEqual(made.at(-1).path);
      const other = made[made.length >> 1];
      expect(await branch(api, `&order=newest&leafId=${other.id}`)).toEqual(other.path.toReversed());
    }),
    { seed: 1, numRuns: 12 },
  );
});

test("a fork branches in place, or copies one branch alone into a new session", async () => {
  const api = newSession();
  const [, b] = [await add(api, "a"), await add(api, "b"), await add(api, "c")];
  await api.post("/fork", { fromMessageId: b.id });
  const d = await add(api, "d");
  expect([d.parentId, await branch(api)]).toEqual([b.id, ["a", "b", "d"]]);

  const target = `${api.session}-copy`;
  expect((await (await api.as("agent")).post("/fork", { fromMessageId: d.id, target })).status).toBe(403);
  expect((await api.post("/fork", { fromMessageId: d.id, target })).status).toBe(200);
  expect((await new Api(api.url, target).get("/tree")).body.tree.map(({ content }) => content)).toEqual([
    "a",
    "b",
    "d",
  ]);
  expect((await api.post("/fork", { fromMessageId: d.id, target })).status).toBe(409);
});

test("a compaction shows its summary, and loses nothing", async () => {
  const api = newSession();
  const [, b] = [await add(api, "apple"), await add(api, "b"), await add(api, "c")];
  await api.post("/compact", { upToMessageId: b.id, summary: "two letters" });
  expect([await branch(api), await branch(api, "&compacted=true")]).toEqual([
    ["two letters", "c"],
    ["apple", "b", "c"],
  ]);
  expect((await api.post("/search", { query: "apples" })).body.messages).toHaveLength(1);
});

test("any text is a safe query", async () => {
  const api = newSession();
  for (const text of ["The café is NOT near", "東京に行きました", "c++ and a:b"]) await add(api, text);
  const found = async (query) => (await api.post("/search", { query })).body.messages.map(({ content }) => content);
  expect(await found('near "CAFE NOT (')).toEqual(["The café is NOT near"]);
  expect(await found("東京")).toEqual(["東京に行きました"]);
  expect(await found("a:b*")).toEqual(["c++ and a:b"]);
  for (const query of await fc.sample(fc.string({ unit: "binary" }), { seed: 1, numRuns: 60 }))
    expect(await found(`${query}\0\ud800 zzz`)).toEqual([]);
});

test("old large media moves to the workspace, and a file cannot be a URL to fetch", async () => {
  const { api, model, chat } = await withModel();
  const images = Array.from({ length: 5 }, () => png(2000, 1250));
  for (const image of images) await add(api, [filePart(image)]);
  const [oldest] = (await api.get("/messages?limit=1")).body.messages;
  expect((await api.get(oldest.parts[0].url)).bytes.equals(images[0])).toBe(true);
  expect((await chat("What is the last one?")).status).toBe("completed");
  expect(model.last()).toContain(images[4].toString("base64"));
  expect(model.last().length).toBeLessThan(11_000_000);
  expect(
    (await api.post("/messages", { role: "user", content: [{ type: "file", mediaType: "image/png", url: model.url }] }))
      .status,
  ).toBe(400);
});
