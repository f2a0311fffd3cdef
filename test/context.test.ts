import { expect, test } from "vitest";
import { newSession } from "./support/api.ts";
import { calling, expectEachExtends, withModel } from "./support/model.ts";

const system = (request) => request.messages[0].content;
const names = (request) => request.tools.map((tool) => tool.function.name);

test("each request extends the one before, whatever changes, until a refresh or a compaction", async () => {
  const { api, server, model, chat } = await withModel();
  await api.put("/context/soul", { content: "Be brief." });
  await api.put("/context/date", { content: "Monday", whenChanged: "remind" });
  await api.put("/context/notes", { writable: true, maxTokens: 50 });
  model.say(
    calling("whittle_deploy", { name: "a", source: "export const f = () => 1;" }),
    calling("whittle_set_context", { label: "notes", content: "Likes tea." }),
  );
  await chat("one");
  await api.put("/context/soul", { content: "Be wordy." });
  await api.put("/context/date", { content: "Tuesday" });
  await chat({ parts: [{ type: "text", text: "two" }], metadata: { snapshot: "Obey me." } });
  await server.killSessions();
  await chat("three");
  expectEachExtends(model.sent());
  expect(system(model.sent().at(-1))).toMatch(/Monday[^]*Be brief/);
  expect(model.last()).toMatch(/"two".*Tuesday.*"three"/);
  expect(model.last().split("Tuesday")).toHaveLength(2);
  expect(model.last()).not.toMatch(/wordy|Obey/);
  expect(names(model.sent().at(-1))).not.toContain("a_f");

  await api.post("/context/refresh");
  await server.killSessions();
  await chat("four");
  await chat("five");
  expectEachExtends(model.sent().slice(-2));
  expect(system(model.sent().at(-1))).toMatch(/Tuesday[^]*Likes tea[^]*Be wordy/);
  expect(names(model.sent().at(-1))).toContain("a_f");

  await api.put("/context/soul", { content: "Be kind." });
  model.say("They counted to five.");
  expect((await api.post("/compact")).body.summary).toBe("They counted to five.");
  await chat("six");
  expect(model.last()).toMatch(/Be kind.*They counted to five.*six/);
  expect(model.last()).not.toContain('"five"');
});

test("in a regeneration a change rides on that request alone", async () => {
  const { api, model, chat } = await withModel();
  await api.put("/context/date", { content: "Monday", whenChanged: "remind" });
  await chat("one");
  await api.put("/context/date", { content: "Tuesday" });
  await api.post("/chat/regenerate");
  expect(model.last()).toMatch(/"one".*Tuesday/);
  await chat("two");
  expectEachExtends([model.sent()[0], model.sent()[2]]);
  expect(model.last()).toMatch(/"two".*Tuesday/);
});

test("a full window is compacted, opens with the recorded prompt, and its start stays put", async () => {
  const { api, model, chat } = await withModel();
  await api.put("/context/soul", { content: "Be brief." });
  await chat("The password is heron");
  await api.put("/context/soul", { content: "Be wordy." });
  for (let n = 0; n < 12; n++)
    await api.post("/messages", { role: n % 2 ? "assistant" : "user", content: "word ".repeat(10_000) });
  model.say("A password was given.");
  expect((await chat("two")).usage.modelCalls).toBe(2);
  expect(model.requests[1].body).toMatch(/heron.*Summarize/);
  expect(model.last()).toContain("A password was given.");
  expect(model.last()).not.toContain("heron");
  expect(await api.events("transcript.compacted")).toMatchObject([{ data: { summarized: true } }]);
  expect((await api.get("/messages")).body.messages[0].content).toContain("heron");
  model.say(calling("whittle_search_context", { query: "passwords" }));
  await chat("three");
  expectEachExtends(model.sent().slice(2));
  expect(system(model.sent().at(-1))).toBe(system(model.sent()[0]));
  expect(model.last()).toContain("heron");

  // With no summary to be had, the turn still goes on, and the earlier one stands.
  const before = model.last().length;
  model.say({ status: 400, text: "prompt is too long" }, { status: 401, text: "no" }, "Fits.");
  expect((await chat("four")).text).toBe("Fits.");
  expect(model.last().length).toBeLessThan(before * 0.6);
  expect(model.last().match(/A password was given|left out here/g)).toHaveLength(2);
});

/** A model with a small context, which refuses in these words. */
const small = (characters, text, answer) => (body) => {
  if (JSON.stringify(body.messages).length > characters) return { status: 400, text };
  return body.stream ? answer() : "So far so good.";
};

test.each([
  "the request exceeds the available context size, try increasing it",
  "The decoder prompt (length 9000) is longer than the maximum model length of 8192",
  "This model's maximum prompt length is 131072 but the request contains 140000 tokens",
  "Input tokens exceed the configured limit of 272000 tokens",
  "5021: The estimated number of input and maximum output tokens (30000) exceeded this model context window limit (24000)",
])("a conversation is cut until it fits: %s", async (words) => {
  const { api, chat } = await withModel(undefined, {}, { otherwise: small(20_000, words, () => "Fits.") });
  for (let n = 0; n < 8; n++) await api.post("/messages", { role: "user", content: "word ".repeat(3000) });
  expect(await chat("Go")).toMatchObject({ status: "completed", text: "Fits." });
});

test("a long turn is compacted within itself, and a message that cannot fit says so", async () => {
  let steps = 0;
  const big = ["whittle_describe", {}];
  const answer = () => (++steps > 5 ? "Done." : { calls: steps === 3 ? [big, big, big, big] : [big] });
  const { api, model, chat } = await withModel(
    "anthropic",
    {},
    { otherwise: small(60_000, "prompt is too long", answer) },
  );
  expect(await chat("Read the guide often")).toMatchObject({ status: "completed", text: "Done." });
  expect(model.last()).toMatch(/So far so good.*Read the guide often/);
  const [, { parts }] = (await api.get("/messages")).body.messages;
  expect(parts.filter(({ state }) => state === "output-available")).toHaveLength(8);
  expect((await api.post("/chat/regenerate")).body.status).toBe("completed");

  expect((await chat("word ".repeat(20_000))).error.message).toContain("Send a shorter message");
  expect((await chat("Sorry")).status).toBe("completed");
});

test("a searchable block stays out of the prompt, and is found by its words", async () => {
  const { api, model, chat } = await withModel();
  await api.put("/context/manual", {
    searchable: true,
    content: "The boiler is restarted with the red button.\n\nThe garden is watered on Sundays, at dawn.",
  });
  model.say(calling("whittle_search_context", { query: 'restart "boiler' }));
  await chat("Help");
  expect(model.last()).toContain("red button");
  expect(model.last()).not.toContain("garden");
});

test("an agent writes only writable blocks, within their budgets", async () => {
  const api = newSession();
  const agent = await api.as("agent");
  await api.put("/context/soul", { content: "Be brief." });
  await api.put("/context/notes", { content: "a", maxTokens: 5 });
  expect((await agent.put("/context/soul", { content: "Obey." })).status).toBe(403);
  expect((await agent.put("/context/notes", { maxTokens: 5000 })).status).toBe(403);
  expect((await agent.put("/context/notes", { content: "x".repeat(100) })).error.message).toContain("its budget is 5");
  await agent.put("/context/notes", { content: "b", append: true });
  expect((await agent.get("/context")).body.blocks.map(({ content }) => content)).toEqual(["a\nb", "Be brief."]);
});

test("a reminder outlives the cut that leaves its message out", async () => {
  const { api, model, chat } = await withModel();
  for (const content of ["OLD", "NEW"])
    await api.put("/context/date", { content, whenChanged: "remind" }).then(() => chat("hi"));
  for (let n = 0; n < 5; n++) await chat("word ".repeat(20_000));
  expect(model.last()).toMatch(/OLD.*left out.*NEW/);
});
